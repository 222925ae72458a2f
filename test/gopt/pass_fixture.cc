#include "test/gopt/pass_fixture.h"

#include "graft/graph/comparison.h"
#include "graft/graph/context.h"
#include "graft/graph/rewriter.h"
#include "graft/graph/text_form.h"
#include "graft/opr/batch_norm.h"
#include "graft/opr/io.h"

namespace graft {

void PassFixture::reset(uint64_t seed) {
  graph = ComputingGraph::make();
  random = Random(seed);
  inputs_.clear();
  values_.clear();
}

SymbolVar PassFixture::input(const TensorShape& sizes, const std::optional<Shape>& declared) {
  HostTensorND value(sizes);
  random.fill_normal(value);
  return input_of(value, declared);
}

SymbolVar PassFixture::input_of(const HostTensorND& value, const std::optional<Shape>& declared) {
  values_.push_back(value);
  const TensorType type{value.dtype(), declared.value_or(Shape(value.shape()))};
  return inputs_.emplace_back(opr::Host2DeviceCopy::make(*graph, type));
}

SymbolVar PassFixture::weight(const TensorShape& shape, double low, double high) {
  HostTensorND value(shape);
  random.fill_uniform(value, low, high);
  return weights_are_parameters ? opr::SharedDeviceTensor::make(*graph, value)
                                : opr::ImmutableTensor::make(*graph, value);
}

SymbolVar PassFixture::conv(SymbolVar x, int64_t inputs, int64_t outputs, int64_t kernel) {
  const double limit = 1.0 / static_cast<double>(kernel);
  return opr::Convolution::make(x, weight({outputs, inputs, kernel, kernel}, -limit, limit),
                                {.pads = {kernel / 2}});
}

SymbolVar PassFixture::batch_norm(SymbolVar x, int64_t channels, dnn::Format format) {
  const SymbolVarArray values = {weight({channels}), weight({channels}), weight({channels}),
                                 weight({channels}, 0.5, 2)};
  return opr::BatchNorm::make(x, values[0], values[1], values[2], values[3], {format});
}

std::string PassFixture::optimize(const SymbolVarArray& outputs) {
  Network network = Network::of(outputs);
  network.inputs = inputs_;
  const auto run = [&](const CompileOptions& with) {
    Context context(Executable::make(network, with));
    for (size_t i = 0; i < values_.size(); ++i) context.set_input(i, values_[i]);
    context.run();
    optimized = context.executable()->network();
    results.clear();
    for (size_t i = 0; i < outputs.size(); ++i) results.push_back(context.output(i).clone());
    return results;
  };
  const std::vector<HostTensorND> expected = run({.graph_opt_level = 0});
  declined.clear();
  options.poison_memory = true;
  options.on_declined = [&](auto rule, const OperatorNode&, auto reason) {
    declined += cat(rule, ": ", reason, '\n');
  };
  CompileOptions used = options;
  if (!fuses_chains) used.disabled_passes.emplace_back("fuse_chains");
  run(used);
  for (size_t i = 0; i < outputs.size(); ++i) {
    const auto mismatch =
        compare(expected[i], results[i], {.absolute = 1e-6, .of_largest = 1e-4}).mismatch;
    EXPECT_FALSE(mismatch) << "output " << i << ": " << mismatch.value_or("") << '\n'
                           << text_form(network) << "became\n"
                           << text_form(optimized);
  }
  const Rewriter counts(optimized);
  std::string titles;
  for (const OperatorNode* node : counts.nodes()) {
    if (node->inputs().empty() || counts.nr_readers(node->output()) == 0) continue;
    titles += (titles.empty() ? "" : " ") + node->op().title();
  }
  return titles;
}

}  // namespace graft
