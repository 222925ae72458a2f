#pragma once

#include "graft/dnn/kernel.h"

namespace graft::dnn {

/// (key) -> float32 random numbers. Each depends only on the key, the stream and its place. The key
/// is two int64: any number, and the place of the output's first row in a larger tensor. So the
/// rows of a batch get the same numbers however it is divided.
struct KeyedRandom {
  static constexpr std::string_view name = "KeyedRandom";

  struct Param {
    /// Standard normal, instead of uniform in [0, 1).
    bool normal = false;
    /// Tells apart the nodes that share a key.
    uint32_t stream = 0;

    void fields(auto&& field) {
      field("normal", normal);
      field("stream", stream);
    }
  };

  static std::span<const Algorithm<Param>> algorithms();
};

}  // namespace graft::dnn
