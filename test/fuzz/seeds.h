// The valid files that fuzzing starts from.
#pragma once

#include <string>
#include <vector>

#include "graft/graph/network.h"

namespace graft::fuzz {

using Seeds = std::vector<std::string>;

/// The ONNX model that `line` describes, in the notation of onnx_seeds.txt.
std::string onnx_model(std::string_view line);
/// A model for each line of onnx_seeds.txt, a few with rarer features, and tensors.
Seeds onnx_seeds();

/// Those models as they are imported, differentiated and optimized, and the operators of training.
Seeds graft_seeds();
std::string graft_file(const Network& network);

/// For each output of our stored cases, the part of the program that computes it; and a few whole
/// programs with their weights.
Seeds paddle_legacy_seeds();
Seeds paddle_json_seeds();

Seeds npy_seeds();

}  // namespace graft::fuzz
