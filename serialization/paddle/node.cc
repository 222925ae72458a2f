#include "graft/serialization/paddle/node.h"

#include <algorithm>

#include "graft/opr/cast.h"
#include "graft/opr/concat.h"
#include "graft/opr/io.h"
#include "graft/serialization/importing/operands.h"

namespace graft::serialization::paddle {
namespace {

std::string describe(const Attribute& attribute) {
  constexpr size_t longest = 60;
  const std::string text = std::visit(
      []<class T>(const T& held) {
        if constexpr (std::same_as<T, std::string>) {
          return cat('\'', held, '\'');
        } else {
          return held.size() == 1 ? cat(held[0]) : cat(held);
        }
      },
      attribute);
  return printable(text.size() <= longest ? text : text.substr(0, longest) + "...");
}

// A constant, where the elements can be worked out on import.
SymbolVar folded(SymbolVar var) {
  const std::optional<HostTensorND> value =
      var.constant() != nullptr ? std::nullopt : known_value(var);
  return value ? opr::ImmutableTensor::adopt(var.graph(), *value) : var;
}

}  // namespace

Node::Node(const Operation& operation, ComputingGraph& graph, ByName<SymbolVarArray> inputs,
           const std::set<std::string_view>& used, bool needs_rank)
    : operation_(operation),
      graph_(graph),
      inputs_(std::move(inputs)),
      used_(used),
      needs_rank_(needs_rank) {}

const SymbolVarArray& Node::inputs(std::string_view slot) {
  const auto found = inputs_.find(slot);
  GRAFT_CHECK(found != inputs_.end(), "expected the input ", slot, ", got none");
  read_.emplace(slot);
  return found->second;
}

SymbolVar Node::input(std::string_view slot) {
  const SymbolVarArray& vars = inputs(slot);
  GRAFT_CHECK(vars.size() == 1, "expected one tensor as the input ", slot, ", got ", vars.size());
  return vars[0];
}

SymbolVar Node::optional_input(std::string_view slot) {
  return has_input(slot) ? input(slot) : SymbolVar();
}

int Node::rank(SymbolVar x) const {
  if (!x.type().shape.has_rank()) unsupported("on a tensor of unknown rank");
  return x.type().shape.rank();
}

const Attribute* Node::find(std::string_view name) const {
  const auto found = operation_.attributes.find(name);
  return found == operation_.attributes.end() ? nullptr : &found->second;
}

bool Node::has(std::string_view name) const { return has_input(name) || find(name) != nullptr; }

bool Node::is_constant(std::string_view name) {
  return !has_input(name) || std::ranges::all_of(inputs(name), [](SymbolVar var) {
    return known_value(var).has_value();
  });
}

HostTensorND Node::constant(std::string_view name) {
  if (has_input(name)) {
    const auto value = known_value(list(name, inputs(name)[0].dtype()));
    if (!value) unsupported(cat("where ", name, " is not a constant"));
    return *value;
  }
  const Attribute* attribute = find(name);
  if (attribute == nullptr) return {};
  if (const auto* integers = std::get_if<0>(attribute))
    return HostTensorND::of({integers->size()}, *integers);
  const auto* reals = std::get_if<1>(attribute);
  GRAFT_CHECK(reals != nullptr, "expected numbers as the attribute ", quote(name), ", got ",
              describe(*attribute));
  return HostTensorND::of({reals->size()}, *reals);
}

HostTensorND Node::single(std::string_view name) {
  const HostTensorND value = constant(name);
  GRAFT_CHECK(value.size() == 1, "expected one number as ", quote(name), ", got ", value.size());
  return value;
}

int64_t Node::integer(std::string_view name, std::optional<int64_t> fallback) {
  return fallback && !has(name) ? *fallback : single(name).to_vector<int64_t>()[0];
}

double Node::real(std::string_view name, std::optional<double> fallback) {
  return fallback && !has(name) ? *fallback : single(name).to_vector<double>()[0];
}

std::string Node::text(std::string_view name, std::optional<std::string_view> fallback) const {
  const Attribute* attribute = find(name);
  if (attribute == nullptr && fallback) return std::string(*fallback);
  const auto* value = std::get_if<std::string>(attribute);
  GRAFT_CHECK(value != nullptr, "expected a string as the attribute ", quote(name), ", got ",
              attribute == nullptr ? "none" : describe(*attribute));
  return *value;
}

SymbolVar Node::list(std::string_view name, DType dtype) {
  if (!has_input(name)) return opr::ImmutableTensor::adopt(graph_, constant(name).astype(dtype));
  SymbolVarArray parts;
  for (const SymbolVar part : inputs(name)) {
    const bool is_flat = part.type().shape.has_rank() && part.type().shape.rank() == 1;
    parts.push_back(opr::Cast::make(is_flat ? part : part.flatten(), dtype));
  }
  return folded(parts.size() == 1 ? parts[0] : opr::Concat::make(parts, 0));
}

SymbolVar Node::number(std::string_view name, DType dtype, std::optional<double> fallback) {
  if (!is_constant(name)) return opr::Cast::make(input(name).reshape(TensorShape{}), dtype);
  return opr::ImmutableTensor::adopt(graph_, fallback && !has(name)
                                                 ? HostTensorND::full({}, *fallback, dtype)
                                                 : single(name).astype(dtype).reshaped({}));
}

DType Node::dtype(std::string_view name, DType fallback) {
  const Attribute* attribute = find(name);
  if (attribute == nullptr) return fallback;
  const bool is_word = std::holds_alternative<std::string>(*attribute);
  if (is_word ? text(name).starts_with("Undefined") : integer(name) < 0) return fallback;
  try {
    return dtype_from_name(is_word ? text(name) : element_type_name(integer(name)));
  } catch (const UnsupportedError& error) {
    refusals_.emplace_back(error.what());
    return fallback;
  }
}

dnn::Format Node::format() {
  using enum dnn::Format;
  // "AnyLayout" is what old programs say when the user said nothing.
  return choice<dnn::Format>("data_format", {{"NCHW", NCHW},
                                             {"NHWC", NHWC},
                                             {"NCDHW", NCHW},
                                             {"NDHWC", NHWC},
                                             {"NCW", NCHW},
                                             {"NWC", NHWC},
                                             {"AnyLayout", NCHW}});
}

void Node::refuse(std::string_view name) {
  const Attribute* attribute = find(name);
  refusals_.push_back(cat(printable(operation_.spelling),
                          attribute == nullptr ? cat(" without ", name)
                                               : cat(" with ", name, '=', describe(*attribute))));
}

void Node::unsupported(std::string_view what) const {
  fail<UnsupportedError>(printable(operation_.spelling), ' ', what);
}

size_t Node::nr_outputs(std::string_view slot) const {
  const auto found = operation_.outputs.find(slot);
  return found == operation_.outputs.end() ? 0 : found->second.size();
}

bool Node::wants(std::string_view slot) const {
  return nr_outputs(slot) > 0 && used_.contains(operation_.outputs.find(slot)->second[0]);
}

void Node::set(std::string_view slot, const SymbolVarArray& outputs) {
  if (nr_outputs(slot) == 0) return;
  const Names& names = operation_.outputs.find(slot)->second;
  GRAFT_CHECK(names.size() == outputs.size(), "expected ", outputs.size(),
              " tensors as the output ", slot, ", got ", names.size());
  for (size_t i = 0; i < names.size(); ++i) results_.emplace_back(names[i], outputs[i]);
}

void Node::check_all_was_handled() {
  for (const auto& [slot, vars] : inputs_) {
    if (!read_.contains(slot)) unsupported(cat("with the input ", printable(slot)));
  }
}

}  // namespace graft::serialization::paddle
