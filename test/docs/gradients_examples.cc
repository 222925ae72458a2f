#include <gmock/gmock.h>

#include "graft/graft.h"

using namespace graft;
using testing::ElementsAre;

namespace {

std::vector<float> value_of(SymbolVar var) {
  return Model(Network::of({var})).run({})[0].to_vector<float>();
}

}  // namespace

TEST(Docs, TakesGradients) {
  ComputingGraph graph;
  const SymbolVar x = opr::scalar(graph, 1.25);
  const SymbolVar seed = opr::scalar(graph, 16);
  SymbolVar y = x * x * x;
  SymbolVar slope = grad(opr::reduce_sum(y), x);          // 3 x²
  SymbolVar curvature = grad(opr::reduce_sum(slope), x);  // 6 x
  SymbolVar weighed = grad({y}, {seed}, {x})[0];          // 3 x² seed
  EXPECT_THAT(value_of(curvature), ElementsAre(7.5));
  EXPECT_THAT(value_of(weighed), ElementsAre(75));

  SymbolVar rounded = opr::SetGradient::make(
      opr::round(x), {x}, [](const SymbolVarArray& in) { return SymbolVarArray{in[0]}; });
  EXPECT_THAT(value_of(grad(rounded * rounded, x)), ElementsAre(2));
}
