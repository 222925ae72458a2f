#pragma once

#include <optional>

#include "graft/dnn/activation.h"
#include "graft/dnn/kernel.h"

namespace graft::dnn {

/// One function applied to each element. The inputs broadcast to the output by NumPy's rules and
/// may have strides. They have one type, except that Where's first is bool. Integers wrap. The
/// output may overwrite an input of its own shape.
struct Elemwise {
  static constexpr std::string_view name = "Elemwise";

  enum class Mode : uint8_t {
    Abs,
    Negate,
    Sign,
    Reciprocal,
    Sqrt,
    Exp,
    Expm1,
    Log,
    Log1p,
    Sin,
    Cos,
    Tan,
    Asin,
    Acos,
    Atan,
    Sinh,
    Cosh,
    Tanh,
    Asinh,
    Acosh,
    Atanh,
    Erf,
    Floor,
    Ceil,
    /// Ties go to the even neighbour.
    Round,
    // From here to Gelu, as `Activation` defines them.
    Relu,
    Clip,
    LeakyRelu,
    Sigmoid,
    HardSigmoid,
    HardSwish,
    Silu,
    Gelu,
    /// x * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x^3))) / 2.
    GeluTanh,
    /// log(1 + e^x), without overflow.
    Softplus,
    /// x, or alpha * (e^x - 1) where x is negative.
    Elu,
    IsNan,
    IsInf,
    /// Logical on bool and bitwise on integers, like And, Or and Xor.
    Not,

    Add,
    Sub,
    Mul,
    /// Integers truncate. An integer divisor of zero is an error, in Mod and Fmod too.
    Div,
    /// The remainder with the sign of the divisor.
    Mod,
    /// The remainder with the sign of the dividend.
    Fmod,
    /// An integer to a negative power truncates; for zero that is an error.
    Pow,
    /// NaN if either is, like Min.
    Max,
    Min,
    /// a, or a * b where a is negative.
    Prelu,
    Atan2,
    Equal,
    NotEqual,
    Less,
    LessEqual,
    And,
    Or,
    Xor,
    /// A count that is negative, or the type's width or more, shifts every bit out.
    ShiftLeft,
    /// Keeps the sign of a signed type.
    ShiftRight,
    /// a > 0 ? b : 0, which is Relu's gradient.
    SwitchGt0,

    /// a ? b : c.
    Where,
    /// a * b + c, rounded once or twice.
    MulAdd,
  };
  /// Internal.
  static constexpr size_t nr_modes = static_cast<size_t>(Mode::MulAdd) + 1;

  struct Param {
    Mode mode = Mode::Add;
    float alpha = 0;
    float beta = 0;

    void fields(auto&& field) {
      field("mode", mode);
      field("alpha", alpha);
      field("beta", beta);
    }
  };

  static std::span<const Algorithm<Param>> algorithms();
};

const std::array<std::string_view, Elemwise::nr_modes>& enum_names(Elemwise::Mode /*unused*/);

}  // namespace graft::dnn
