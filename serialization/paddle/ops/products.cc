// Matrix products.

#include "graft/opr/arithmetic.h"
#include "graft/opr/reduce.h"
#include "graft/serialization/importing/einsum.h"
#include "graft/serialization/importing/matmul.h"
#include "graft/serialization/importing/sizes.h"
#include "graft/serialization/paddle/ops/families.h"

namespace graft::serialization::paddle {
namespace {

SymbolVar scaled(SymbolVar x, double factor) { return factor == 1 ? x : x * factor; }

SymbolVar product(Node& node, std::string_view transposes_x, std::string_view transposes_y) {
  return scaled(
      matmul(node.input("X"), node.input("Y"), {node.flag(transposes_x), node.flag(transposes_y)}),
      node.real("alpha", 1));
}

SymbolVar flattening_product(Node& node) {
  const int64_t x_axis = node.integer("x_num_col_dims", 1);
  const int64_t y_axis = node.integer("y_num_col_dims", 1);
  const SymbolVar x = node.input("X");
  const SymbolVar y = node.input("Y");
  return reshape_to(matmul(as_matrix(x, x_axis), as_matrix(y, y_axis)),
                    {sizes_of(x, 0, x_axis), sizes_of(y, y_axis)});
}

SymbolVar contraction(Node& node) {
  for (const SymbolVar operand : node.inputs("Operands")) node.rank(operand);
  return einsum(node.text("equation"), node.inputs("Operands"));
}

}  // namespace

void add_products(ConverterTable& table) {
  table.add("addmm", [](Node& node) {
    return scaled(matmul(node.input("X"), node.input("Y")), node.real("Alpha", 1)) +
           scaled(node.input("Input"), node.real("Beta", 1));
  });
  table.add("bmm", [](Node& node) { return matmul(node.input("X"), node.input("Y")); });
  table.add("dot",
            [](Node& node) { return opr::reduce_sum(node.input("X") * node.input("Y"), {-1}); });
  table.add("einsum", contraction);
  table.add("matmul", [](Node& node) { return product(node, "transpose_X", "transpose_Y"); });
  table.add("matmul_v2", [](Node& node) { return product(node, "trans_x", "trans_y"); });
  table.add("mul", flattening_product);
}

}  // namespace graft::serialization::paddle
