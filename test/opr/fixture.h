// Short spellings for tests that build a small graph and look at it or run it.
#pragma once

#include <gtest/gtest.h>

#include "graft/graph/graph.h"

namespace graft::test {

class GraphTest : public testing::Test {
 protected:
  /// An input that is declared to have this shape, and has no tensor.
  SymbolVar declared(const Shape& shape, DType dtype = DType::Float32);
  /// An input of any shape, bound to these elements.
  SymbolVar input(const HostTensorND& value);
  SymbolVar input(const TensorShape& shape, const std::vector<float>& values);
  SymbolVar list(const std::vector<int64_t>& values);

  /// Compiles and runs `var` at level 0.
  HostTensorND value_of(SymbolVar var);
  /// Succeeds if `var` has this shape and these elements to within 1e-5, at levels 0 and 2.
  testing::AssertionResult gives(SymbolVar var, const TensorShape& shape,
                                 const std::vector<double>& values);

  ComputingGraph& graph() { return graph_; }

 private:
  HostTensorND run(SymbolVar var, int level);

  ComputingGraph graph_;
};

/// Succeeds if `action` throws an `Error` whose message holds every one of `pieces`.
testing::AssertionResult fails_with(const std::function<void()>& action,
                                    std::initializer_list<std::string_view> pieces);

}  // namespace graft::test

/// Expects `expression` to throw an `Error` whose message holds each of the other arguments.
#define EXPECT_ERROR(expression, ...) \
  EXPECT_TRUE(::graft::test::fails_with([&] { static_cast<void>(expression); }, {__VA_ARGS__}))
