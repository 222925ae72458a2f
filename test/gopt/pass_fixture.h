// Building small networks, and checking what the passes make of them against level 0.
#pragma once

#include <gtest/gtest.h>

#include "graft/graph/network.h"
#include "graft/graph/tensor_generator.h"
#include "graft/opr/arithmetic.h"
#include "graft/opr/convolution.h"

namespace graft {

class PassFixture : public testing::Test {
 protected:
  /// Starts a new graph.
  void reset(uint64_t seed);

  /// An input that is fed random values of shape `sizes`, and declared as `declared` if given.
  SymbolVar input(const TensorShape& sizes, const std::optional<Shape>& declared = std::nullopt);
  SymbolVar input_of(const HostTensorND& value,
                     const std::optional<Shape>& declared = std::nullopt);
  /// Random values in [low, high): a constant, or a parameter if `weights_are_parameters`.
  SymbolVar weight(const TensorShape& shape, double low = -1, double high = 1);
  /// A convolution of an NCHW image that keeps its size.
  SymbolVar conv(SymbolVar x, int64_t inputs, int64_t outputs, int64_t kernel = 3);
  SymbolVar batch_norm(SymbolVar x, int64_t channels, dnn::Format format = dnn::Format::NCHW);

  /// Compiles with `options`, expects the results of level 0, and gives the titles of the nodes
  /// that are computed, in order.
  std::string optimize(const SymbolVarArray& outputs);

  std::shared_ptr<ComputingGraph> graph = ComputingGraph::make();
  Random random{1};
  CompileOptions options;
  bool weights_are_parameters = false;
  /// Off by default, so that the titles show what the other passes have left.
  bool fuses_chains = false;
  /// What the last `optimize` made, computed and declined.
  Network optimized;
  std::vector<HostTensorND> results;
  std::string declined;

 private:
  SymbolVarArray inputs_;
  std::vector<HostTensorND> values_;
};

}  // namespace graft
