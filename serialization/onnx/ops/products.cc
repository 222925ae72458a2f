// Matrix products.
#include "graft/opr/arithmetic.h"
#include "graft/opr/matrix_mul.h"
#include "graft/opr/reshape.h"
#include "graft/serialization/onnx/ops/families.h"
#include "graft/serialization/onnx/ops/operands.h"

namespace graft::serialization::onnx {
namespace {

// As in NumPy, a vector is a row on the left and a column on the right. An operand of unknown rank
// is taken for a matrix, and a run that brings a vector fails.
SymbolVar matrix_product(OnnxNode& node) {
  SymbolVar a = node.input(0);
  SymbolVar b = node.input(1);
  const auto is_vector = [](SymbolVar x) {
    return x.type().shape.has_rank() && x.type().shape.rank() == 1;
  };
  std::vector<int64_t> added;
  if (is_vector(a)) {
    a = opr::Unsqueeze::make(a, std::vector<int64_t>{0});
    added.push_back(-2);
  }
  if (is_vector(b)) {
    b = opr::Unsqueeze::make(b, std::vector<int64_t>{1});
    added.push_back(-1);
  }
  const SymbolVar product = opr::MatrixMul::make(a, b);
  return added.empty() ? product : opr::Squeeze::make(product, added);
}

SymbolVar gemm(OnnxNode& node) {
  const float alpha = node.real("alpha", 1);
  const float beta = node.real("beta", 1);
  const opr::MatrixMul::Param param{node.integer("transA", 0) != 0, node.integer("transB", 0) != 0};
  if (node.opset() < 7) node.ignore("broadcast");
  expect_rank(node.input(0), 2, "input A");
  expect_rank(node.input(1), 2, "input B");
  SymbolVar y = opr::MatrixMul::make(node.input(0), node.input(1), param);
  if (alpha != 1) y = y * alpha;
  const SymbolVar c = node.optional_input(2);
  if (!c || beta == 0) return y;
  const SymbolVar sum = y + (beta == 1 ? c : c * beta);
  GRAFT_CHECK(!differ(sum.type().shape, y.type().shape), "expected an input C that broadcasts to ",
              y.type().shape, ", got ", c.type().shape);
  return sum;
}

}  // namespace

void add_products(ConverterTable& table) {
  table.add("Gemm", gemm);
  table.add("MatMul", matrix_product);
}

}  // namespace graft::serialization::onnx
