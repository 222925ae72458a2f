#include "graft/serialization/onnx/body.h"

#include <algorithm>

#include "graft/opr/cast.h"
#include "graft/opr/control_flow.h"
#include "graft/opr/guard.h"
#include "graft/opr/io.h"
#include "graft/serialization/importing/operands.h"
#include "graft/serialization/onnx/translator.h"

namespace graft::serialization::onnx {
namespace {

// Shape rules and converters need to see sizes, axes and scalars. Other floats may be weights that
// someone trains, which must stay one variable.
std::optional<HostTensorND> value_to_copy(SymbolVar var) {
  const Dim count = var.type().shape.nr_elements();
  const int64_t most = is_floating(var.dtype()) ? 1 : max_tracked_values;
  return count.is_known() && count.value() <= most ? known_value(var) : std::nullopt;
}

void append(SymbolVarArray& list, const SymbolVarArray& more) {
  list.insert(list.end(), more.begin(), more.end());
}

std::vector<Form> forms_of(const ValueList& values) { return {values.begin(), values.end()}; }

bool widen(std::vector<Form>& forms, const ValueList& values, std::string_view what) {
  bool has_changed = false;
  for (size_t i = 0; i < forms.size(); ++i) {
    try {
      has_changed = forms[i].widen(values.at(i)) || has_changed;
    } catch (Error& error) {
      error.add_context(cat(what, ' ', i));
      throw;
    }
  }
  return has_changed;
}

SymbolVarArray flatten(const std::vector<Form>& forms, const ValueList& values,
                       ComputingGraph& graph) {
  SymbolVarArray parts;
  for (size_t i = 0; i < forms.size(); ++i) append(parts, forms[i].flatten(values[i], graph));
  return parts;
}

// Parts that the forms leave over are plain tensors.
ValueList unflatten(const std::vector<Form>& forms, std::span<const SymbolVar> parts) {
  ValueList values;
  for (const Form& form : forms) values.push_back(form.take(parts));
  for (const SymbolVar part : parts) values.push_back({part});
  return values;
}

ValueList add_inputs(Body& body, const std::vector<Form>& forms) {
  SymbolVarArray parts;
  for (const Form& form : forms) {
    for (const TensorType& type : form.types()) parts.push_back(body.add_input(type));
  }
  return unflatten(forms, parts);
}

SymbolVar or_true(SymbolVar condition, ComputingGraph& graph) {
  return condition ? condition : opr::scalar(graph, 1, DType::Bool);
}

// Gives the error if the branch does not suit what it would get, which matters only if it runs.
std::optional<Error> translate_branch(Translator& translator, Body& body, ValueList& values,
                                      const std::function<ValueList()>& build) {
  try {
    translator.within(body, [&] { values = build(); });
    return std::nullopt;
  } catch (const FileError&) {
    throw;
  } catch (const UnsupportedError&) {
    throw;
  } catch (const AbortedError&) {
    throw;
  } catch (const Error& error) {
    return error;
  }
}

// A branch whose run fails unless `condition` is `taken`, because the other side has `fault`.
ValueList only_branch(SymbolVar condition, bool taken, Body& body, const ValueList& values,
                      const Error& fault) {
  const std::vector<Form> forms = forms_of(values);
  const SymbolVarArray outputs = flatten(forms, values, body.graph());
  if (outputs.empty()) return ValueList(values.size());
  const SymbolVar wanted = opr::scalar(condition.graph(), taken ? 1 : 0, DType::Int64);
  const SymbolVar checked = opr::Guard::make(
      condition, opr::Cast::make(condition, DType::Int64), wanted, wanted,
      {cat("the condition, since the other branch cannot run (", fault.what(), "),")});
  const Subgraph branch = body.finish(body.captured(), outputs);
  return unflatten(forms, opr::If::make(checked, body.captured(), {branch, branch}));
}

}  // namespace

SymbolVar Body::add_input(const TensorType& type) {
  return network_.inputs.emplace_back(opr::Host2DeviceCopy::make(graph(), type));
}

SymbolVar Body::local(SymbolVar var) {
  if (&var.graph() == &graph()) return var;
  if (const auto value = value_to_copy(var)) return opr::ImmutableTensor::adopt(graph(), *value);
  return capture(outer_ != nullptr ? outer_->local(var) : var);
}

SymbolVar Body::capture(SymbolVar outside) {
  SymbolVar& stand_in = stand_ins_[outside.node()];
  if (!stand_in) {
    stand_in = opr::Host2DeviceCopy::make(graph(), outside.type(), outside.name());
    captured_.push_back(outside);
  }
  return stand_in;
}

Subgraph Body::finish(const SymbolVarArray& captures, const SymbolVarArray& outputs) {
  Network network = network_;
  for (const SymbolVar outside : captures) network.inputs.push_back(capture(outside));
  for (const SymbolVar output : outputs) network.outputs.push_back({output.name(), output});
  return Subgraph(network);
}

ValueList make_branch(Call& call, SymbolVar condition,
                      const std::function<ValueList()>& then_branch,
                      const std::function<ValueList()>& else_branch) {
  Translator& translator = call.translator;
  Body first(translator.body());
  Body second(translator.body());
  ValueList a;
  ValueList b;
  const std::optional<Error> first_fault = translate_branch(translator, first, a, then_branch);
  const std::optional<Error> second_fault = translate_branch(translator, second, b, else_branch);
  if (first_fault && second_fault) fail(first_fault->what());
  if (call.is_guess) return {};
  if (first_fault) return only_branch(condition, false, second, b, *first_fault);
  if (second_fault) return only_branch(condition, true, first, a, *second_fault);
  GRAFT_CHECK(a.size() == b.size(), "expected branches with equally many outputs, got ", a.size(),
              " and ", b.size());
  std::vector<Form> forms = forms_of(a);
  widen(forms, b, "output");
  const SymbolVarArray first_outputs = flatten(forms, a, first.graph());
  if (first_outputs.empty()) return ValueList(a.size());

  SymbolVarArray captures = first.captured();
  for (const SymbolVar var : second.captured()) {
    if (std::ranges::count(first.captured(), var) == 0) captures.push_back(var);
  }
  const opr::IfParam branches{first.finish(captures, first_outputs),
                              second.finish(captures, flatten(forms, b, second.graph()))};
  return unflatten(forms, opr::If::make(condition, captures, branches));
}

ValueList make_loop(Call& call, SymbolVar count, SymbolVar condition, const ValueList& start,
                    const Step& step) {
  Translator& translator = call.translator;
  for (std::vector<Form> forms = forms_of(start);;) {
    Body body(translator.body());
    const SymbolVar number = body.add_input({DType::Int64, {}});
    Iteration iteration;
    translator.within(body, [&] { iteration = step(number, add_inputs(body, forms)); });
    if (call.is_guess) return {};
    if (widen(forms, iteration.carried, "carried value")) continue;

    SymbolVarArray inputs = flatten(forms, start, count.graph());
    const int64_t nr_carried = std::ssize(inputs);
    append(inputs, body.captured());
    SymbolVarArray outputs = {or_true(iteration.goes_on, body.graph())};
    append(outputs, flatten(forms, iteration.carried, body.graph()));
    append(outputs, iteration.collected);
    if (outputs.size() == 1) return start;
    return unflatten(forms, opr::Loop::make(count, or_true(condition, count.graph()), inputs,
                                            {body.finish(body.captured(), outputs), nr_carried}));
  }
}

}  // namespace graft::serialization::onnx
