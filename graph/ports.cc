#include "graft/graph/ports.h"

#include <algorithm>

#include "graft/graph/suggestion.h"

namespace graft {
namespace {

template <class List, class Matches, class Name>
size_t find_port(Port port, std::string_view kind, const List& list, const Matches& matches,
                 const Name& name_of) {
  if (port.index) {
    GRAFT_CHECK(*port.index < list.size(), "there is no ", kind, ' ',
                static_cast<int64_t>(*port.index), ": expected an index below ", list.size());
    return *port.index;
  }
  const auto found = std::ranges::find_if(list, matches);
  if (found != list.end()) return found - list.begin();
  std::vector<std::string> names;
  for (const auto& entry : list) names.push_back(name_of(entry));
  fail("there is no ", kind, " named ", quote(port.name), suggestion(port.name, names));
}

bool overlap(const HostTensorND& tensor, const void* memory, size_t bytes) {
  const auto a = reinterpret_cast<uintptr_t>(tensor.raw_ptr());
  const auto b = reinterpret_cast<uintptr_t>(memory);
  return std::max(a, b) < std::min(a + tensor.bytes(), b + bytes);
}

bool accepts(const TensorType& type, const TensorLayout& layout) {
  if (type.dtype != layout.dtype) return false;
  if (!type.shape.has_rank()) return true;
  return std::ranges::equal(type.shape.dims(), layout,
                            [](const Dim& dim, int64_t size) { return !differ(dim, size); });
}

}  // namespace

Ports::Ports(const Network& network, const Schedule& schedule)
    : network_(&network),
      schedule_(&schedule),
      outputs_(network.outputs.size()),
      current_(network.inputs.size()) {
  for (const SymbolVar var : network.inputs) {
    inputs_.push_back({.bound = var.owner().op().source()->host});
  }
}

Ports Ports::clone() const {
  Ports copy(*network_, *schedule_);
  copy.inputs_ = inputs_;
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (!inputs_[i].source) continue;
    copy.outputs_[*inputs_[i].source].is_fed_back = true;
    if (inputs_[i].start == nullptr) continue;
    copy.inputs_[i].tensor = input(i).clone();
    copy.inputs_[i].is_due = false;
  }
  return copy;
}

size_t Ports::input_index(Port port) const {
  return find_port(
      port, "input", network_->inputs,
      [&](SymbolVar var) {
        return var->names().empty() ? var.name() == port.name
                                    : std::ranges::count(var->names(), port.name) > 0;
      },
      [](SymbolVar var) { return var.name(); });
}

size_t Ports::output_index(Port port) const {
  const size_t index = find_port(
      port, "output", network_->outputs,
      [&](const NamedVar& output) { return output.name == port.name; },
      [](const NamedVar& output) { return output.name; });
  GRAFT_CHECK(!network_->outputs[index].discarded, "the output ",
              quote(network_->outputs[index].name), " is computed only for its effect");
  return index;
}

void Ports::check_input(size_t index, const HostTensorND& tensor) const {
  const SymbolVar var = network_->inputs[index];
  GRAFT_CHECK(accepts(var.type(), tensor.layout()), "expected the input ", quote(var.name()),
              " to be ", var.type(), ", got ", tensor.layout());
}

void Ports::check_inputs() const {
  for (size_t i = 0; i < inputs_.size(); ++i) {
    const SymbolVar var = network_->inputs[i];
    if (!(*schedule_)[var].is_mentioned) continue;
    const HostTensorND& tensor = input(i);
    const bool is_untouched = tensor.raw_ptr() == nullptr && tensor.shape() == TensorShape{0};
    GRAFT_CHECK(inputs_[i].is_given || !is_untouched || !var.type().shape.has_rank(), "the input ",
                quote(var.name()), " has not been given: expected ", var.type());
    check_input(i, tensor);
  }
}

void Ports::set_input(size_t index, const HostTensorND& tensor) {
  check_input(index, tensor);
  inputs_[index] = {.tensor = tensor, .is_given = true, .source = inputs_[index].source};
}

void Ports::bind_input(size_t index, std::shared_ptr<HostTensorND> tensor) {
  GRAFT_CHECK(tensor != nullptr, "expected a tensor for the input ",
              quote(network_->inputs[index].name()), ", got a null pointer");
  inputs_[index] = {.bound = std::move(tensor), .is_given = true, .source = inputs_[index].source};
}

const HostTensorND& Ports::input(size_t index) const {
  const Input& input = inputs_[index];
  if (input.is_due && input.source) return outputs_[*input.source].tensor;
  return input.bound != nullptr ? *input.bound : input.tensor;
}

std::span<const HostTensorND* const> Ports::inputs() {
  for (size_t i = 0; i < inputs_.size(); ++i) current_[i] = &input(i);
  return current_;
}

void Ports::set_output_buffer(size_t index, std::span<std::byte> buffer) {
  GRAFT_CHECK(buffer.empty() || !outputs_[index].is_fed_back, "the output ",
              quote(network_->outputs[index].name), " is fed back, so it cannot have a buffer");
  outputs_[index].buffer = buffer;
}

const HostTensorND& Ports::output(size_t index) const {
  GRAFT_CHECK(has_results_, "the output ", quote(network_->outputs[index].name),
              " is not there, because the last run failed or there has been none");
  return outputs_[index].tensor;
}

void Ports::feed_back(size_t output, size_t input) {
  const NamedVar& from = network_->outputs[output];
  const SymbolVar to = network_->inputs[input];
  if (inputs_[input].source == output) return;
  GRAFT_CHECK(from.var.dtype() == to.dtype() && !differ(from.var.type().shape, to.type().shape),
              "cannot feed the output ", quote(from.name), ", which is ", from.var.type(),
              ", to the input ", quote(to.name()), ", which is ", to.type());
  GRAFT_CHECK(!inputs_[input].source, "the input ", quote(to.name()), " is fed already");
  GRAFT_CHECK(!outputs_[output].is_fed_back && outputs_[output].buffer.empty(), "the output ",
              quote(from.name), " is fed back already, or has a buffer");
  inputs_[input].source = output;
  outputs_[output].is_fed_back = true;
}

void Ports::reset_streams() {
  for (Input& input : inputs_) {
    if (input.start == nullptr) continue;
    input.bound = std::exchange(input.start, nullptr);
    input.is_due = false;
  }
}

void Ports::begin_run() {
  has_results_ = false;
  for (Input& input : inputs_) {
    if (!input.is_due || !input.source) continue;
    std::swap(input.tensor, outputs_[*input.source].tensor);
    input.is_due = false;
  }
}

void Ports::end_run() {
  // What can fail comes first, so that all streams advance or none.
  for (Input& input : inputs_) {
    if (!input.source || input.start != nullptr || input.bound != nullptr) continue;
    input.bound = std::make_shared<HostTensorND>(input.tensor);
  }
  for (Input& input : inputs_) {
    if (!input.source) continue;
    if (input.start == nullptr) input.start = std::exchange(input.bound, nullptr);
    input.is_due = true;
  }
  has_results_ = true;
}

void Ports::check_apart(size_t index) const {
  const HostTensorND& tensor = outputs_[index].tensor;
  for (size_t i = 0; i < inputs_.size(); ++i) {
    GRAFT_CHECK(!overlap(tensor, input(i).raw_ptr(), input(i).bytes()),
                "its buffer overlaps the input ", quote(network_->inputs[i].name()));
  }
  for (size_t i = 0; i < outputs_.size(); ++i) {
    GRAFT_CHECK(
        i == index || !overlap(tensor, outputs_[i].buffer.data(), outputs_[i].buffer.size()),
        "its buffer overlaps that of ", quote(network_->outputs[i].name));
  }
}

void* Ports::prepare_output(size_t index, const TensorLayout& layout) {
  auto& [tensor, buffer, is_fed_back] = outputs_[index];
  try {
    if (!buffer.empty()) {
      tensor = HostTensorND::borrow(buffer.data(), buffer.size(), layout, layout.dtype);
      check_apart(index);
      return buffer.data();
    }
    if (!tensor.owns_memory_alone()) tensor = HostTensorND();
    // A stream often grows a little on every run, as the cache of a decoder does.
    if (is_fed_back && tensor.capacity() > 0 && tensor.capacity() < layout.bytes()) {
      tensor.resize({layout.bytes() + layout.bytes() / 2}, DType::Uint8);
    }
    return tensor.resize(layout, layout.dtype).raw_ptr();
  } catch (Error& error) {
    error.add_context(cat("the output ", quote(network_->outputs[index].name)));
    throw;
  }
}

}  // namespace graft
