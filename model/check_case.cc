#include <algorithm>

#include "graft/graph/entry_point.h"
#include "graft/model/check.h"
#include "graft/model/folder.h"
#include "graft/model/inputs.h"

namespace graft {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> data_sets_of(const fs::path& folder) {
  std::vector<fs::path> entries = entries_of(folder);
  std::erase_if(entries, [](const fs::path& path) {
    std::error_code ignored;
    return !path.filename().string().starts_with("test_data_set_") ||
           !fs::is_directory(path, ignored);
  });
  return entries;
}

// The files `kind`_0, `kind`_1 and so on, one for each of `infos`.
NamedTensors load_numbered(const fs::path& data_set, std::string_view kind,
                           const std::vector<TensorInfo>& infos) {
  const std::vector<fs::path> entries = entries_of(data_set);
  const auto numbered = [&](size_t number) {
    return std::ranges::find(entries, fs::path(cat(kind, '_', number)), &fs::path::stem);
  };
  NamedTensors tensors;
  for (const TensorInfo& info : infos) {
    const auto file = numbered(tensors.size());
    if (file == entries.end()) {
      fail<FileError>("expected ", kind, '_', tensors.size(), ".pb or .npy for the ", kind, ' ',
                      quote(info.name), ", found neither");
    }
    // An output of another type is a finding, and not something to convert.
    tensors.add(info.name, kind == "input" ? load_input(*file, info) : load_tensor(*file));
  }
  if (const auto extra = numbered(infos.size()); extra != entries.end()) {
    fail<FileError>("expected files for the model's ", infos.size(), ' ', kind, "s, found ",
                    quote(extra->filename().string()), " too");
  }
  return tensors;
}

}  // namespace

bool CheckReport::passed() const {
  return std::ranges::none_of(
      outputs, [](const OutputCheck& output) { return output.comparison.mismatch.has_value(); });
}

bool is_case(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored) && !data_sets_of(path).empty();
}

CheckReport check_case(Model& model, const fs::path& folder, const Tolerance& tolerance) {
  return entry_point([&] {
    const std::vector<fs::path> data_sets = data_sets_of(folder);
    if (data_sets.empty()) {
      fail<FileError>("expected test_data_set_0 in ", quote(folder.string()),
                      ", found no data set");
    }
    CheckReport report;
    for (const fs::path& data_set : data_sets) {
      const std::string label = data_set.filename();
      try {
        const NamedTensors stored = load_numbered(data_set, "output", model.outputs());
        const NamedTensors actual = model.run(load_numbered(data_set, "input", model.inputs()));
        for (size_t i = 0; i < stored.size(); ++i) {
          report.outputs.push_back(
              {label, model.outputs()[i].name, compare(stored[i], actual[i], tolerance)});
        }
      } catch (Error& error) {
        error.add_context(printable(label));
        throw;
      }
    }
    return report;
  });
}

}  // namespace graft
