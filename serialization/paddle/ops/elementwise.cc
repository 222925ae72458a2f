// Arithmetic, comparisons, logic and casts.
#include <cmath>
#include <numbers>

#include "graft/opr/arithmetic.h"
#include "graft/opr/cast.h"
#include "graft/serialization/importing/sizes.h"
#include "graft/serialization/paddle/ops/families.h"

namespace graft::serialization::paddle {
namespace {

using opr::Cast;
using opr::Elemwise;
using Mode = Elemwise::Mode;
using ModeRow = std::pair<std::string_view, Mode>;

constexpr ModeRow unary[] = {{"abs", Mode::Abs},        {"acos", Mode::Acos},
                             {"acosh", Mode::Acosh},    {"asin", Mode::Asin},
                             {"asinh", Mode::Asinh},    {"atan", Mode::Atan},
                             {"atanh", Mode::Atanh},    {"bitwise_not", Mode::Not},
                             {"ceil", Mode::Ceil},      {"cos", Mode::Cos},
                             {"cosh", Mode::Cosh},      {"erf", Mode::Erf},
                             {"exp", Mode::Exp},        {"expm1", Mode::Expm1},
                             {"floor", Mode::Floor},    {"isinf_v2", Mode::IsInf},
                             {"isnan_v2", Mode::IsNan}, {"log", Mode::Log},
                             {"log1p", Mode::Log1p},    {"reciprocal", Mode::Reciprocal},
                             {"relu", Mode::Relu},      {"sigmoid", Mode::Sigmoid},
                             {"sign", Mode::Sign},      {"silu", Mode::Silu},
                             {"sin", Mode::Sin},        {"sinh", Mode::Sinh},
                             {"sqrt", Mode::Sqrt},      {"swish", Mode::Silu},
                             {"tan", Mode::Tan},        {"tanh", Mode::Tanh}};

constexpr ModeRow binary[] = {
    {"bitwise_and", Mode::And},      {"bitwise_or", Mode::Or},       {"bitwise_xor", Mode::Xor},
    {"elementwise_add", Mode::Add},  {"elementwise_div", Mode::Div}, {"elementwise_max", Mode::Max},
    {"elementwise_min", Mode::Min},  {"elementwise_mod", Mode::Mod}, {"elementwise_mul", Mode::Mul},
    {"elementwise_pow", Mode::Pow},  {"elementwise_sub", Mode::Sub}, {"equal", Mode::Equal},
    {"less_equal", Mode::LessEqual}, {"less_than", Mode::Less},      {"not_equal", Mode::NotEqual}};

constexpr ModeRow swapped[] = {{"greater_equal", Mode::LessEqual}, {"greater_than", Mode::Less}};
constexpr ModeRow logical[] = {
    {"logical_and", Mode::And}, {"logical_or", Mode::Or}, {"logical_xor", Mode::Xor}};

DType promoted(DType a, DType b) {
  if (is_floating(a) != is_floating(b)) return is_floating(a) ? a : b;
  if (a != b && is_half(a) && is_half(b)) return DType::Float32;
  return a != DType::Bool && size_of(a) >= size_of(b) ? a : b;
}

// X and Y in one type. Unless `axis` is -1, the one of lower rank starts at that axis of the other.
SymbolVarArray operands(Node& node) {
  SymbolVarArray both = {node.input("X"), node.input("Y")};
  const DType dtype = promoted(both[0].dtype(), both[1].dtype());
  for (SymbolVar& operand : both) operand = Cast::make(operand, dtype);
  const int64_t axis = node.integer("axis", -1);
  if (axis == -1) return both;
  const int surplus = node.rank(both[0]) - node.rank(both[1]);
  SymbolVar& lower = both[surplus < 0 ? 0 : 1];
  if (surplus == 0 || lower.type().shape.nr_elements() == 1) return both;
  GRAFT_CHECK(axis >= 0 && axis <= std::abs(surplus), "expected an axis from -1 to ",
              std::abs(surplus), " for ", both[0].type().shape, " and ", both[1].type().shape,
              ", got ", axis);
  lower = with_trailing_axes(lower, std::abs(surplus) - axis);
  return both;
}

SymbolVar floor_divide(Node& node) {
  const SymbolVarArray both = operands(node);
  const SymbolVar quotient = (both[0] - Elemwise::make(both, Mode::Mod)) / both[1];
  return is_floating(quotient.dtype()) ? Elemwise::make({quotient}, Mode::Round) : quotient;
}

SymbolVar scale(Node& node) {
  const SymbolVar x = node.input();
  const auto times = [&](SymbolVar y) {
    return node.is_constant("scale") && node.real("scale", 1) == 1
               ? y
               : y * node.number("scale", x.dtype());
  };
  const auto plus = [&](SymbolVar y) {
    return node.real("bias", 0) == 0 ? y : y + node.number("bias", x.dtype());
  };
  return node.flag("bias_after_scale", true) ? plus(times(x)) : times(plus(x));
}

SymbolVar add_all(Node& node) {
  SymbolVar total;
  for (const SymbolVar x : node.inputs()) total = total ? total + x : x;
  return total;
}

SymbolVar truncate(Node& node) {
  const SymbolVar x = node.input();
  if (!is_floating(x.dtype())) return x;
  return opr::where(x < 0, Elemwise::make({x}, Mode::Ceil), Elemwise::make({x}, Mode::Floor));
}

// Paddle 3, which added `decimals`, takes ties to the even neighbour, and Paddle 2 away from zero.
SymbolVar round(Node& node) {
  const SymbolVar x = node.input();
  if (node.integer("decimals", 0) != 0) node.refuse("decimals");
  if (!is_floating(x.dtype())) return x;
  if (node.has("decimals")) return Elemwise::make({x}, Mode::Round);
  const SymbolVar whole = truncate(node);
  return opr::where(opr::abs(x - whole) < 0.5, whole, whole + Elemwise::make({x}, Mode::Sign));
}

SymbolVar truth(Node& node, std::string_view slot) {
  return Cast::make(node.input(slot), DType::Bool);
}

}  // namespace

void add_elementwise(ConverterTable& table) {
  for (const auto& [name, mode] : unary) {
    table.add(name, [mode](Node& node) { return Elemwise::make({node.input()}, mode); });
  }
  for (const auto& [name, mode] : binary) {
    table.add(name, [mode](Node& node) { return Elemwise::make(operands(node), mode); });
  }
  for (const auto& [name, mode] : swapped) {
    table.add(name, [mode](Node& node) {
      const SymbolVarArray both = operands(node);
      return Elemwise::make({both[1], both[0]}, mode);
    });
  }
  for (const auto& [name, mode] : logical) {
    table.add(name, [mode](Node& node) {
      return Elemwise::make({truth(node, "X"), truth(node, "Y")}, mode);
    });
  }
  table.add("assign", [](Node& node) { return node.input(); });
  table.add("atan2", [](Node& node) {
    return Elemwise::make({node.input("X1"), node.input("X2")}, Mode::Atan2);
  });
  table.add("cast", [](Node& node) {
    return Cast::make(node.input(), node.dtype("out_dtype", node.input().dtype()));
  });
  table.add("elementwise_floordiv", floor_divide);
  table.add("isfinite_v2", [](Node& node) { return opr::abs(node.input()) < INFINITY; });
  table.add("log10", [](Node& node) { return opr::log(node.input()) / std::numbers::ln10; });
  table.add("log2", [](Node& node) { return opr::log(node.input()) / std::numbers::ln2; });
  table.add("logical_not",
            [](Node& node) { return Elemwise::make({truth(node, "X")}, Mode::Not); });
  table.add("pow", [](Node& node) {
    return opr::pow(node.input(), node.number("factor", node.input().dtype(), 1));
  });
  table.add("round", round);
  table.add("rsqrt", [](Node& node) { return 1 / opr::sqrt(node.input()); });
  table.add("scale", scale);
  table.add("square", [](Node& node) { return node.input() * node.input(); });
  table.add("sum", add_all);
  table.add("trunc", truncate);
  table.add("where", [](Node& node) {
    return opr::where(node.input("Condition"), node.input("X"), node.input("Y"));
  });
}

}  // namespace graft::serialization::paddle
