#include "test/serialization/paddle/program_builder.h"

#include "graft/graph/pass.h"
#include "graft/test/serialization/wire_format.h"

namespace graft::paddle_test {
namespace {

using wire_format::varint;
constexpr auto number = wire_format::number_field;
constexpr auto nested = wire_format::bytes_field;

std::string numbers(int field, const Sizes& values) {
  std::string bytes;
  for (const int64_t value : values) bytes += number(field, value);
  return bytes;
}

template <class T>
std::string raw(T value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

std::string variable(const std::string& name, int type, const Sizes& sizes, bool persistable) {
  const std::string dense = nested(1, number(1, type) + numbers(2, sizes));
  return nested(
      3, nested(1, name) + nested(2, number(1, 7) + nested(3, dense)) + number(3, persistable));
}

struct AttributeWriter {
  std::string operator()(int value) const { return number(2, 0) + number(3, value); }
  std::string operator()(float value) const {
    return number(2, 1) + varint(4 << 3 | 5) + raw(value);
  }
  std::string operator()(const std::string& value) const { return number(2, 2) + nested(5, value); }
  std::string operator()(const Sizes& value) const { return number(2, 3) + numbers(6, value); }
  std::string operator()(bool value) const { return number(2, 6) + number(10, value); }
  std::string operator()(const Variable& value) const {
    return number(2, 13) + nested(17, value.name);
  }
};

}  // namespace

std::string record(const Sizes& sizes, const std::vector<float>& elements) {
  const std::string description = number(1, 5) + numbers(2, sizes);
  std::string bytes =
      std::string(16, '\0') + raw(static_cast<int32_t>(description.size())) + description;
  for (const float element : elements) bytes += raw(element);
  return bytes;
}

ProgramBuilder& ProgramBuilder::input(const std::string& name, const Sizes& sizes, int type) {
  variables_ += variable(name, type, sizes, false);
  // Paddle stores the last feed first.
  const std::string later = std::exchange(operators_, "");
  add("feed", {{"X", "feed"}}, {{"Out", name}}, {{"col", nr_inputs_++}});
  operators_ += later;
  return *this;
}

ProgramBuilder& ProgramBuilder::weight(const std::string& name, const Sizes& sizes,
                                       const std::vector<float>& elements) {
  variables_ += variable(name, 5, sizes, true);
  records_[name] = record(sizes, elements);
  return *this;
}

ProgramBuilder& ProgramBuilder::add(const std::string& type, const Slots& inputs,
                                    const Slots& outputs, const Attributes& attributes) {
  std::string bytes = nested(3, type);
  for (const auto& [slot, name] : inputs) bytes += nested(1, nested(1, slot) + nested(2, name));
  for (const auto& [slot, name] : outputs) bytes += nested(2, nested(1, slot) + nested(2, name));
  for (const auto& [name, value] : attributes)
    bytes += nested(4, nested(1, name) + std::visit(AttributeWriter(), value));
  operators_ += nested(4, bytes);
  return *this;
}

ProgramBuilder& ProgramBuilder::output(const std::string& name) {
  return add("fetch", {{"X", name}}, {{"Out", "fetch"}}, {{"col", nr_outputs_++}});
}

std::string ProgramBuilder::program() const {
  return nested(1, number(1, 0) + number(2, -1) + variables_ + operators_);
}

std::string ProgramBuilder::weights() const {
  std::string bytes;
  for (const auto& entry : records_) bytes += entry.second;
  return bytes;
}

Network ProgramBuilder::import(const serialization::ImportOptions& options) const {
  return serialization::import_paddle(bytes_of(program()), bytes_of(weights()), options);
}

std::vector<HostTensorND> run(const Network& network, const std::vector<HostTensorND>& inputs,
                              int level) {
  Model model(network, {.graph_opt_level = level});
  NamedTensors named;
  for (size_t i = 0; i < inputs.size(); ++i) named.add(model.inputs().at(i).name, inputs[i]);
  const NamedTensors results = model.run(named);
  std::vector<HostTensorND> outputs(results.size());
  for (size_t i = 0; i < outputs.size(); ++i) outputs[i] = results[i];
  return outputs;
}

std::map<std::string, int> optimized_types(const Network& network) {
  Network optimized = network.clone();
  run_passes(optimized, {.disabled_passes = {"chain_convolutions"}});
  std::map<std::string, int> counts;
  for (const OperatorNode* node : optimized.nodes()) ++counts[std::string(node->type_name())];
  return counts;
}

}  // namespace graft::paddle_test
