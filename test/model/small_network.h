#pragma once

#include "graft/graph/network.h"
#include "graft/opr/arithmetic.h"
#include "graft/opr/io.h"
#include "graft/opr/matrix_mul.h"

namespace graft {

/// From x [batch, 2] and b [3]:
///   product = x [[1, 2, -1], [3, 0, -2]], hidden = relu(product), y = hidden + b, root = sqrt(b).
/// The outputs are y and root.
inline Network small_network() {
  const auto graph = ComputingGraph::make();
  const auto input = [&](const char* name, const Shape& shape) {
    return opr::Host2DeviceCopy::make(*graph, TensorType{DType::Float32, shape}).rename(name);
  };
  const SymbolVar x = input("x", {Dim::named("batch"), 2});
  const SymbolVar b = input("b", {3});
  const SymbolVar w = opr::ImmutableTensor::make(
      *graph, HostTensorND::of<float>({2, 3}, {1, 2, -1, 3, 0, -2}), "w");
  const SymbolVar product = opr::MatrixMul::make(x, w, {}, "dense").rename("product");
  const SymbolVar hidden = opr::relu(product).rename("hidden");
  return {graph,
          {x, b},
          {{"y", (hidden + b).rename("y")}, {"root", opr::sqrt(b).rename("root")}},
          {{"author", "test"}}};
}

/// With these, product is [7, 2, -5], y is [8, 6, 9] and root is [1, 2, 3].
inline HostTensorND small_x() { return HostTensorND::of<float>({1, 2}, {1, 2}); }
inline HostTensorND small_b() { return HostTensorND::of<float>({3}, {1, 4, 9}); }

}  // namespace graft
