// The samples and labels that `graft train` is given.
#pragma once

#include "graft/tools/command/common_options.h"
#include "graft/train/dataset.h"

namespace graft::command {

class DataOptions {
 public:
  void declare(CommandLine& line);

  train::Dataset training(const OpenedNetwork& opened,
                          const serialization::PictureOptions& picture) const;
  /// Nothing if none is asked for. A share is taken out of `training`.
  std::optional<train::Dataset> validation(const Network& network,
                                           const serialization::PictureOptions& picture,
                                           train::Dataset& training) const;

 private:
  std::string labels_;
  InputFiles validation_files_;
  std::string validation_labels_;
  double validation_share_ = 0;
};

}  // namespace graft::command
