#include "graft/opr/appending_loop.h"

#include "graft/graph/network.h"
#include "graft/graph/transient_operators.h"
#include "graft/opr/body_building.h"
#include "graft/opr/concat.h"
#include "graft/opr/loop_kernel.h"

namespace graft::opr {
namespace {

TensorType of_any_length(TensorType type) {
  if (!type.shape.has_rank()) return type;
  GRAFT_CHECK(type.shape.rank() > 0, "expected an axis to append along, got ", type);
  type.shape[0] = Dim();
  return type;
}

}  // namespace

GRAFT_REGISTER_TRANSIENT_OPERATOR(AppendingLoop);

SymbolVarArray AppendingLoop::make(const SymbolVarArray& inputs, const Param& param,
                                   const OperatorNodeConfig& config) {
  return insert(inputs, param, config).outputs();
}

std::vector<TensorType> AppendingLoop::infer(const Inference& inputs) const {
  std::vector<TensorType> types = plain().infer(inputs);
  int64_t previous = -1;
  for (const int64_t place : param().appended) {
    GRAFT_CHECK(place > previous && place < param().loop.nr_carried,
                "expected rising places among ", param().loop.nr_carried, " carried values, got ",
                param().appended);
    types[place] = of_any_length(inputs.type(place + 2));
    previous = place;
  }
  return types;
}

Implementation AppendingLoop::bind(const Binder& /*binder*/) const {
  return loop_kernel(param().loop.nr_carried, param().appended);
}

SymbolVarArray AppendingLoop::decompose(const SymbolVarArray& inputs) const {
  const auto& [body, nr_carried] = param().loop;
  std::vector<TensorType> types = types_of(body.network().inputs);
  for (const int64_t place : param().appended) types[place + 1] = of_any_length(types[place + 1]);
  const Subgraph joining = make_subgraph(types, [&](const SymbolVarArray& in) {
    SymbolVarArray out = param().loop.body.apply(in);
    for (const int64_t place : param().appended) {
      out[place + 1] = Concat::make({in[place + 1], out[place + 1]}, 0);
    }
    return out;
  });
  return Loop::make(inputs[0], inputs[1], {inputs.begin() + 2, inputs.end()},
                    {joining, nr_carried});
}

}  // namespace graft::opr
