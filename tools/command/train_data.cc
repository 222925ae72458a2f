#include "graft/tools/command/train_data.h"

#include <algorithm>

#include "graft/model/place_of.h"
#include "graft/serialization/npy.h"

namespace graft::command {
namespace {

using serialization::PictureOptions;

// `option` and `labels_option` are how the user gives `files` and `labels`.
struct Sources {
  std::string_view option;
  FilesByName files;
  std::string_view labels_option;
  std::string labels;
};

train::Dataset open_data(const Network& network, const Sources& sources,
                         const PictureOptions& picture, const std::vector<std::string>& classes) {
  const std::vector<TensorInfo> inputs = inputs_of(network);
  std::map<std::string, Samples> samples;
  for (const TensorInfo& input : inputs) {
    const auto file = sources.files.find(input.name);
    GRAFT_CHECK(file != sources.files.end(), "expected samples for the input ", quote(input.name),
                ", got none: give them with ", sources.option);
    if (std::error_code ignored; sources.labels.empty() && inputs.size() == 1 &&
                                 std::filesystem::is_directory(file->second, ignored)) {
      return train::Dataset::of_folder(file->second, input, picture, classes);
    }
    samples.emplace(input.name, Samples::open(file->second, input, picture));
  }
  if (sources.labels.empty()) {
    fail<UsageError>(sources.labels_option, " is required, unless ", sources.option,
                     " is a folder with a subfolder for each class");
  }
  return {samples, serialization::map_npy(*serialization::InputFile::make_fs(sources.labels))};
}

// Or meant for one.
bool is_number(const std::string& text) {
  std::error_code ignored;
  return text.find_first_not_of("0123456789.,+-eE% ") == std::string::npos &&
         !std::filesystem::exists(text, ignored);
}

}  // namespace

void DataOptions::declare(CommandLine& line) {
  line.section("SAMPLES");
  line.option(
      "--labels", "FILE",
      "A .npy array with a class index or a target for each sample of "
      "--input. A folder for --input, with a subfolder of pictures for each class, needs none",
      labels_);
  line.option("--validation", "SHARE|[NAME=]FILE",
              "A share of the samples to set aside, such as 0.1, or other samples as for --input",
              [this](const std::string& value) {
                if (!is_number(value)) return validation_files_.add(value);
                validation_share_ = parse_amount(value, 1);
              });
  line.option("--validation-labels", "FILE", "The labels of those other samples",
              validation_labels_);
  line.require([this] {
    GRAFT_CHECK(validation_share_ == 0 || validation_files_.empty(),
                "--validation: expected a share or files, got both");
    GRAFT_CHECK(validation_labels_.empty() || !validation_files_.empty(),
                "--validation-labels needs --validation FILE");
  });
}

train::Dataset DataOptions::training(const OpenedNetwork& opened,
                                     const PictureOptions& picture) const {
  if (opened.files.empty()) fail<UsageError>("--input is required");
  const Sources sources{"--input", opened.files, "--labels", labels_};
  train::Dataset data = open_data(opened.network, sources, picture, {});
  const std::vector<std::string> stored = train::class_names_of(opened.network);
  const std::vector<std::string>& found = data.class_names();
  const auto is_stored = [&](const std::string& name) {
    return std::ranges::count(stored, name) > 0;
  };
  if (found.empty() || found == stored || !std::ranges::all_of(found, is_stored)) return data;
  return open_data(opened.network, sources, picture, stored);
}

std::optional<train::Dataset> DataOptions::validation(const Network& network,
                                                      const PictureOptions& picture,
                                                      train::Dataset& training) const {
  if (validation_share_ > 0) return training.split_off(validation_share_);
  if (validation_files_.empty()) return std::nullopt;
  const std::vector<TensorInfo> inputs = inputs_of(network);
  Sources sources{"--validation", {}, "--validation-labels", validation_labels_};
  try {
    for (const auto& [name, file] : validation_files_.named()) place_of(name, inputs, "input");
    sources.files = validation_files_.filling(inputs);
  } catch (const Error& error) {
    fail("--validation: ", error.what(), " (labels go in --validation-labels)");
  }
  return open_data(network, sources, picture, training.class_names());
}

}  // namespace graft::command
