#include "graft/gopt/requantized.h"

#include <cmath>

#include "graft/dnn/activate.h"
#include "graft/gopt/constants.h"
#include "graft/graph/node_queries.h"
#include "graft/opr/arithmetic.h"
#include "graft/opr/io.h"
#include "graft/opr/pattern.h"
#include "graft/opr/quantize.h"
#include "graft/opr/reshape.h"

namespace graft::gopt {
namespace {

using dnn::Activation;

bool is_single_constant(SymbolVar var) {
  return var.constant() != nullptr && var.constant()->size() == 1;
}

SymbolVar without_reshapes(SymbolVar var) {
  while (is_any<opr::Reshape, opr::Unsqueeze>(var.owner())) {
    var = var.owner().input(0);
  }
  return var;
}

}  // namespace

std::optional<Grid> Grid::of(const OperatorNode& node) {
  const auto* quantize = node.try_cast_final<opr::Quantize>();
  if (quantize != nullptr ? quantize->param().rounding != dnn::Rounding::Even
                          : !node.same_type<opr::Dequantize>()) {
    return std::nullopt;
  }
  const SymbolVar scale = node.input(1);
  const SymbolVar zero = node.input(2);
  if (!is_single_constant(scale) || !is_single_constant(zero) || !dnn::is_8_bit(zero.dtype()) ||
      scale.dtype() != DType::Float32 || (quantize && node.input(0).dtype() != DType::Float32)) {
    return std::nullopt;
  }
  // Within these, products and quotients of scales neither overflow nor vanish.
  const float value = *scale.constant()->ptr<float>();
  if (!std::isfinite(value) || value < 1e-12F || value > 1e12F) return std::nullopt;
  return Grid{value, zero.constant()->to_vector<int64_t>()[0], zero.dtype()};
}

std::optional<Grid> Grid::under(SymbolVar var) {
  return is_floating(var.dtype()) ? of(var.owner()) : std::nullopt;
}

double largest_sum(SymbolVar weights, int64_t channels) {
  const auto count = static_cast<double>(weights.type().shape.nr_elements().value());
  return 255.0 * 255.0 * count / static_cast<double>(channels);
}

Pattern Requantized::pattern() {
  return is_op<opr::QuantizedConvolution>() | is_op<opr::QuantizedMatrixMul>() |
         is_op<opr::QuantizedElemwise>() | is_op<opr::QuantizedPooling>();
}

Requantized::Requantized(SymbolVar result) : original_(result), operands_{result.owner().input(0)} {
  const OperatorNode& node = result.owner();
  dnn::IntegerEpilogue epilogue;
  if (const std::optional<Grid> grid = Grid::under(result)) {
    tail_ = {grid->zero, grid->scale};
  } else if (const auto* elemwise = node.try_cast_final<opr::QuantizedElemwise>()) {
    tail_ = elemwise->param();
  } else if (const auto* pooling = node.try_cast_final<opr::QuantizedPooling>()) {
    pooling_ = pooling->param().pooling;
    tail_ = pooling->param().then;
  } else {
    operands_.assign(node.inputs().begin(), node.inputs().begin() + 4);
    if (const auto* bare = node.try_cast_final<opr::IntegerConvolution>()) {
      convolution_ = bare->param();
    } else if (const auto* conv = node.try_cast_final<opr::QuantizedConvolution>()) {
      convolution_ = conv->param().conv;
      epilogue = conv->param().epilogue;
    } else if (const auto* matrices = node.try_cast_final<opr::QuantizedMatrixMul>()) {
      epilogue = matrices->param();
    }
    tail_.output = epilogue.output;
    scales_ = result.dtype() == DType::Int32 ? channel_values(opr::scalar(result.graph(), 1))
                                             : node.input(dnn::IntegerEpilogue::scales_input());
  }
  if (epilogue.has_offsets) offsets_ = node.input(dnn::IntegerEpilogue::offsets_input());
  if (epilogue.has_bias) bias_ = node.input(epilogue.bias_input());
  if (epilogue.has_row_scales) row_scales_ = node.input(epilogue.row_scales_input());
  if (tail_.output.has_residual) residual_ = node.inputs().back();
}

SymbolVar Requantized::build() const {
  const ComputingGraph::Origin origin(original_.graph(), original_.owner());
  SymbolVarArray inputs = operands_;
  for (const SymbolVar input : {scales_, offsets_, bias_, row_scales_, residual_}) {
    if (input) inputs.push_back(input);
  }
  if (pooling_) return opr::QuantizedPooling::make(inputs[0], {*pooling_, tail_});
  if (!is_product()) return opr::QuantizedElemwise::make(inputs, tail_);
  const dnn::IntegerEpilogue epilogue{static_cast<bool>(offsets_), static_cast<bool>(bias_),
                                      static_cast<bool>(row_scales_), tail_.output};
  return convolution_ ? opr::QuantizedConvolution::make(inputs, {*convolution_, epilogue})
                      : opr::QuantizedMatrixMul::make(inputs, epilogue);
}

bool Requantized::is_plain() const {
  return !tail_.output.rounds && !residual_ && tail_.output.activation == Activation::Identity;
}

// The weights' shape is known, and so is the rank of a convolution's result.
bool Requantized::is_per_channel(SymbolVar operand) const {
  const Shape& shape = operand.type().shape;
  const Shape& result = original_.type().shape;
  if (!is_product() || !shape.is_known() ||
      shape.rank() > (result.has_rank() ? result.rank() : 1)) {
    return false;
  }
  const Dim count = shape.nr_elements();
  const bool is_nchw = convolution_ && convolution_->format == dnn::Format::NCHW;
  const int axis = shape.rank() - (is_nchw ? result.rank() - 1 : 1);
  return count == 1 || (axis >= 0 && shape[axis] == count && count == scales_.type().shape[0]);
}

SymbolVar Requantized::channel_values(SymbolVar operand) const {
  const TensorShape weights = operands_[1].type().shape.known();
  const bool is_oihw = convolution_ && convolution_->filter_format == dnn::FilterFormat::OIHW;
  const TensorShape all{weights[is_oihw ? 0 : weights.ndim - 1]};
  const SymbolVar source = without_reshapes(operand);
  if (source.type().shape == Shape(all)) return source;
  return operand.type().shape.nr_elements() == all[0]
             ? reshaped(operand, all)
             : folded(reshaped(operand, TensorShape{}).broadcast(all));
}

void Requantized::scale_channels(SymbolVar values) {
  scales_ = folded(scales_ * channel_values(values));
}

bool Requantized::scale_rows(SymbolVar values) {
  if (row_scales_) return false;
  row_scales_ = values;
  return true;
}

bool Requantized::multiply(SymbolVar factor) {
  if (!is_product() || !is_plain() || bias_) return false;
  const bool fits = is_per_channel(factor);
  if (fits && factor.constant() == nullptr && factor.type().shape.nr_elements() == 1 &&
      scale_rows(factor)) {
    return true;
  }
  // A dynamic scale times the weights' constant ones.
  if (const OperatorNode& node = factor.owner(); match(is_op(opr::Elemwise::Mode::Mul), factor)) {
    const SymbolVar a = node.input(0);
    const SymbolVar b = node.input(1);
    if (fits && (a.constant() != nullptr) != (b.constant() != nullptr) && !row_scales_) {
      const SymbolVar varying = a.constant() != nullptr ? b : a;
      if (varying.type().shape.nr_elements() == 1) return multiply(a) && multiply(b);
    }
  }
  if (fits) scale_channels(factor);
  return fits;
}

bool Requantized::offset(SymbolVar addend) {
  if (!is_per_channel(addend)) return false;
  offsets_ = channel_values(addend);
  return true;
}

// A constant bias of int32 in the sums' own scale joins them exactly, unless they might then wrap.
// Any other is dequantized now.
SymbolVar Requantized::take_quantized_bias(SymbolVar values) {
  const OperatorNode& node = values.owner();
  if (!node.same_type<opr::Dequantize>() ||
      node.cast_final_safe<opr::Dequantize>().param().block_size != 0 ||
      std::ranges::any_of(node.inputs(), [](SymbolVar var) { return var.constant() == nullptr; })) {
    return values;
  }
  const auto numbers = [](SymbolVar var) { return var.constant()->to_vector<double>(); };
  const std::vector<double> steps = numbers(node.input(0));
  const std::vector<double> scales = numbers(node.input(1));
  const std::vector<double> zeros = numbers(node.input(2));
  bool joins = node.input(0).dtype() == DType::Int32 && !offsets_ && !row_scales_ &&
               scales_.constant() != nullptr;
  const std::vector<double> own = joins ? numbers(scales_) : std::vector<double>();
  const double room = INT32_MAX - largest_sum(operands_[1], std::ssize(steps));
  std::vector<float> reals(steps.size());
  for (size_t i = 0; i < steps.size(); ++i) {
    const double scale = scales[i % scales.size()];
    const double zero = zeros[i % zeros.size()];
    reals[i] = static_cast<float>(steps[i] - zero) * static_cast<float>(scale);
    joins = joins && std::abs(scale - own[i]) <= 2e-7 * own[i] && zero == 0 &&
            std::abs(steps[i]) <= room;
  }
  if (!joins)
    return opr::ImmutableTensor::adopt(values.graph(), HostTensorND::of({reals.size()}, reals));
  offsets_ = node.input(0);
  return {};
}

void Requantized::add_bias(SymbolVar values) {
  if (const SymbolVar rest = take_quantized_bias(values))
    bias_ = bias_ ? folded(bias_ + rest) : rest;
}

bool Requantized::add(SymbolVar addend) {
  dnn::Requantization& output = tail_.output;
  if (is_plain() && is_per_channel(addend)) {
    add_bias(channel_values(addend));
    return true;
  }
  if (pooling_ || residual_ || output.activation != Activation::Identity ||
      addend.type().shape != original_.type().shape) {
    return false;
  }
  output.has_residual = true;
  residual_ = addend;
  if (const std::optional<Grid> grid = Grid::under(addend)) {
    residual_ = addend.owner().input(0);
    output.residual_zero = grid->zero;
    output.residual_scale = grid->scale;
  }
  return true;
}

bool Requantized::activate(Activation activation, float alpha, float beta) {
  dnn::Requantization& output = tail_.output;
  output.alpha = alpha;
  output.beta = beta;
  return std::exchange(output.activation, activation) == Activation::Identity;
}

void Requantized::quantize(const Grid& grid) {
  dnn::Requantization& output = tail_.output;
  output.dtype = grid.dtype;
  output.zero = grid.zero;
  const bool is_clip = output.activation == Activation::Clip;
  if (!is_clip && output.activation != Activation::Identity &&
      output.activation != Activation::Relu) {
    output.factor = 1 / grid.scale;
    return;
  }
  // The division passes through these activations, and so costs nothing.
  output.factor = 1;
  if (is_clip) {
    output.alpha /= grid.scale;
    output.beta /= grid.scale;
  }
  if (residual_) output.residual_scale /= grid.scale;
  if (output.rounds) {
    output.step /= grid.scale;
  } else if (is_product()) {
    scales_ = folded(scales_ / grid.scale);
    if (bias_) bias_ = folded(bias_ / grid.scale);
  } else {
    tail_.x_scale /= grid.scale;
  }
}

bool Requantized::dequantize(const Grid& grid) {
  const dnn::Requantization was = tail_.output;
  const bool is_limit = was.activation == Activation::Identity ||
                        was.activation == Activation::Relu ||
                        (was.activation == Activation::Clip && was.alpha <= was.beta);
  if (was.rounds || residual_ || was.factor != 1 || was.zero != grid.zero || !is_limit)
    return false;
  const double lowest = dnn::lowest_of_8_bit(grid.dtype) - static_cast<double>(grid.zero);
  const auto limit = [&](double end) {
    const double value = dnn::activate(was.activation, end, was.alpha, was.beta);
    return static_cast<float>(std::clamp(std::nearbyint(value), lowest, lowest + 255));
  };
  tail_.output = {
      .rounds = true, .low = limit(-INFINITY), .high = limit(INFINITY), .step = grid.scale};
  return true;
}

}  // namespace graft::gopt
