#include "graft/graph/text_form.h"

#include <gtest/gtest.h>

#include "graft/opr/arithmetic.h"
#include "graft/opr/composite.h"
#include "graft/opr/io.h"
#include "graft/opr/pattern.h"

namespace graft {
namespace {

Network example(const char* node_name) {
  const auto graph = ComputingGraph::make();
  const SymbolVar w = opr::SharedDeviceTensor::make(*graph, HostTensorND::zeros({3}), "w");
  const TensorType type{DType::Float32, {Dim::named("batch"), 3}};
  const SymbolVar x = opr::Host2DeviceCopy::make(*graph, type, "x");
  const SymbolVar y =
      opr::Elemwise::make({x * w + 2}, {opr::Elemwise::Mode::Clip, 0, 6}, node_name);
  return {graph, {x}, {{"out", y.rename("y")}}};
}

TEST(TextForm, ShowsEachNodeOnALine) {
  EXPECT_EQ(text_form(example("limit")),
            "%0: float32[batch, 3] = input 'x'\n"
            "%1: float32[3] = parameter 'w'\n"
            "%2: float32[batch, 3] = Mul(%0, %1)\n"
            "%3: float32[] = constant [2]\n"
            "%4: float32[batch, 3] = Add(%2, %3)\n"
            "%5: float32[batch, 3] = Clip(%4) {beta=6} 'limit' as 'y'\n"
            "return 'out' = %5\n");
}

TEST(TextForm, DoesNotDependOnDeadNodesOrIds) {
  const Network network = example("limit");
  const std::string text = text_form(network);
  opr::sin(network.inputs[0]);
  EXPECT_EQ(text_form(network), text);
  EXPECT_EQ(text_form(network.clone()), text);
}

TEST(TextForm, KeepsHostileNamesOnTheirLine) {
  const std::string text = text_form(example("a\n\x1b[2Jb"));
  EXPECT_EQ(std::ranges::count(text, '\n'), 7);
  EXPECT_EQ(text.find('\x1b'), std::string::npos);
}

TEST(TextForm, IndentsASubgraphBelowItsNode) {
  Network network = example("limit");
  partition(network, wildcard() * wildcard(), "scale");
  EXPECT_NE(text_form(network).find("%2: float32[batch, 3] = scale(%0, %1)\n"
                                    "  body:\n"
                                    "    %0: float32[batch, 3] = input\n"
                                    "    %1: float32[3] = input\n"
                                    "    %2: float32[batch, 3] = Mul(%0, %1)\n"
                                    "    return 'result' = %2\n"),
            std::string::npos)
      << text_form(network);
}

}  // namespace
}  // namespace graft
