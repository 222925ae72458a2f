// A plug-in with the ONNX operator com.example::Twice, which refuses negative numbers.
#include <stdexcept>

#include "graft/graft.h"

namespace {

void compute(const graft::KernelCall& call) {
  const auto x = call.input<float>(0);
  const auto y = call.output<float>();
  for (int64_t i = 0; i < x.size(); ++i) {
    if (x[i] < 0) throw std::domain_error("a negative number");
    y[i] = 2 * x[i];
  }
}

const graft::CustomOperator twice = graft::OperatorDefinition("example.twice")
                                        .argument("x")
                                        .type_relation(graft::relations::same_as_input())
                                        .kernel(compute)
                                        .onnx_node("com.example", "Twice")
                                        .define();

}  // namespace
