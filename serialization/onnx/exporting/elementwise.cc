// Elementwise functions, casts and quantization.

#include <cmath>
#include <numbers>
#include "graft/opr/add.h"
#include "graft/opr/arithmetic.h"
#include "graft/opr/cast.h"
#include "graft/opr/dynamic_quantize.h"
#include "graft/opr/io.h"
#include "graft/opr/quantize.h"
#include "graft/opr/reshape.h"
#include "graft/serialization/importing/operands.h"
#include "graft/serialization/onnx/element_type.h"
#include "graft/serialization/onnx/exporting/rules.h"

namespace graft::serialization::exporting {
namespace {

using opr::Cast;
using opr::Elemwise;
using opr::where;
using Mode = Elemwise::Mode;

SymbolVar call(Mode mode, const SymbolVarArray& inputs) { return Elemwise::make(inputs, mode); }

// A function's own name in ONNX, with its attributes. The type is empty if it has none.
Spelling direct_spelling(const Elemwise::Param& param) {
  const Attribute alpha{"alpha", double{param.alpha}};
  switch (param.mode) {
    case Mode::Negate:
      return {"Neg"};
    case Mode::IsNan:
      return {"IsNaN"};
    case Mode::LessEqual:
      return {"LessOrEqual"};
    case Mode::Prelu:
      return {"PRelu"};
    case Mode::Fmod:
      return {"Mod", {{"fmod", true}}};
    case Mode::Gelu:
      return {"Gelu", {}, 20};
    case Mode::GeluTanh:
      return {"Gelu", {{"approximate", std::string("tanh")}}, 20};
    case Mode::LeakyRelu:
    case Mode::Elu:
      return {cat(param.mode), {alpha}};
    case Mode::HardSigmoid:
      return {"HardSigmoid", {alpha, {"beta", double{param.beta}}}};
    default:
      break;
  }
  constexpr Mode same_name[] = {
      Mode::Abs,  Mode::Sign,    Mode::Reciprocal, Mode::Sqrt,     Mode::Exp,   Mode::Log,
      Mode::Sin,  Mode::Cos,     Mode::Tan,        Mode::Asin,     Mode::Acos,  Mode::Atan,
      Mode::Sinh, Mode::Cosh,    Mode::Tanh,       Mode::Asinh,    Mode::Acosh, Mode::Atanh,
      Mode::Erf,  Mode::Floor,   Mode::Ceil,       Mode::Round,    Mode::Relu,  Mode::IsInf,
      Mode::Add,  Mode::Sigmoid, Mode::HardSwish,  Mode::Softplus, Mode::Sub,   Mode::Mul,
      Mode::Div,  Mode::Mod,     Mode::Pow,        Mode::Max,      Mode::Min,   Mode::Equal,
      Mode::Less, Mode::Where};
  return {std::ranges::count(same_name, param.mode) > 0 ? cat(param.mode) : ""};
}

// The quotient of x and the x that 1 + x really holds makes up for the rounding of that sum.
SymbolVar log1p(SymbolVar x) {
  const SymbolVar sum = x + 1;
  const SymbolVar held = sum - 1;
  const SymbolVar one = x.make_scalar(1);
  return where(opr::equal(held, 0), x, opr::log(sum) * where(opr::equal(held, x), one, x / held));
}

SymbolVar atan2(SymbolVar y, SymbolVar x) {
  const auto has_sign = [](SymbolVar v) { return call(Mode::Or, {v < 0, 1 / v < 0}); };
  const auto signed_as = [&](SymbolVar v, double size) {
    return where(has_sign(v), v.make_scalar(-size), v.make_scalar(size));
  };
  const SymbolVar diagonal = signed_as(y, 1) * signed_as(x, 1) * call(Mode::Sign, {opr::abs(y)});
  const SymbolVar angle =
      call(Mode::Atan, {where(opr::equal(opr::abs(y), opr::abs(x)), diagonal, y / x)});
  return where(has_sign(x), angle + signed_as(y, std::numbers::pi), angle);
}

SymbolVar floored_remainder(SymbolVar a, SymbolVar b) {
  const SymbolVar rest = call(Mode::Fmod, {a, b});
  return where(call(Mode::Sign, {rest}) * call(Mode::Sign, {b}) < 0, rest + b, rest);
}

// Null where ONNX has the function itself.
SymbolVar composed(const OperatorNode& node, const Elemwise::Param& param) {
  const SymbolVar a = node.input(0);
  const SymbolVar b = optional_input(node, 1);
  const bool is_real = is_floating(a.dtype());
  switch (param.mode) {
    case Mode::Expm1:
      return opr::tanh(a * 0.5) * (opr::exp(a) + 1);
    case Mode::Log1p:
      return log1p(a);
    case Mode::Atan2:
      return atan2(a, b);
    case Mode::Silu:
      return a * opr::sigmoid(a);
    case Mode::HardSwish:
      if (param.alpha == 1.0F / 6 && param.beta == 0.5F) return {};
      return a * Elemwise::make({a}, {Mode::HardSigmoid, param.alpha, param.beta});
    case Mode::Mod:
      return is_real ? floored_remainder(a, b) : SymbolVar();
    case Mode::Negate:
      return a.dtype() == DType::Uint64 ? 0 - a : SymbolVar();
    case Mode::Relu:
      return is_real ? SymbolVar() : opr::max(a, 0);
    case Mode::Prelu:
      if (is_real && node.output().type().shape == a.type().shape) return {};
      return where(a < 0, a * b, a);
    case Mode::NotEqual:
      return call(Mode::Not, {opr::equal(a, b)});
    case Mode::SwitchGt0:
      return where(a > 0, b, b.make_scalar(0));
    case Mode::MulAdd:
      return a * b + node.input(2);
    default:
      return {};
  }
}

SymbolVarArray clip(const OperatorNode& node, const Elemwise::Param& param) {
  const SymbolVar x = node.input(0);
  const auto limit = [&](float value) {
    return opr::ImmutableTensor::adopt(x.graph(), HostTensorND::full({}, value, x.dtype()));
  };
  if (is_integer(x.dtype())) return {opr::min(opr::max(x, limit(param.alpha)), limit(param.beta))};
  return spell_as(node, {"Clip"}, {x, limit(param.alpha), limit(param.beta)});
}

// ONNX shifts only unsigned integers, and says nothing of counts past their width.
SymbolVar shift(SymbolVar x, SymbolVar count, bool left) {
  const auto unsigned_shift = [&](SymbolVar value) {
    const DType dtype = size_of(x.dtype()) == 8 ? DType::Uint64 : DType::Uint32;
    const SymbolVar wide = Cast::make(value, dtype);
    const SymbolVar shifted =
        spell({"BitShift", {{"direction", std::string(left ? "LEFT" : "RIGHT")}}},
              {wide, Cast::make(count, dtype)},
              {{dtype, broadcast(x.type().shape, count.type().shape)}})[0];
    const SymbolVar steps = Cast::make(count, DType::Int64);
    const SymbolVar is_inside = call(Mode::And, {steps >= 0, steps < 8 * size_of(dtype)});
    return Cast::make(shifted, x.dtype()) * Cast::make(is_inside, x.dtype());
  };
  if (left || x.dtype() >= DType::Uint8) return unsigned_shift(x);
  const SymbolVar sign = 0 - Cast::make(x < 0, x.dtype());
  return call(Mode::Xor, {unsigned_shift(call(Mode::Xor, {x, sign})), sign});
}

SymbolVarArray elementwise(const OperatorNode& node) {
  const Elemwise::Param& param = param_of<Elemwise>(node);
  const Mode mode = param.mode;
  const SymbolVarArray& in = node.inputs();
  const DType dtype = in.back().dtype();
  if (mode == Mode::Not || mode == Mode::And || mode == Mode::Or || mode == Mode::Xor) {
    return spell_as(node, {cat(dtype == DType::Bool ? "" : "Bitwise", mode)}, in);
  }
  if (mode == Mode::ShiftLeft || mode == Mode::ShiftRight) {
    return {shift(in[0], in[1], mode == Mode::ShiftLeft)};
  }
  if (mode == Mode::Clip) return clip(node, param);
  if (mode == Mode::Where && dtype == DType::Bool) {
    return {call(Mode::Or, {call(Mode::And, {in[0], in[1]}),
                            call(Mode::And, {call(Mode::Not, {in[0]}), in[2]})})};
  }
  if (SymbolVarArray wider = on_wider_integers(node, dtype); !wider.empty()) return wider;
  if (dtype == DType::Uint64 && (mode == Mode::Pow || mode == Mode::Where)) {
    return computed_in(node, dtype, DType::Int64);
  }
  const SymbolVar composition = composed(node, param);
  // A composition would round at every step.
  if (dtype == DType::Float16 && (composition || mode == Mode::IsInf)) {
    return computed_in(node, dtype, DType::Float32);
  }
  if (composition) return {composition};
  Spelling spelling = direct_spelling(param);
  if (spelling.type.empty()) refuse("ONNX has no such function");
  return spell_as(node, std::move(spelling), in);
}

SymbolVarArray add(const OperatorNode& node) {
  const SymbolVar sum = node.input(0) + node.input(1);
  const float m = param_of<opr::Add>(node).m;
  if (m == 0) return {sum};
  return {sum + opr::ImmutableTensor::adopt(sum.graph(), HostTensorND::full({}, m, sum.dtype()))};
}

// Quantize and Dequantize, from a float32 `x` or to one.
SymbolVar scaling(const OperatorNode& node, std::string type, SymbolVar x, DType result) {
  const auto& param = node.same_type<opr::Quantize>() ? param_of<opr::Quantize>(node)
                                                      : param_of<opr::Dequantize>(node);
  SymbolVar scale = widened(node.input(1));
  SymbolVar zero = node.input(2);
  Spelling spelling{std::move(type), {}, size_of(zero.dtype()) == 2 ? 21 : 0};
  if (scale.type().shape.nr_elements() == 1) {
    scale = as_scalar(scale);
    zero = as_scalar(zero);
  } else {
    spelling.attributes.push_back({"axis", param.axis});
    if (param.block_size > 0) {
      spelling.attributes.push_back({"block_size", param.block_size});
      spelling.since = 21;
    }
  }
  return spell(std::move(spelling), {x, scale, zero}, {{result, x.type().shape}})[0];
}

// Bytes with a scale for each row, as `DynamicQuantize` gives them.
bool has_row_scales(const OperatorNode& node) {
  const auto& param = param_of<opr::Dequantize>(node);
  const OperatorNode& source = node.input(0).owner();
  return param.block_size > 0 && source.same_type<opr::DynamicQuantize>() &&
         node.inputs() == source.outputs();
}

SymbolVarArray dequantize(const OperatorNode& node) {
  const SymbolVar x = node.input(0);
  // ONNX Runtime would fuse these blocks into a product that then refuses them.
  if (has_row_scales(node)) {
    const SymbolVar zero = Cast::make(node.input(2), DType::Float32);
    return {(Cast::make(x, DType::Float32) - zero) * node.input(1)};
  }
  // ONNX's 32-bit integers are signed, and have no zero point.
  if (size_of(x.dtype()) == 4) {
    const std::optional<HostTensorND> zero = known_value(node.input(2));
    const auto is_zero = [](int64_t value) { return value == 0; };
    if (x.dtype() != DType::Int32 || !zero ||
        !std::ranges::all_of(zero->to_vector<int64_t>(), is_zero)) {
      return {};
    }
  }
  return {Cast::make(scaling(node, "DequantizeLinear", x, DType::Float32), node.output().dtype())};
}

}  // namespace

void add_elementwise(RuleTable& table) {
  table.add<Elemwise>(elementwise);
  table.add<opr::Add>(add);
  table.add<Cast>([](const OperatorNode& node) {
    return spell_as(node, {"Cast", {{"to", onnx::code_of(node.output().dtype())}}}, node.inputs());
  });
  table.add<opr::BitCast>([](const OperatorNode& node) -> SymbolVarArray {
    const DType dtype = node.output().dtype();
    if (is_integer(dtype) && !is_floating(node.input(0).dtype())) {
      return {Cast::make(node.input(0), dtype)};
    }
    return spell_as(node, {"BitCast", {{"to", onnx::code_of(dtype)}}, 26}, node.inputs());
  });
  table.add<opr::Quantize>([](const OperatorNode& node) -> SymbolVarArray {
    if (param_of<opr::Quantize>(node).rounding != dnn::Rounding::Even) {
      refuse("its rounding is upward, and ONNX rounds ties only to the even neighbour");
    }
    return {scaling(node, "QuantizeLinear", widened(node.input(0)), node.output().dtype())};
  });
  table.add<opr::Dequantize>(dequantize);
  table.add<opr::DynamicQuantize>([](const OperatorNode& node) -> SymbolVarArray {
    if (param_of<opr::DynamicQuantize>(node).per_row) return {};
    return spell_as(node, {"DynamicQuantizeLinear"}, node.inputs());
  });
}

}  // namespace graft::serialization::exporting
