#include "graft/opr/determinant.h"

#include "graft/dnn/determinant.h"
#include "graft/graph/registry.h"
#include "graft/opr/arithmetic.h"
#include "graft/opr/cast.h"
#include "graft/opr/concat.h"
#include "graft/opr/cumulate.h"
#include "graft/opr/gather.h"
#include "graft/opr/reduce.h"
#include "graft/opr/reshape.h"
#include "graft/opr/slice.h"
#include "graft/opr/transpose.h"

namespace graft::opr {

GRAFT_REGISTER_OPERATOR(Determinant);

SymbolVar Determinant::make(SymbolVar x, const OperatorNodeConfig& config) {
  return insert({x}, {}, config).output();
}

std::vector<TensorType> Determinant::infer(const Inference& inputs) const {
  const DType dtype = inputs.common_float_dtype();
  const Shape& x = inputs.shape(0);
  if (!x.has_rank()) return {{dtype, Shape::unknown()}};
  GRAFT_CHECK(x.rank() >= 2 && !differ(x[x.rank() - 1], x[x.rank() - 2]),
              "expected square matrices, got ", x);
  return {{dtype, Shape(std::vector<Dim>(x.dims().begin(), x.dims().end() - 2))}};
}

Implementation Determinant::bind(const Binder& binder) const {
  return binder.kernel<dnn::Determinant>({});
}

std::optional<SymbolVar> Determinant::grad(const GradQuery& query) const {
  using Axes = std::vector<int64_t>;
  const SymbolVar x = query.input(0);
  const SymbolVar g = query.output_grad().flatten();
  const SymbolVar n = Slice::make(x.symshape(), {{.start = -1}});
  const SymbolVar matrices = x.reshape(Concat::make({g.symshape(), n, n}, 0));
  const SymbolVar lines = Unsqueeze::make(arange(n), Axes{1});
  // Row i lists every place but i.
  const SymbolVar others = arange(n - 1) + Cast::make(arange(n - 1) >= lines, DType::Int64);
  const SymbolVar minors =
      Transpose::make(Gather::make(Gather::make(matrices, others, 2), others, 1), {0, 1, 3, 2, 4});
  const SymbolVar parities =
      Elemwise::make({lines + arange(n), n.make_scalar(2)}, Elemwise::Mode::Mod);
  const SymbolVar cofactors = make(minors) * Cast::make(1 - 2 * parities, x.dtype());
  return reshape_like(cofactors * Unsqueeze::make(g, Axes{1, 2}), x);
}

}  // namespace graft::opr
