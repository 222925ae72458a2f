// A checkpoint is a .graft file of named constants, and so checksummed and written atomically.
#pragma once

#include <filesystem>
#include <map>

#include "graft/train/trainable.h"

namespace graft::train {

struct Position {
  int64_t nr_steps = 0;
  uint64_t seed = 0;
};

struct Checkpoint {
  std::vector<Parameter> tensors;
  /// What must be the same in a run that resumes.
  std::map<std::string, std::string> settings;

  /// Throws, and leaves an earlier file as it is, if a tensor is not finite.
  void save(const std::filesystem::path& path, const Position& position) const;
  /// Overwrites the tensors, unless it throws because the file does not fit them or the settings.
  Position load(const std::filesystem::path& path) const;
};

/// Throws if an element is infinite or NaN.
void check_finite(std::span<const Parameter> parameters);

}  // namespace graft::train
