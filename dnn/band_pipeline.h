// Layers in a row that hand a few image rows at a time to each other, so that the images between
// them never leave the cache.
//
// Each thread takes its share of the last layer's rows through all the layers. It waits for no
// other, and computes for itself the rows that its windows share with a neighbour's.
#pragma once

#include <span>

#include "graft/dnn/band_kernel.h"

namespace graft::dnn {

struct BandStage {
  BandKernel kernel;
  /// The floats in a row of its input and of its output.
  int64_t input_row;
  int64_t output_row;
  /// How many inputs it takes after the image, and the floats that the last has for each image.
  size_t operands = 0;
  int64_t operand_floats = 0;
  /// For one image, as in `PlanarAlgorithm`.
  double time = 0;
};

inline constexpr size_t most_band_stages = 24;

/// The estimated time of the slowest of `threads`.
double pipeline_time(std::span<const BandStage> stages, int64_t batch, int threads);

/// Its inputs are the first stage's image, and then the operands of each stage.
Kernel bind_pipeline(std::vector<BandStage> stages, int64_t batch, int threads);

}  // namespace graft::dnn
