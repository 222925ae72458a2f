#include "graft/opr/cast.h"

#include "graft/dnn/cast.h"
#include "graft/graph/registry.h"
#include "graft/opr/formula.h"

namespace graft::opr {

GRAFT_REGISTER_OPERATOR(Cast);

SymbolVar Cast::make(SymbolVar x, DType dtype, const OperatorNodeConfig& config) {
  return x.dtype() == dtype ? x : insert({x}, {dtype}, config).output();
}

std::vector<TensorType> Cast::infer(const Inference& inputs) const {
  return {{param().dtype, inputs.shape(0)}};
}

Values Cast::infer_values(const Inference& inputs) const {
  return is_integer(inputs.dtype(0)) ? inputs.values(0) : std::nullopt;
}

Implementation Cast::bind(const Binder& binder) const {
  if (binder.input(0).dtype == param().dtype) return View{};
  return binder.kernel<dnn::Cast>({});
}

std::optional<SymbolVar> Cast::grad(const GradQuery& query) const {
  return make(query.output_grad(), query.input(0).dtype());
}

void Cast::channels_last(ChannelsLast& layout) const {
  if (!layout.is_converted(0)) return;
  layout.replace(make(layout.image(0, layout.node().input(0).type().shape.rank()), param().dtype));
}

bool Cast::write_formula(Formula& formula) const {
  if (formula.node().input(0).dtype() != DType::Bool || param().dtype != DType::Float32)
    return false;
  formula.apply({dnn::Elemwise::Mode::Where}, {0, formula.constant(1), formula.constant(0)});
  return true;
}

GRAFT_REGISTER_OPERATOR(BitCast);

SymbolVar BitCast::make(SymbolVar x, DType dtype, const OperatorNodeConfig& config) {
  return insert({x}, {dtype}, config).output();
}

std::vector<TensorType> BitCast::infer(const Inference& inputs) const {
  const DType dtype = param().dtype;
  GRAFT_CHECK(dtype != DType::Bool && size_of(dtype) == size_of(inputs.dtype(0)),
              "expected a type of numbers with the size of ", inputs.dtype(0), ", got ", dtype);
  return {{dtype, inputs.shape(0)}};
}

Implementation BitCast::bind(const Binder& /*binder*/) const { return View{}; }

}  // namespace graft::opr
