#include "graft/dnn/convolution_chain.h"

#include <utility>

#include <limits>
#include <memory>

#include "graft/dnn/chain_layers.h"
#include "graft/dnn/claim.h"
#include "graft/dnn/processor.h"

namespace graft::dnn {
namespace {

static_assert(ConvolutionChain::most_layers + 1 <= most_band_stages);

// A kernel for one or more layers.
struct Segment {
  Kernel kernel;
  size_t operands;
  size_t output_bytes;
};

Segment segment_of(std::span<const ChainLayer> layers, Kernel kernel) {
  Segment segment{std::move(kernel), 0, layers.back().problem.outputs[0].bytes()};
  for (const ChainLayer& layer : layers) segment.operands += layer.problem.inputs.size() - 1;
  return segment;
}

// The images between them take turns at the two ends of the workspace, which has `bytes`.
void run_in_sequence(std::span<const Segment> segments, size_t bytes, const KernelArgs& args) {
  const void* inputs[1 + 3 * ConvolutionChain::most_layers] = {args.inputs[0]};
  const void* const* operands = args.inputs + 1;
  size_t front_bytes = 0;
  for (size_t i = 0; i < segments.size(); ++i) {
    const Segment& segment = segments[i];
    const bool is_last = i + 1 == segments.size();
    if (i % 2 == 0) front_bytes = segment.output_bytes;
    void* const output = is_last ? args.outputs[0]
                                 : args.workspace + (i % 2 == 0 ? 0 : bytes - segment.output_bytes);
    std::copy_n(operands, segment.operands, inputs + 1);
    segment.kernel.run({.inputs = inputs,
                        .outputs = &output,
                        .workspace = args.workspace + front_bytes,
                        .output_pitch = is_last ? args.output_pitch : 0});
    operands += segment.operands;
    inputs[0] = output;
  }
}

Kernel in_sequence(std::vector<Segment> segments) {
  if (segments.size() == 1) return std::move(segments[0].kernel);
  Kernel result;
  result.output_row = segments.back().kernel.output_row;
  segments.back().output_bytes = 0;
  size_t shift = 0;
  size_t input_bytes = 0;
  for (Segment& segment : segments) {
    Kernel& own = segment.kernel;
    segment.output_bytes = align_up(segment.output_bytes);
    result.workspace_bytes = std::max(
        result.workspace_bytes, input_bytes + align_up(own.workspace_bytes) + segment.output_bytes);
    result.flops += own.flops;
    result.held_bytes += sizeof(Segment) + own.held_bytes;
    for (Packing& packing : std::exchange(own.packings, {})) {
      packing.input += shift;
      result.packings.push_back(std::move(packing));
    }
    result.overwritable_inputs.clear();
    for (const size_t input : own.overwritable_inputs) {
      if (input > 0) result.overwritable_inputs.push_back(input + shift);
    }
    shift += segment.operands;
    input_bytes = segment.output_bytes;
  }
  result.run = [all = std::make_shared<const std::vector<Segment>>(std::move(segments)),
                bytes = result.workspace_bytes](const KernelArgs& args) {
    run_in_sequence(*all, bytes, args);
  };
  return result;
}

template <bool ReferenceOnly>
Kernel bind_one_by_one(const ConvolutionChain::Param& param, const Problem& problem) {
  std::vector<Segment> segments;
  for (const ChainLayer& layer : chain_layers(param, problem)) {
    segments.push_back(segment_of({&layer, 1}, layer.bind({.reference_only = ReferenceOnly})));
  }
  return in_sequence(std::move(segments));
}

// Times are in vector multiply-adds, as in `PlanarAlgorithm`.
class Costs {
 public:
  Costs(std::span<const BandStage> stages, int64_t batch, int threads)
      : stages_(stages), batch_(batch), threads_(threads) {}

  // The first stage of each pipeline, from the last pipeline to the first. A longer one moves less
  // memory and hands over less often, but its threads compute more rows twice.
  std::vector<size_t> best_starts() const {
    std::vector<double> least(stages_.size() + 1, std::numeric_limits<double>::infinity());
    std::vector<size_t> start(least.size());
    least[0] = 0;
    for (size_t end = 1; end < least.size(); ++end) {
      for (size_t begin = 0; begin < end; ++begin) {
        const double time = least[begin] + time_of(stages_.subspan(begin, end - begin));
        if (time >= least[end]) continue;
        least[end] = time;
        start[end] = begin;
      }
    }
    std::vector<size_t> starts;
    for (size_t end = stages_.size(); end > 0; end = start[end]) starts.push_back(start[end]);
    return starts;
  }

  int useful_threads(std::span<const BandStage> some) const {
    return threads_for(threads_, static_cast<int64_t>(std::min(serial_time(some), 1e15)));
  }

 private:
  double serial_time(std::span<const BandStage> some) const {
    double time = 0;
    for (const BandStage& stage : some) time += stage.time;
    return time * static_cast<double>(batch_);
  }

  double time_of(std::span<const BandStage> some) const {
    const int threads = useful_threads(some);
    // Waking the other threads, waiting for them and fetching what they wrote: a few microseconds.
    const double handover = threads_ > 1 ? 32768 : 1;
    // For each float of a whole image that leaves L2 and comes back.
    constexpr double spill = 0.5;
    const BandStage& last = some.back();
    const int64_t floats = batch_ * last.kernel.height.output * last.output_row / threads;
    const bool spills = floats * sizeof(float) > cache_sizes().l2 / 2;
    return handover + (spills ? spill * static_cast<double>(floats) : 0) +
           (some.size() == 1 ? serial_time(some) / threads : pipeline_time(some, batch_, threads));
  }

  std::span<const BandStage> stages_;
  int64_t batch_;
  int threads_;
};

// Appends the segments for layers that can all be `stages`.
void divide(std::span<const ChainLayer> layers, std::vector<BandStage> stages,
            std::vector<Segment>& segments) {
  if (layers.empty()) return;
  const int64_t batch = layers[0].problem.outputs[0][0];
  const Costs costs(stages, batch, layers[0].problem.threads);
  const std::vector<size_t> starts = costs.best_starts();
  for (size_t i = starts.size(); i-- > 0;) {
    const size_t count = (i > 0 ? starts[i - 1] : layers.size()) - starts[i];
    const std::span some = std::span(stages).subspan(starts[i], count);
    const int threads = costs.useful_threads(some);
    Kernel kernel = count == 1 ? layers[starts[i]].bind({})
                               : bind_pipeline({std::make_move_iterator(some.begin()),
                                                std::make_move_iterator(some.end())},
                                               batch, threads);
    segments.push_back(segment_of(layers.subspan(starts[i], count), std::move(kernel)));
  }
}

Kernel bind_bands(const ConvolutionChain::Param& param, const Problem& problem) {
  const std::vector<ChainLayer> layers = chain_layers(param, problem);
  std::vector<Segment> segments;
  for (std::span rest(layers); !rest.empty();) {
    std::vector<BandStage> stages;
    for (const ChainLayer& layer : rest) {
      std::optional<BandStage> stage = layer.bind_stage();
      if (!stage) break;
      stages.push_back(std::move(*stage));
    }
    const size_t count = stages.size();
    divide(rest.first(count), std::move(stages), segments);
    if (count == 0) segments.push_back(segment_of(rest.first(1), rest[0].bind({})));
    rest = rest.subspan(std::max<size_t>(count, 1));
  }
  return in_sequence(std::move(segments));
}

}  // namespace

std::span<const Algorithm<ConvolutionChain::Param>> ConvolutionChain::algorithms() {
  static constexpr Algorithm<Param> list[] = {
      {"reference", claim<Priority::Reference, gives_float32>, bind_one_by_one<true>},
      {"layers", claim<Priority::Low, gives_float32>, bind_one_by_one<false>},
      {"bands", claim<Priority::High, gives_float32>, bind_bands},
  };
  return list;
}

}  // namespace graft::dnn
