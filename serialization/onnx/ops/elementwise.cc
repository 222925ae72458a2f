// Arithmetic, comparisons, logic and casts.
#include <cmath>

#include "graft/opr/arithmetic.h"
#include "graft/opr/broadcast.h"
#include "graft/opr/cast.h"
#include "graft/serialization/onnx/ops/families.h"
#include "graft/serialization/onnx/ops/operands.h"
#include "graft/serialization/onnx/ops/sizes.h"

namespace graft::serialization::onnx {
namespace {

using opr::Cast;
using opr::Elemwise;
using Mode = Elemwise::Mode;
using Row = std::pair<std::string_view, Mode>;

constexpr Row unary[] = {
    {"Abs", Mode::Abs},
    {"Acos", Mode::Acos},
    {"Acosh", Mode::Acosh},
    {"Asin", Mode::Asin},
    {"Asinh", Mode::Asinh},
    {"Atan", Mode::Atan},
    {"Atanh", Mode::Atanh},
    {"BitwiseNot", Mode::Not},
    {"Ceil", Mode::Ceil},
    {"Cos", Mode::Cos},
    {"Cosh", Mode::Cosh},
    {"Erf", Mode::Erf},
    {"Exp", Mode::Exp},
    {"Floor", Mode::Floor},
    {"IsNaN", Mode::IsNan},
    {"Log", Mode::Log},
    {"Neg", Mode::Negate},
    {"Not", Mode::Not},
    {"Reciprocal", Mode::Reciprocal},
    {"Relu", Mode::Relu},
    {"Round", Mode::Round},
    {"Sigmoid", Mode::Sigmoid},
    {"Sign", Mode::Sign},
    {"Sin", Mode::Sin},
    {"Sinh", Mode::Sinh},
    {"Softplus", Mode::Softplus},
    {"Sqrt", Mode::Sqrt},
    {"Tan", Mode::Tan},
    {"Tanh", Mode::Tanh},
};

constexpr Row binary[] = {
    {"Add", Mode::Add},      {"And", Mode::And},        {"BitwiseAnd", Mode::And},
    {"BitwiseOr", Mode::Or}, {"BitwiseXor", Mode::Xor}, {"Div", Mode::Div},
    {"Equal", Mode::Equal},  {"Less", Mode::Less},      {"LessOrEqual", Mode::LessEqual},
    {"Mul", Mode::Mul},      {"Or", Mode::Or},          {"Sub", Mode::Sub},
    {"Xor", Mode::Xor},
};

constexpr Row swapped[] = {{"Greater", Mode::Less}, {"GreaterOrEqual", Mode::LessEqual}};
constexpr Row variadic[] = {{"Max", Mode::Max}, {"Min", Mode::Min}, {"Sum", Mode::Add}};

// Before opset 7, `axis` said where the second operand's axes lie among the first's.
SymbolVar second_operand(OnnxNode& node) {
  const SymbolVar b = node.input(1);
  if (node.opset() >= 7) return b;
  if (!node.flag("broadcast") || !node.has("axis")) {
    node.ignore("axis");
    return b;
  }
  const int64_t axis = node.integer("axis");
  const int rank = required_rank(node, node.input(0));
  if (b.type().shape.nr_elements() == 1) return b;
  const int after = rank - normalize_axis(axis, rank) - required_rank(node, b);
  GRAFT_CHECK(after >= 0, "expected a second input that fits ", node.input(0).type().shape,
              " from axis ", axis, ", got ", b.type().shape);
  return with_trailing_axes(b, after);
}

SymbolVar fold(OnnxNode& node, Mode mode) {
  SymbolVar result;
  for (const SymbolVar x : node.inputs()) result = result ? Elemwise::make({result, x}, mode) : x;
  return result;
}

SymbolVar mean(OnnxNode& node) {
  SymbolVar sum;
  for (const SymbolVar x : node.inputs()) sum = sum ? sum + widened(x) : widened(x);
  return opr::Cast::make(sum / node.inputs().size(), node.input(0).dtype());
}

// The exponent may have any type, and the result has the base's.
SymbolVar power(OnnxNode& node) {
  const SymbolVar base = node.input(0);
  const SymbolVar exponent = second_operand(node);
  if (base.dtype() == exponent.dtype()) return opr::pow(base, exponent);
  DType dtype = widened(base).dtype();
  if (is_integer(dtype)) dtype = is_floating(exponent.dtype()) ? DType::Float64 : DType::Int64;
  return Cast::make(opr::pow(Cast::make(base, dtype), Cast::make(exponent, dtype)), base.dtype());
}

SymbolVar is_infinite(OnnxNode& node) {
  const bool negative = node.flag("detect_negative", true);
  const bool positive = node.flag("detect_positive", true);
  const SymbolVar x = node.input(0);
  if (negative != positive) return opr::equal(x, positive ? INFINITY : -INFINITY);
  const SymbolVar either = Elemwise::make({x}, Mode::IsInf);
  return positive ? either : opr::zeros_like(either);
}

// These two concern only the 8-bit floats, which are refused by their type.
SymbolVar cast(OnnxNode& node, DType dtype) {
  node.ignore("saturate");
  node.ignore("round_mode");
  return Cast::make(node.input(0), dtype);
}

}  // namespace

void add_elementwise(ConverterTable& table) {
  table.add("BitCast", [](OnnxNode& node) {
    const DType dtype = node.dtype("to");
    return opr::Cast::make(
        opr::BitCast::make(node.input(0), dtype == DType::Bool ? DType::Uint8 : dtype), dtype);
  });
  for (const auto& [name, mode] : unary) {
    table.add(name, [mode](OnnxNode& node) { return Elemwise::make({node.input(0)}, mode); });
  }
  for (const auto& [name, mode] : binary) {
    table.add(name, [mode](OnnxNode& node) {
      return Elemwise::make({node.input(0), second_operand(node)}, mode);
    });
  }
  for (const auto& [name, mode] : swapped) {
    table.add(name, [mode](OnnxNode& node) {
      return Elemwise::make({second_operand(node), node.input(0)}, mode);
    });
  }
  for (const auto& [name, mode] : variadic) {
    table.add(name, [mode](OnnxNode& node) { return fold(node, mode); });
  }
  table.add("Mean", mean);
  table.add("Pow", power);
  table.add("IsInf", is_infinite);
  table.add("Mod", [](OnnxNode& node) {
    const Mode mode = node.flag("fmod") ? Mode::Fmod : Mode::Mod;
    return Elemwise::make({node.input(0), node.input(1)}, mode);
  });
  table.add("BitShift", [](OnnxNode& node) {
    const bool left = node.text("direction") == "LEFT";
    if (!left && node.text("direction") != "RIGHT") node.refuse("direction");
    return Elemwise::make({node.input(0), node.input(1)},
                          left ? Mode::ShiftLeft : Mode::ShiftRight);
  });
  table.add("Where", [](OnnxNode& node) {
    return Elemwise::make({node.input(0), node.input(1), node.input(2)}, Mode::Where);
  });
  table.add("Cast", [](OnnxNode& node) { return cast(node, node.dtype("to")); });
  table.add("CastLike", [](OnnxNode& node) { return cast(node, node.input(1).dtype()); });
}

}  // namespace graft::serialization::onnx
