#include "graft/dnn/integer_product.h"

#include <limits>

#include "graft/dnn/text.h"

namespace graft::dnn {
namespace {

int64_t stride_of(const TensorLayout& values) { return values.total_nr_elems() == 1 ? 0 : 1; }

}  // namespace

IntegerProduct::IntegerProduct(const ConvGeometry& geometry, const IntegerEpilogue& epilogue,
                               const Problem& problem)
    : geometry_(geometry),
      epilogue_(epilogue),
      threads_(threads_for(problem.threads, static_cast<int64_t>(geometry.flops() / 16))),
      x_dtype_(problem.inputs[0].dtype),
      weight_sign_(problem.inputs[1].dtype == DType::Uint8 ? 128 : 0),
      x_zero_stride_(stride_of(problem.inputs[2])),
      weight_zero_stride_(stride_of(problem.inputs[3])),
      row_scales_stride_(
          epilogue.has_row_scales ? stride_of(problem.inputs[epilogue.row_scales_input()]) : 0),
      requantizer_(epilogue.output, problem.inputs.back().dtype),
      requantize_(simd::requantize_functions()) {}

bool IntegerProduct::has_weight_zeros(const KernelArgs& args) const {
  const int64_t count = weight_zero_stride_ == 0 ? 1 : geometry_.output_channels();
  const uint8_t* zeros = args.input<uint8_t>(3);
  uint8_t bits = 0;
  for (int64_t i = 0; i < count; ++i) bits |= zeros[i] ^ weight_sign_;
  return bits != 0;
}

std::string IntegerProduct::weights_format() const {
  const ConvGeometry& g = geometry_;
  return cat(g.filter_format, " from ", int{weight_sign_}, " in ", g.groups, " of ",
             g.group_outputs, " by ", g.group_inputs, " by ", g.taps(), " in rows of ",
             g.width().kernel);
}

void IntegerProduct::start_sums(const KernelArgs& args, IndexRange columns, int32_t x_zero,
                                const int32_t* column_sums, int32_t* start) const {
  const int32_t* offsets =
      epilogue_.has_offsets ? args.input<int32_t>(IntegerEpilogue::offsets_input()) : nullptr;
  for (int64_t i = 0; i < columns.size(); ++i) {
    const uint32_t offset = offsets == nullptr ? 0 : offsets[columns.begin + i];
    start[i] = static_cast<int32_t>(offset - static_cast<uint32_t>(x_zero) * column_sums[i]);
  }
}

void IntegerProduct::finish(const KernelArgs& args, IndexRange rows, IndexRange columns,
                            const int32_t* sums, int64_t sums_stride) const {
  const int64_t stride = geometry_.output_channels();
  const int64_t first = rows.begin * stride + columns.begin;
  if (epilogue_.is_bare()) {
    for (int64_t row = 0; row < rows.size(); ++row) {
      std::copy_n(sums + row * sums_stride, columns.size(),
                  args.output<int32_t>(0) + first + row * stride);
    }
    return;
  }
  const auto floats = [&](bool is_present, size_t input, int64_t index) {
    return is_present ? args.input<float>(input) + index : nullptr;
  };
  const auto bytes_before = [&](DType dtype) { return is_8_bit(dtype) ? first : 4 * first; };
  requantize_.sums(requantizer_,
                   {sums, sums_stride, rows.size(), columns.size(),
                    floats(true, IntegerEpilogue::scales_input(), columns.begin),
                    floats(epilogue_.has_bias, epilogue_.bias_input(), columns.begin),
                    floats(epilogue_.has_row_scales, epilogue_.row_scales_input(),
                           rows.begin * row_scales_stride_),
                    row_scales_stride_, stride},
                   {args.output<char>(0) + bytes_before(epilogue_.output.dtype),
                    epilogue_.output.has_residual ? args.input<char>(epilogue_.residual_input()) +
                                                        bytes_before(requantizer_.residual_dtype)
                                                  : nullptr});
}

Kernel IntegerProduct::kernel(std::function<void(const KernelArgs&)> run, size_t workspace_bytes,
                              Packing packing) const {
  Kernel kernel{.run = std::move(run),
                .workspace_bytes = workspace_bytes,
                .packings = {std::move(packing)},
                .flops = geometry_.flops(),
                .is_int8 = true};
  if (epilogue_.output.has_residual) kernel.overwritable_inputs = {epilogue_.residual_input()};
  return kernel;
}

int64_t IntegerProduct::reference_sum(const KernelArgs& args, int64_t row, int64_t column) const {
  const ConvGeometry& g = geometry_;
  const ImageStrides x_strides = g.x_strides();
  const FilterStrides filter_strides = g.filter_strides();
  const uint8_t* x = args.input<uint8_t>(0) + row / g.output_pixels() * x_strides.image +
                     column / g.group_outputs * g.group_inputs * x_strides.channel;
  const int32_t x_offset = x_zero(args, row);
  const int32_t weight_offset = weight_zero(args, column);
  int64_t sum = 0;
  for (int64_t tap = 0; tap < g.taps(); ++tap) {
    int64_t pixel = 0;
    int64_t pixels_after = 1;
    int64_t positions = row;
    int64_t taps = tap;
    bool is_inside = true;
    for (const ConvAxis& axis : {g.axes[2], g.axes[1], g.axes[0]}) {
      const int64_t source = axis.source(positions % axis.output, taps % axis.kernel);
      is_inside = is_inside && axis.contains(source);
      pixel += is_inside ? source * pixels_after : 0;
      pixels_after *= axis.input;
      positions /= axis.output;
      taps /= axis.kernel;
    }
    const int64_t first = column * filter_strides.output + tap * filter_strides.tap;
    for (int64_t c = 0; is_inside && c < g.group_inputs; ++c) {
      const int64_t value =
          (x[pixel * x_strides.pixel + c * x_strides.channel] ^ x_sign()) - x_offset;
      sum += value * (weight(args.inputs[1], first + c * filter_strides.input) - weight_offset);
    }
  }
  return sum;
}

Kernel IntegerProduct::reference() const {
  const auto run = [*this](const KernelArgs& args) {
    const IntegerEpilogue& e = epilogue_;
    const ImageStrides y = geometry_.y_strides();
    const int64_t pixels = geometry_.output_pixels();
    for (int64_t row = 0; row < rows(); ++row) {
      for (int64_t column = 0; column < geometry_.output_channels(); ++column) {
        const int64_t index = row / pixels * y.image + row % pixels * y.pixel + column * y.channel;
        int64_t sum = reference_sum(args, row, column);
        if (e.is_bare()) {
          args.output<int32_t>(0)[index] = static_cast<int32_t>(sum);
          continue;
        }
        if (e.has_offsets) sum += args.input<int32_t>(IntegerEpilogue::offsets_input())[column];
        float v = args.input<float>(IntegerEpilogue::scales_input())[column];
        if (e.has_row_scales)
          v *= args.input<float>(e.row_scales_input())[row * row_scales_stride_];
        v *= static_cast<float>(static_cast<int32_t>(sum));
        if (e.has_bias) v += args.input<float>(e.bias_input())[column];
        e.output.store(v, args.inputs[e.nr_inputs() - 1], requantizer_.residual_dtype,
                       args.outputs[0], index);
      }
    }
  };
  return {.run = run, .flops = geometry_.flops(), .is_int8 = true};
}

IntegerShares::IntegerShares(int threads, int64_t rows, int64_t columns, double row_cost,
                             double column_cost)
    : all_rows{0, rows}, all_columns{0, columns} {
  double least = std::numeric_limits<double>::infinity();
  for (int across = 1; across <= std::min<int64_t>(threads, columns); ++across) {
    const auto down = static_cast<int>(std::min<int64_t>(threads / across, rows));
    const auto height = static_cast<double>(divide_up(rows, down));
    const auto width = static_cast<double>(divide_up(columns, across));
    // What comes before and after is mostly divided by rows, which are then in another core's
    // cache.
    const double cost =
        height * width * (across > 1 ? 1.12 : 1) + height * row_cost + width * column_cost;
    if (cost >= least) continue;
    least = cost;
    row_parts = down;
    column_parts = across;
  }
}

}  // namespace graft::dnn
