// Labelled samples, in memory or in files.
#pragma once

#include "graft/model/samples.h"
#include "graft/train/trainer.h"

namespace graft::train {

/// Samples for each input of a model, with a label for each. Copies share them.
class Dataset {
 public:
  /// Throws unless all hold the same number of samples, and at least one.
  Dataset(std::map<std::string, Samples> inputs, HostTensorND labels);

  /// Pictures in one subfolder for each class. The classes are numbered as `class_names` lists
  /// them, or by default in the order of their names.
  static Dataset of_folder(const std::filesystem::path& folder, const TensorInfo& input,
                           const serialization::PictureOptions& picture = {},
                           std::vector<std::string> class_names = {});

  int64_t size() const { return std::ssize(places_); }
  /// Empty unless it is of a folder.
  const std::vector<std::string>& class_names() const { return class_names_; }
  /// Those that it was made with, whatever has been shuffled or split since.
  const HostTensorND& all_labels() const { return labels_; }

  /// Reads these samples, pictures on `threads` threads.
  Batch batch(int64_t first, int64_t count, int threads = 1) const;

  /// The same samples in an order that follows from `seed`.
  Dataset shuffled(uint64_t seed) const;
  /// Moves a random `share` of the samples, the same each time, into a data set of their own.
  /// Throws if either would be empty.
  Dataset split_off(double share);

 private:
  std::map<std::string, Samples> inputs_;
  HostTensorND labels_;
  std::vector<std::string> class_names_;
  std::vector<int64_t> places_;
};

/// The names that a model's metadata gives to its classes, in order. Empty if it has none.
std::vector<std::string> class_names_of(const Network& network);
/// Stores them as a JSON list under the key "classes". No names remove that key.
void set_class_names(Network& network, const std::vector<std::string>& names);

}  // namespace graft::train
