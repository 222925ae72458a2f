#include "graft/extension/kernel_call.h"

#include "graft/extension/custom_rules.h"
#include "graft/graph/facts.h"
#include "graft/graph/suggestion.h"

namespace graft {

struct KernelSetup::Bound {
  struct Input {
    TensorLayout layout;
    Use use = Use::Data;
    // For `Use::Data`, its place among the kernel's operands.
    size_t operand = 0;
    // For `Use::Value`.
    HostTensorND value;
  };

  Attributes attributes;
  std::vector<Input> inputs;
  // Only the types count where the shapes depend on data.
  std::vector<TensorLayout> outputs;
  bool is_dynamic = false;
  int threads = 1;
  size_t workspace_bytes = 0;
  size_t state_bytes = 0;
};

namespace {

using Bound = KernelSetup::Bound;

template <class T>
const T& checked(const std::vector<T>& list, size_t index, std::string_view what) {
  GRAFT_CHECK(index < list.size(), "the kernel asked for ", what, ' ', index, " of ", list.size());
  return list[index];
}

std::vector<TensorLayout> empty_outputs(const CustomRules& rules, const Bound& bound) {
  std::vector<Facts> facts(bound.inputs.size());
  for (size_t i = 0; i < facts.size(); ++i) {
    const Bound::Input& input = bound.inputs[i];
    facts[i].type = {input.layout.dtype, input.layout.shape()};
    if (input.use == Use::Value) facts[i].tensor = &input.value;
  }
  const std::vector<const Facts*> pointers = pointers_to(facts);
  std::vector<TensorLayout> layouts;
  for (const TensorType& type :
       infer_custom(rules, {Inference(pointers), AttributeReader(bound.attributes)})) {
    layouts.emplace_back(TensorShape{0}, type.dtype);
  }
  return layouts;
}

}  // namespace

const Attribute& AttributeReader::find(std::string_view name) const {
  const auto found = std::ranges::find(*attributes_, name, &Attribute::name);
  if (found != attributes_->end()) return *found;
  std::vector<std::string> names(attributes_->size());
  std::ranges::transform(*attributes_, names.begin(), &Attribute::name);
  fail("there is no attribute ", quote(name), suggestion(name, names));
}

KernelSetup::KernelSetup(const Bound& bound) : AttributeReader(bound.attributes), bound_(&bound) {}

size_t KernelSetup::nr_inputs() const { return bound_->inputs.size(); }
size_t KernelSetup::nr_outputs() const { return bound_->outputs.size(); }
int KernelSetup::threads() const { return bound_->threads; }

const TensorLayout& KernelSetup::input_layout(size_t index) const {
  return checked(bound_->inputs, index, "input").layout;
}

const TensorLayout& KernelSetup::output_layout(size_t index) const {
  GRAFT_CHECK(!bound_->is_dynamic, "a dynamic kernel sets its outputs' shapes itself");
  return checked(bound_->outputs, index, "output");
}

TensorView KernelCall::input_view(size_t index) const {
  const Bound::Input& input = checked(bound().inputs, index, "input");
  GRAFT_CHECK(input.use != Use::Shape, "the kernel asked for the elements of input ", index,
              ", whose use is only its shape");
  if (input.use == Use::Value) return input.value.view();
  if (dynamic_ != nullptr) return dynamic_->inputs[input.operand].view();
  return {const_cast<void*>(args_.inputs[input.operand]), input.layout};
}

TensorView KernelCall::output_view(size_t index) const {
  const TensorLayout& layout = checked(bound().outputs, index, "output");
  if (dynamic_ != nullptr) return dynamic_->outputs[index].view();
  return {args_.outputs[index], layout};
}

void KernelCall::resize_output(size_t index, const TensorShape& shape) const {
  GRAFT_CHECK(dynamic_ != nullptr, "only a dynamic kernel may resize an output");
  const DType dtype = checked(bound().outputs, index, "output").dtype;
  dynamic_->outputs[index].resize(shape, dtype);
}

std::span<std::byte> KernelCall::workspace_bytes() const {
  return {args_.workspace, bound().workspace_bytes};
}

std::span<std::byte> KernelCall::state_bytes() const { return {args_.state, bound().state_bytes}; }

Implementation bind_custom(const CustomRules& rules, const Attributes& attributes,
                           const Binder& binder) {
  const auto bound = std::make_shared<Bound>(Bound{.attributes = attributes,
                                                   .outputs = binder.problem().outputs,
                                                   .is_dynamic = rules.traits.dynamic_shapes,
                                                   .threads = binder.problem().threads});
  size_t held_bytes = sizeof(Bound) + binder.nr_inputs() * sizeof(Bound::Input);
  for (size_t i = 0, operand = 0; i < binder.nr_inputs(); ++i) {
    Bound::Input& input =
        bound->inputs.emplace_back(Bound::Input{binder.input(i), rules.use(i), operand});
    if (input.use == Use::Data) ++operand;
    if (input.use == Use::Value) input.value = binder.value(i).clone();
    held_bytes += input.value.bytes();
  }

  // The registry keeps the rules for good.
  const OperatorDefinition::Kernel* function = &rules.kernel;
  if (bound->is_dynamic) {
    bound->outputs = empty_outputs(rules, *bound);
    return DynamicKernel{[bound, function](const DynamicKernel::Args& args) {
      const KernelCall call(*bound, args);
      // An output that the kernel forgets must not keep the last run's elements.
      for (size_t i = 0; i < call.nr_outputs(); ++i) call.resize_output(i, bound->outputs[i]);
      (*function)(call);
    }};
  }
  const auto amount = [&](const OperatorDefinition::Amount& rule) {
    const size_t count = rule ? rule(KernelSetup(*bound)) : 0;
    GRAFT_CHECK(static_cast<int64_t>(count) >= 0, "expected an amount of memory or work, got ",
                static_cast<int64_t>(count));
    return count;
  };
  bound->workspace_bytes = amount(rules.workspace_bytes);
  bound->state_bytes = amount(rules.state_bytes);
  return dnn::Kernel{
      .run = [bound,
              function](const dnn::KernelArgs& args) { (*function)(KernelCall(*bound, args)); },
      .workspace_bytes = bound->workspace_bytes,
      .state_bytes = bound->state_bytes,
      .flops = static_cast<double>(amount(rules.flops)),
      .held_bytes = held_bytes,
      .algorithm = "custom"};
}

}  // namespace graft
