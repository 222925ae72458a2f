#include "graft/serialization/importing/matmul.h"

#include "graft/opr/reshape.h"

namespace graft::serialization {

SymbolVar matmul(SymbolVar a, SymbolVar b, opr::MatrixMul::Param param) {
  const auto is_vector = [](SymbolVar x) {
    return x.type().shape.has_rank() && x.type().shape.rank() == 1;
  };
  std::vector<int64_t> added;
  if (is_vector(a)) {
    a = opr::Unsqueeze::make(a, std::vector<int64_t>{0});
    param.transpose_a = false;
    added.push_back(-2);
  }
  if (is_vector(b)) {
    b = opr::Unsqueeze::make(b, std::vector<int64_t>{1});
    param.transpose_b = false;
    added.push_back(-1);
  }
  const SymbolVar product = opr::MatrixMul::make(a, b, param);
  return added.empty() ? product : opr::Squeeze::make(product, added);
}

}  // namespace graft::serialization
