#include "graft/train/dataset.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "graft/graph/suggestion.h"
#include "graft/graph/tensor_generator.h"

namespace graft::train {

Dataset::Dataset(std::map<std::string, Samples> inputs, HostTensorND labels)
    : inputs_(std::move(inputs)), labels_(std::move(labels)) {
  GRAFT_CHECK(labels_.shape().ndim > 0, "expected a label for each sample, got ", labels_.layout());
  for (const auto& [name, samples] : inputs_) {
    GRAFT_CHECK(samples.size() == labels_.shape(0), "expected a label for each of the ",
                samples.size(), " samples of ", quote(name), ", got ", labels_.shape(0));
  }
  GRAFT_CHECK(!inputs_.empty() && !labels_.empty(), "expected labelled samples, got none");
  places_.resize(labels_.shape(0));
  std::iota(places_.begin(), places_.end(), 0);
}

Dataset Dataset::of_folder(const std::filesystem::path& folder, const TensorInfo& input,
                           const serialization::PictureOptions& picture,
                           std::vector<std::string> class_names) {
  const Samples samples = Samples::open(folder, input, picture);
  GRAFT_CHECK(!samples.files().empty(), "expected a folder of pictures, or labels for the array ",
              quote(folder.string()));
  const bool finds_names = class_names.empty();
  std::vector<int64_t> labels;
  std::string previous;
  for (const std::filesystem::path& file : samples.files()) {
    GRAFT_CHECK(file.has_parent_path(), "expected each picture in the subfolder of its class, got ",
                quote((folder / file).string()));
    const std::string name = *file.begin();
    if (name == previous) {
      labels.push_back(labels.back());
      continue;
    }
    if (finds_names) class_names.push_back(name);
    const auto found = std::ranges::find(class_names, name);
    GRAFT_CHECK(found != class_names.end(), quote(folder.string()), " has the unknown class ",
                quote(name), suggestion(name, class_names));
    labels.push_back(found - class_names.begin());
    previous = name;
  }
  Dataset result({{input.name, samples}}, HostTensorND::of({labels.size()}, labels));
  result.class_names_ = std::move(class_names);
  return result;
}

Batch Dataset::batch(int64_t first, int64_t count, int threads) const {
  GRAFT_CHECK(first >= 0 && count >= 0 && count <= size() - first, "expected some of ", size(),
              " samples, got ", count, " from number ", first);
  const auto places = std::span(places_).subspan(first, count);
  Batch result{{}, Samples(labels_).take(places)};
  for (const auto& [name, samples] : inputs_) {
    result.inputs.add(name, samples.take(places, threads));
  }
  return result;
}

Dataset Dataset::shuffled(uint64_t seed) const {
  Dataset result = *this;
  // Unlike std::shuffle, this gives the same order with every library.
  Random random(seed);
  for (int64_t last = size() - 1; last > 0; --last) {
    std::swap(result.places_[last], result.places_[random.integer(0, last)]);
  }
  return result;
}

Dataset Dataset::split_off(double share) {
  const double count = std::round(share * static_cast<double>(size()));
  GRAFT_CHECK(count >= 1 && count < static_cast<double>(size()), "cannot set aside ", share, " of ",
              size(), " samples: one of the two parts would be empty");
  Dataset part = shuffled(0);
  places_.assign(part.places_.begin() + static_cast<ptrdiff_t>(count), part.places_.end());
  part.places_.resize(static_cast<size_t>(count));
  std::ranges::sort(places_);
  std::ranges::sort(part.places_);
  return part;
}

}  // namespace graft::train
