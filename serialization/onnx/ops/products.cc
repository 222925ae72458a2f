// Matrix products.
#include "graft/opr/arithmetic.h"
#include "graft/opr/cast.h"
#include "graft/opr/determinant.h"
#include "graft/serialization/importing/einsum.h"
#include "graft/serialization/importing/matmul.h"
#include "graft/serialization/onnx/ops/families.h"
#include "graft/serialization/onnx/ops/operands.h"

namespace graft::serialization::onnx {
namespace {

SymbolVar contraction(OnnxNode& node) {
  const std::string equation = node.text("equation");
  for (const SymbolVar operand : node.inputs()) required_rank(node, operand);
  return einsum(equation, node.inputs());
}

SymbolVar gemm(OnnxNode& node) {
  const float alpha = node.real("alpha", 1);
  const float beta = node.real("beta", 1);
  const opr::MatrixMul::Param param{node.integer("transA", 0) != 0, node.integer("transB", 0) != 0};
  if (node.opset() < 7) node.ignore("broadcast");
  expect_rank(node.input(0), 2, "input A");
  expect_rank(node.input(1), 2, "input B");
  // A 16-bit product may be too large until it has been scaled.
  const auto operand = [&](SymbolVar x) { return alpha == 1 && beta == 1 ? x : widened(x); };
  const DType dtype = node.input(0).dtype();
  SymbolVar y = opr::MatrixMul::make(operand(node.input(0)), operand(node.input(1)), param);
  if (alpha != 1) y = y * alpha;
  const SymbolVar c = node.optional_input(2);
  if (!c || beta == 0) return opr::Cast::make(y, dtype);
  const SymbolVar sum = y + (beta == 1 ? operand(c) : operand(c) * beta);
  GRAFT_CHECK(!differ(sum.type().shape, y.type().shape), "expected an input C that broadcasts to ",
              y.type().shape, ", got ", c.type().shape);
  return opr::Cast::make(sum, dtype);
}

}  // namespace

void add_products(ConverterTable& table) {
  table.add("Einsum", contraction);
  table.add("Det", [](OnnxNode& node) { return opr::Determinant::make(node.input(0)); });
  table.add("Gemm", gemm);
  table.add("MatMul", [](OnnxNode& node) { return matmul(node.input(0), node.input(1)); });
}

}  // namespace graft::serialization::onnx
