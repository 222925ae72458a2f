#include "graft/serialization/onnx/value.h"

#include <algorithm>

#include "graft/opr/io.h"
#include "graft/serialization/onnx/sequence.h"

namespace graft::serialization::onnx {
namespace {

// How much a shape says. Widening only ever lowers it.
int64_t certainty(const std::optional<Shape>& shape) {
  if (!shape) return INT64_MAX;
  return shape->has_rank() ? 1 + std::ranges::count_if(shape->dims(), &Dim::is_known) : 0;
}

// Takes the place of a tensor that is absent.
SymbolVar filler(const TensorType& type, ComputingGraph& graph) {
  TensorShape sizes;
  if (type.shape.has_rank()) {
    for (const Dim& dim : type.shape.dims()) sizes.push_back(dim.is_known() ? dim.value() : 0);
  }
  return opr::scalar(graph, 0, type.dtype).broadcast(sizes);
}

}  // namespace

std::string_view Value::kind() const {
  if (presence || is_nothing()) return "optional";
  return sequence ? "sequence" : "tensor";
}

SymbolVar Value::as_tensor(std::string_view what) const {
  GRAFT_CHECK(is_tensor(), "expected a tensor as ", what, ", got ",
              is_nothing() ? "none" : cat("one of the kind ", kind()));
  return var;
}

const Sequence& Value::as_sequence(std::string_view what) const {
  if (sequence && !presence) return *sequence;
  fail("expected a sequence as ", what, ", got ",
       is_nothing() ? "none" : cat("one of the kind ", kind()));
}

Value Value::transformed(const std::function<SymbolVar(SymbolVar)>& replace) const {
  Value result = *this;
  const auto change = [&](SymbolVar& part) { part = part ? replace(part) : part; };
  change(result.var);
  change(result.presence);
  if (result.sequence) {
    std::ranges::for_each(result.sequence->items, change);
    change(result.sequence->elements);
    change(result.sequence->sizes);
  }
  return result;
}

Form::Form(const Value& value) : may_be_absent_(value.presence || value.is_nothing()) {
  if (value.var) {
    kind_ = Kind::Tensor;
    dtype_ = value.var.dtype();
    shape_ = either(std::nullopt, value.var.type().shape);
  } else if (value.sequence) {
    kind_ = Kind::Sequence;
    dtype_ = value.sequence->dtype;
    shape_ = item_shape(*value.sequence);
  }
}

bool Form::widen(const Value& value) {
  const Form before = *this;
  const Form other(value);
  if (kind_ == Kind::Nothing) {
    *this = other;
  } else if (other.kind_ != Kind::Nothing) {
    GRAFT_CHECK(kind_ == other.kind_, "expected tensors alone or sequences alone, got both");
    // PyTorch declares every empty list as one of floats.
    if (!shape_) dtype_ = other.dtype_;
    GRAFT_CHECK(dtype_ == other.dtype_ || !other.shape_, "expected one element type, got ", dtype_,
                " and ", other.dtype_);
    if (other.shape_) shape_ = either(shape_, *other.shape_);
  }
  may_be_absent_ = before.may_be_absent_ || other.may_be_absent_;
  return kind_ != before.kind_ || may_be_absent_ != before.may_be_absent_ ||
         dtype_ != before.dtype_ || certainty(shape_) != certainty(before.shape_);
}

std::vector<TensorType> Form::types() const {
  if (kind_ == Kind::Nothing) return {};
  std::vector<TensorType> types = {{dtype_, shape_.value_or(Shape())}};
  if (kind_ == Kind::Sequence) types = {{dtype_, {Dim()}}, {DType::Int64, {Dim(), max_rank + 1}}};
  if (may_be_absent_) types.push_back({DType::Bool, {}});
  return types;
}

SymbolVarArray Form::flatten(const Value& value, ComputingGraph& graph) const {
  if (kind_ == Kind::Nothing) return {};
  SymbolVarArray parts;
  if (kind_ == Kind::Tensor) {
    parts = {value.var ? value.var : filler(types()[0], graph)};
  } else {
    const bool has_items = value.sequence && item_shape(*value.sequence);
    const Sequence sequence = packed(has_items ? *value.sequence : Sequence{dtype_}, graph);
    parts = {sequence.elements, sequence.sizes};
  }
  if (may_be_absent_) {
    parts.push_back(value.presence ? value.presence
                                   : opr::scalar(graph, value.is_nothing() ? 0 : 1, DType::Bool));
  }
  return parts;
}

Value Form::take(std::span<const SymbolVar>& parts) const {
  const size_t count = types().size();
  Value value;
  if (kind_ == Kind::Tensor) value.var = parts[0];
  if (kind_ == Kind::Sequence) value.sequence = {dtype_, {}, parts[0], parts[1], shape_};
  if (may_be_absent_ && count > 0) value.presence = parts[count - 1];
  parts = parts.subspan(count);
  return value;
}

}  // namespace graft::serialization::onnx
