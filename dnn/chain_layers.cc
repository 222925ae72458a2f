#include "graft/dnn/chain_layers.h"

#include "graft/dnn/convolution_algorithms.h"
#include "graft/dnn/copy.h"
#include "graft/dnn/elemwise.h"
#include "graft/dnn/simd/pooling.h"
#include "graft/dnn/simd/transpose_floats.h"

namespace graft::dnn {
namespace {

using Gate = ConvolutionChain::Gate;

constexpr int64_t to_channels_last[] = {0, 2, 3, 1};

TensorShape output_shape(const ConvBias::Param& param, const Problem& problem) {
  TensorShape y = problem.inputs[0].shape();
  const TensorShape filter = problem.inputs[1].shape();
  y[3] = filter[param.conv.filter_format == FilterFormat::OIHW ? 0 : 3];
  const ConvGeometry g(param.conv, problem.inputs[0], filter, y);
  for (const int i : {1, 2}) {
    const ConvAxis& axis = g.axes[i];
    y[i] = (axis.input + axis.pad_begin + axis.pad_end - axis.extent() + axis.stride) / axis.stride;
  }
  return y;
}

TensorShape output_shape(const Pooling::Param& param, const Problem& problem) {
  TensorShape y = problem.inputs[0].shape();
  for (const int i : {1, 2}) y[i] = param.output_size(i - 1, y[i]);
  return y;
}

TensorShape output_shape(const Gate& /*gate*/, const Problem& problem) {
  return problem.inputs[0].shape();
}

Kernel kernel_of(const ConvBias::Param& param, const Problem& problem,
                 const AlgorithmPolicy& policy) {
  return make_kernel<ConvBias>(param, problem, policy);
}

Kernel kernel_of(const Pooling::Param& param, const Problem& problem,
                 const AlgorithmPolicy& policy) {
  return make_kernel<Pooling>(param, problem, policy);
}

Kernel kernel_of(const Gate& gate, Problem problem, const AlgorithmPolicy& policy) {
  if (!gate.adds_input) return make_kernel<Elemwise>({Elemwise::Mode::Mul}, problem, policy);
  problem.inputs.push_back(problem.inputs[0]);
  Kernel kernel = make_kernel<Elemwise>({Elemwise::Mode::MulAdd}, problem, policy);
  kernel.overwritable_inputs.clear();
  kernel.input_row = 0;
  kernel.run = [run = std::move(kernel.run)](KernelArgs args) {
    const void* const inputs[] = {args.inputs[0], args.inputs[1], args.inputs[0]};
    args.inputs = inputs;
    run(args);
  };
  return kernel;
}

// The time of a layer that only loads or stores so many vectors.
double moving_time(double vectors) { return 3 * vectors; }

BandStage transposing_stage(const TensorShape& y) {
  const int64_t height = y[1];
  const int64_t width = y[2];
  const int64_t channels = y[3];
  const auto run = [=, transpose = simd::TransposeFloats()](const KernelArgs& args,
                                                            const Band& band) {
    const int64_t pixel = band.rows.begin * width;
    transpose(args.input<float>(0) + pixel, height * width,
              args.output<float>(0) + pixel * channels, channels, channels,
              band.rows.size() * width);
  };
  return {.kernel = {.run = run, .height = {{}, height, height}},
          .time = moving_time(2 * PlanarConvolution::vectors(height * width * channels))};
}

std::optional<BandStage> stage_of(const Pooling::Param& param, const Problem& image) {
  const PoolingGeometry geometry(param, image.inputs[0], image.outputs[0]);
  const PoolingAxis& height = geometry.axes[1];
  const auto run = [geometry, pool = simd::pool_channels_function(DType::Float32)](
                       const KernelArgs& args, const Band& band) {
    pool(geometry, args.inputs[0], args.outputs[0], band.rows.begin, band.rows.end);
  };
  return BandStage{
      .kernel = {.whole = {.flops = geometry.taps(), .held_bytes = geometry.held_bytes()},
                 .run = run,
                 .height = {height.window, height.input_size, height.output_size()}},
      .time = moving_time(geometry.taps() / static_cast<double>(geometry.channels) *
                          PlanarConvolution::vectors(geometry.channels))};
}

std::optional<BandStage> stage_of(const Gate& gate, const Problem& image) {
  const TensorLayout& x = image.inputs[0];
  const TensorShape row{x[2], x[3]};
  const int64_t floats = x[2] * x[3];
  Kernel one_row = kernel_of(gate, {{row, TensorShape{x[3]}}, {row}}, {});
  const Kernel whole{.workspace_bytes = one_row.workspace_bytes,
                     .flops = static_cast<double>(x[1] * floats)};
  const auto run = [floats, run_row = std::move(one_row.run)](const KernelArgs& args,
                                                              const Band& band) {
    for (int64_t i = band.rows.begin; i < band.rows.end; ++i) {
      const void* const inputs[] = {args.input<float>(0) + i * floats, args.inputs[1]};
      void* const output = args.output<float>(0) + i * floats;
      run_row({inputs, &output, args.workspace});
    }
  };
  return BandStage{.kernel = {.whole = whole, .run = run, .height = {{}, x[1], x[1]}},
                   .operand_floats = x[3],
                   .time = moving_time(PlanarConvolution::vectors(x[1] * floats))};
}

std::optional<BandStage> stage_of(const ConvBias::Param& param, const Problem& image) {
  const std::optional<PlanarConvolution> conv = PlanarConvolution::of_forward(param, image);
  const PlanarAlgorithm* best = conv ? fastest(planar_convolutions(), *conv) : nullptr;
  if (best == nullptr || best->bind_bands == nullptr) return std::nullopt;
  return BandStage{.kernel = best->bind_bands(*conv),
                   .operand_floats = param.epilogue.has_residual ? conv->g.y_strides().image : 0,
                   .time = best->time(*conv)};
}

}  // namespace

Kernel ChainLayer::bind(const AlgorithmPolicy& policy) const {
  if (param == nullptr) return make_kernel<Copy>({}, problem, policy);
  return std::visit([&](const auto& own) { return kernel_of(own, problem, policy); }, *param);
}

std::optional<BandStage> ChainLayer::bind_stage() const {
  TensorShape x = problem.inputs[0].shape();
  TensorShape y = problem.outputs[0].shape();
  // The algorithms turn a single row or column of pixels as it suits them.
  if (x[1] == 1 || x[2] == 1) return std::nullopt;
  x[0] = y[0] = 1;
  Problem image = problem;
  image.inputs[0] = x;
  image.outputs[0] = y;
  image.threads = 1;
  std::optional<BandStage> stage =
      param == nullptr ? transposing_stage(y)
                       : std::visit([&](const auto& own) { return stage_of(own, image); }, *param);
  if (!stage) return std::nullopt;
  stage->input_row = x[2] * x[3];
  stage->output_row = y[2] * y[3];
  stage->operands = problem.inputs.size() - 1;
  return stage;
}

std::vector<ChainLayer> chain_layers(const ConvolutionChain::Param& param, const Problem& problem) {
  std::vector<ChainLayer> layers;
  TensorLayout image = problem.inputs[0];
  if (param.format == Format::NCHW) {
    const TensorLayout strided = image.permuted(to_channels_last);
    image = strided.shape();
    layers.push_back({nullptr, {{strided}, {image}, problem.threads}});
  }
  size_t input = 1;
  for (const ConvolutionChain::Layer& layer : param.layers) {
    Problem own{.inputs = {image}, .threads = problem.threads};
    for (size_t i = 0; i < ConvolutionChain::nr_operands(layer); ++i, ++input) {
      if (problem.is_lasting(input)) own.lasting_inputs.push_back(own.inputs.size());
      own.inputs.push_back(problem.inputs[input]);
    }
    image = std::visit([&](const auto& kind) { return output_shape(kind, own); }, layer);
    own.outputs = {image};
    layers.push_back({&layer, std::move(own)});
  }
  return layers;
}

}  // namespace graft::dnn
