// What is fuzzed: each format's reader, and then planning and running what it has read.
#pragma once

#include <span>

#include "graft/test/fuzz/tree.h"

namespace graft::fuzz {

/// How far a file got before an `Error` ended it.
enum class Stage : uint8_t { Refused, Loaded, Ran };

struct Target {
  std::string_view name;
  const Syntax& syntax;
  /// Small valid files. Some come from the checkout, which must be the current folder.
  std::vector<std::string> (*make_seeds)();
  /// Throws `std::logic_error`, crashes or hangs if graft handles `file` badly.
  Stage (*exercise)(std::string_view file);
};

std::span<const Target> targets();
/// Throws if there is none of that name.
const Target& target_named(std::string_view name);

}  // namespace graft::fuzz
