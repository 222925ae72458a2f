#include "graft/opr/elemwise.h"

#include <algorithm>
#include <numeric>

#include "graft/dnn/elemwise_table.h"
#include "graft/graph/registry.h"
#include "graft/opr/formula.h"

namespace graft::opr {
namespace {

using Mode = Elemwise::Mode;

Dim apply(Mode mode, const Dim& a, const Dim& b) {
  switch (mode) {
    case Mode::Add:
      return a + b;
    case Mode::Sub:
      return a - b;
    case Mode::Mul:
      return a * b;
    case Mode::Div:
      // The kernel truncates and `Dim` rounds down, so they agree only from zero up.
      return a.is_never_negative() ? a / b : Dim();
    default:
      return {};
  }
}

}  // namespace

GRAFT_REGISTER_OPERATOR(Elemwise);

SymbolVar Elemwise::make(const SymbolVarArray& inputs, const Param& param,
                         const OperatorNodeConfig& config) {
  return insert(inputs, param, config).output();
}

Traits Elemwise::traits() const {
  return {Traits::Kind::Elementwise, dnn::info(param().mode).commutative};
}

std::vector<TensorType> Elemwise::infer(const Inference& inputs) const {
  const dnn::ElemwiseInfo& info = dnn::info(param().mode);
  GRAFT_CHECK(std::cmp_equal(inputs.nr_inputs(), info.arity), "expected ", info.arity,
              " inputs, got ", inputs.nr_inputs());
  const bool selects = param().mode == Mode::Where;
  GRAFT_CHECK(!selects || inputs.dtype(0) == DType::Bool, "expected a bool condition, got ",
              inputs.type(0));
  const DType dtype = inputs.common_dtype(selects ? 1 : 0);
  GRAFT_CHECK(info.accepts(dtype), "the function is not defined on ", dtype);
  Shape shape = inputs.shape(0);
  for (size_t i = 1; i < inputs.nr_inputs(); ++i) shape = broadcast(shape, inputs.shape(i));
  return {{info.returns_bool ? DType::Bool : dtype, shape}};
}

Values Elemwise::infer_values(const Inference& inputs) const {
  if (param().mode == Mode::Negate) {
    Values values = inputs.values(0);
    if (values)
      std::ranges::transform(*values, values->begin(), [](const Dim& x) { return Dim(0) - x; });
    return values;
  }
  if (inputs.nr_inputs() != 2 || !inputs.shape(0).is_known() || !inputs.shape(1).is_known()) {
    return std::nullopt;
  }
  const TensorShape shape = broadcast(inputs.shape(0), inputs.shape(1)).known();
  if (shape.total_nr_elems() == 0) return std::vector<Dim>();
  const Values a = inputs.values(0);
  const Values b = inputs.values(1);
  const auto is_simple = [&](const Values& values) {
    return values && (values->size() == 1 || values->size() == shape.total_nr_elems());
  };
  if (!is_simple(a) || !is_simple(b)) return std::nullopt;
  std::vector<Dim> result;
  result.reserve(shape.total_nr_elems());
  for (size_t i = 0; i < shape.total_nr_elems(); ++i) {
    result.push_back(apply(param().mode, (*a)[i % a->size()], (*b)[i % b->size()]));
  }
  return result;
}

Implementation Elemwise::bind(const Binder& binder) const {
  return binder.kernel<dnn::Elemwise>(param());
}

void Elemwise::channels_last(ChannelsLast& layout) const {
  const OperatorNode& node = layout.node();
  const Shape& shape = node.output().type().shape;
  if (!shape.has_rank()) return;
  bool joins = false;
  for (size_t i = 0; i < node.inputs().size(); ++i) {
    joins = joins || (layout.is_converted(i) && node.input(i).type().shape.rank() == shape.rank());
  }
  if (!joins) return;
  SymbolVarArray inputs;
  for (size_t i = 0; i < node.inputs().size(); ++i) {
    const bool is_scalar = node.input(i).type().shape == Shape{};
    inputs.push_back(is_scalar ? layout.input(i) : layout.image(i, shape.rank()));
  }
  layout.replace(make(inputs, param()));
}

bool Elemwise::write_formula(Formula& formula) const {
  const SymbolVarArray& inputs = formula.node().inputs();
  if (inputs.back().dtype() != DType::Float32) return false;
  std::vector<Formula::Value> operands(inputs.size());
  std::iota(operands.begin(), operands.end(), 0);
  formula.apply(param(), std::move(operands));
  return true;
}

std::string Elemwise::title() const { return cat(param().mode); }

}  // namespace graft::opr
