// Matrix products, and the biases that go into them and into convolutions.

#include "graft/graph/graph.h"
#include "graft/graph/node_queries.h"
#include "graft/opr/arithmetic.h"
#include "graft/opr/cast.h"
#include "graft/opr/convolution.h"
#include "graft/opr/determinant.h"
#include "graft/opr/fourier.h"
#include "graft/opr/integer_products.h"
#include "graft/opr/matrix_mul.h"
#include "graft/opr/reduce.h"
#include "graft/opr/reshape.h"
#include "graft/opr/transpose.h"
#include "graft/serialization/importing/sizes.h"
#include "graft/serialization/onnx/exporting/rules.h"

namespace graft::serialization::exporting {
namespace {

using opr::MatrixMul;

bool suits_gemm(const OperatorNode& node) {
  return is_floating(node.output().dtype()) && has_rank(node.input(0), 2) &&
         has_rank(node.input(1), 2);
}

SymbolVar gemm(const OperatorNode& node, SymbolVar bias) {
  const auto [transpose_a, transpose_b] = param_of<MatrixMul>(node);
  return spell_as(node, {"Gemm", {{"transA", transpose_a}, {"transB", transpose_b}}},
                  {node.input(0), node.input(1), bias})[0];
}

SymbolVar transposed(SymbolVar x) {
  std::vector<int64_t> order = axis_range(0, rank_of(x));
  std::swap(order.end()[-1], order.end()[-2]);
  return opr::Transpose::make(x, order);
}

SymbolVarArray matrix_mul(const OperatorNode& node) {
  const auto [transpose_a, transpose_b] = param_of<MatrixMul>(node);
  if (SymbolVarArray wider = on_wider_integers(node, node.output().dtype()); !wider.empty()) {
    return wider;
  }
  if ((transpose_a || transpose_b) && suits_gemm(node)) return {gemm(node, {})};
  const SymbolVar a = node.input(0);
  const SymbolVar b = node.input(1);
  return spell_as(node, {"MatMul"},
                  {transpose_a ? transposed(a) : a, transpose_b ? transposed(b) : b});
}

SymbolVarArray integer_matrix_mul(const OperatorNode& node) {
  // A vector is one row, so it has one zero point.
  if (has_rank(node.input(0), 1) && !has_rank(node.input(2), 0)) {
    return {opr::IntegerMatrixMul::make(node.input(0), node.input(1), as_scalar(node.input(2)),
                                        node.input(3))};
  }
  const SymbolVar of_rows = node.input(2);
  const SymbolVar zeros = node.input(3);
  return spell_as(node, {"MatMulInteger"},
                  {node.input(0), node.input(1),
                   of_rows.type().shape.nr_elements() == 1 ? as_scalar(of_rows) : of_rows,
                   zeros.type().shape.nr_elements() == 1 ? as_scalar(zeros) : zeros.flatten()});
}

// ONNX's inverse divides by the length.
SymbolVarArray fourier(const OperatorNode& node) {
  const SymbolVar x = node.input(0);
  if (x.dtype() == DType::Float16) return computed_in(node, x.dtype(), DType::Float32);
  const bool inverse = param_of<opr::Fourier>(node).inverse;
  const SymbolVar lines =
      reshape_to(x, {opr::reduce_prod(sizes_of(x, 0, -2), {0}, true), size_of_axis(x, -2), 2});
  SymbolVar y = spell({"DFT", {{"inverse", inverse}}}, {lines}, {lines.type()})[0];
  if (inverse) y = y * opr::Cast::make(size_of_axis(x, -2), x.dtype());
  return {opr::reshape_like(y, x)};
}

// `addend` at rank 1, if it is a list or a weight with one value for each place on `axis` of
// `product`. Otherwise null.
SymbolVar as_bias(SymbolVar addend, SymbolVar product, int axis) {
  const Shape& shape = addend.type().shape;
  const Shape& whole = product.type().shape;
  if (!shape.has_rank() || shape.rank() > whole.rank()) return {};
  const int own_axis = axis - (whole.rank() - shape.rank());
  if (own_axis < 0 || shape[own_axis] != whole[axis]) return {};
  for (int i = 0; i < shape.rank(); ++i) {
    if (i != own_axis && shape[i] != 1) return {};
  }
  const auto is_view = [](const OperatorNode& node) {
    return is_any<opr::Unsqueeze, opr::Reshape>(node);
  };
  while (!has_rank(addend, 1) && is_view(addend.owner())) addend = addend.owner().input(0);
  if (has_rank(addend, 1)) return addend;
  return stored_weight(addend) != nullptr ? addend.flatten() : SymbolVar();
}

SymbolVar with_addend(SymbolVar product, SymbolVar addend) {
  const OperatorNode& node = product.owner();
  if (node.same_type<MatrixMul>()) {
    const SymbolVar bias = suits_gemm(node) ? as_bias(addend, product, 1) : SymbolVar();
    return bias ? gemm(node, bias) : SymbolVar();
  }
  const auto* forward = node.try_cast_final<opr::Convolution>();
  const auto* backward = node.try_cast_final<opr::ConvolutionBackwardData>();
  if ((forward == nullptr && backward == nullptr) || !product.type().shape.has_rank()) return {};
  const dnn::Format format = (forward != nullptr ? forward->param() : backward->param()).format;
  const SymbolVar bias = as_bias(addend, product, dnn::channel_axis(format, rank_of(product)));
  return bias ? convolution_with_bias(node, bias) : SymbolVar();
}

}  // namespace

SymbolVar product_with_bias(const OperatorNode& node,
                            const std::function<bool(SymbolVar)>& is_shared) {
  const auto* sum = node.try_cast_final<opr::Elemwise>();
  if (sum == nullptr || sum->param().mode != opr::Elemwise::Mode::Add ||
      node.output().dtype() == DType::BFloat16) {
    return {};
  }
  for (size_t i = 0; i < 2; ++i) {
    if (is_shared(node.input(i))) continue;
    // The node that does both takes the product's name.
    const ComputingGraph::Origin origin(*node.owner_graph(), node.input(i).owner());
    if (const SymbolVar fused = with_addend(node.input(i), node.input(1 - i))) return fused;
  }
  return {};
}

void add_products(RuleTable& table) {
  table.add<MatrixMul>(matrix_mul);
  table.add<opr::IntegerMatrixMul>(integer_matrix_mul);
  table.add<opr::Fourier>(fourier);
  table.add<opr::Determinant>(
      [](const OperatorNode& node) { return spell_as(node, {"Det"}, node.inputs()); });
}

}  // namespace graft::serialization::exporting
