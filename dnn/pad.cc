#include "graft/dnn/pad.h"

#include <cstring>

#include "graft/dnn/adjoints.h"
#include "graft/dnn/claim.h"
#include "graft/dnn/error.h"
#include "graft/dnn/strided_copy.h"
#include "graft/dnn/thread_pool.h"

namespace graft::dnn {
namespace {

// Along the padded tensor, `before` new elements precede the `kept` ones, which come from `first`
// onward in the plain tensor.
struct PaddedAxis {
  int64_t plain_size = 1;
  int64_t padded_size = 1;
  int64_t before = 0;
  int64_t first = 0;
  int64_t kept = 1;

  int64_t after() const { return padded_size - before - kept; }
  bool is_unchanged() const { return kept == plain_size && kept == padded_size; }

  // The plain index that a padded one repeats, or -1 for the fill value.
  int64_t source(Pad::Mode mode, int64_t index) const {
    const int64_t i = index - before;
    if (i >= 0 && i < kept) return first + i;
    if (mode == Pad::Mode::Constant) return -1;
    if (mode == Pad::Mode::Edge || kept == 1) return first + std::clamp<int64_t>(i, 0, kept - 1);
    const int64_t period = mode == Pad::Mode::Wrap ? kept : 2 * (kept - 1);
    const int64_t phase = (i % period + period) % period;
    return first + (phase < kept ? phase : period - phase);
  }
};

struct PadGeometry {
  Pad::Mode mode;
  std::vector<PaddedAxis> axes;
  int64_t plain_count;
  int64_t padded_count;

  PadGeometry(const Pad::Param& param, const TensorShape& plain, const TensorShape& padded)
      : mode(param.mode),
        plain_count(static_cast<int64_t>(plain.total_nr_elems())),
        padded_count(static_cast<int64_t>(padded.total_nr_elems())) {
    for (int axis = 0; axis < plain.ndim; ++axis) {
      const int64_t begin = param.pads[axis];
      const int64_t end = param.pads[plain.ndim + axis];
      const int64_t kept = plain[axis] + std::min<int64_t>(begin, 0) + std::min<int64_t>(end, 0);
      GRAFT_CHECK(kept > 0 || mode == Pad::Mode::Constant || padded_count == 0, mode,
                  " padding needs an element to repeat, but pads ", param.pads,
                  " leave none on axis ", axis, " of ", plain);
      axes.push_back({plain[axis], padded[axis], std::clamp<int64_t>(begin, 0, padded[axis]),
                      std::max<int64_t>(-begin, 0), std::max<int64_t>(kept, 0)});
    }
  }

  // `PaddedAxis::source` for whole tensors, in row-major order.
  int64_t source(int64_t index) const {
    int64_t offset = 0;
    int64_t stride = 1;
    for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
      const int64_t i = axis->source(mode, index % axis->padded_size);
      if (i < 0) return -1;
      offset += i * stride;
      stride *= axis->plain_size;
      index /= axis->padded_size;
    }
    return offset;
  }
};

Kernel bind_reference(const Pad::Param& param, const Problem& problem) {
  const PadGeometry g(param, problem.inputs[0], problem.outputs[0]);
  return {.run = [g, size = size_of(problem.outputs[0].dtype)](const KernelArgs& args) {
    for (int64_t i = 0; i < g.padded_count; ++i) {
      const int64_t source = g.source(i);
      std::memcpy(args.output<std::byte>(0) + i * size,
                  source < 0 ? args.inputs[1] : args.input<std::byte>(0) + source * size, size);
    }
  }};
}

// Copying needs something to be kept, and a border that repeats it at most once.
Priority copies_priority(const Pad::Param& param, const Problem& problem) {
  const PadGeometry g(param, problem.inputs[0], problem.outputs[0]);
  const bool applies = std::ranges::all_of(g.axes, [&](const PaddedAxis& axis) {
    const int64_t border = std::max(axis.before, axis.after());
    return axis.kept > 0 && (g.mode != Pad::Mode::Reflect || border < axis.kept) &&
           (g.mode != Pad::Mode::Wrap || border <= axis.kept);
  });
  return priority_if(applies, Priority::Normal);
}

struct Step {
  enum class Source : uint8_t { Input, FillValue, Output };

  Source source;
  int64_t source_offset;  // In elements.
  int64_t target_offset;
  StridedCopy copy;
};

// Copies the kept elements, then grows that region of the output by one axis at a time.
std::vector<Step> copy_steps(const PadGeometry& g, const Problem& problem) {
  TensorLayout kept = problem.inputs[0];
  TensorLayout region = problem.outputs[0];
  int64_t kept_offset = 0;
  int64_t offset = 0;
  for (int i = 0; i < region.ndim; ++i) {
    kept[i] = region[i] = g.axes[i].kept;
    kept_offset += g.axes[i].first * kept.stride[i];
    offset += g.axes[i].before * region.stride[i];
  }
  std::vector<Step> steps;
  steps.push_back({Step::Source::Input, kept_offset, offset, {kept, region, problem.threads}});
  for (int i = region.ndim - 1; i >= 0; --i) {
    const PaddedAxis& axis = g.axes[i];
    const int64_t stride = region.stride[i];
    offset -= axis.before * stride;
    const auto add_border = [&](int64_t begin, int64_t count) {
      if (count == 0) return;
      region[i] = count;
      const bool fills = g.mode == Pad::Mode::Constant;
      TensorLayout source = region;
      if (fills) source.stride = {};
      if (g.mode == Pad::Mode::Edge) source.stride[i] = 0;
      if (g.mode == Pad::Mode::Reflect) source.stride[i] = -stride;
      const int64_t repeated = axis.source(g.mode, begin) - axis.first + axis.before;
      steps.push_back({fills ? Step::Source::FillValue : Step::Source::Output,
                       fills ? 0 : offset + repeated * stride,
                       offset + begin * stride,
                       {source, region, problem.threads}});
    };
    add_border(0, axis.before);
    add_border(axis.before + axis.kept, axis.after());
    region[i] = axis.padded_size;
  }
  return steps;
}

Kernel bind_copies(const Pad::Param& param, const Problem& problem) {
  const PadGeometry g(param, problem.inputs[0], problem.outputs[0]);
  const size_t size = size_of(problem.outputs[0].dtype);
  return {.run = [size, steps = copy_steps(g, problem)](const KernelArgs& args) {
    auto* output = args.output<std::byte>(0);
    const std::array<const std::byte*, 3> sources = {args.input<std::byte>(0),
                                                     args.input<std::byte>(1), output};
    for (const Step& step : steps) {
      step.copy(sources[static_cast<size_t>(step.source)] + step.source_offset * size,
                output + step.target_offset * size);
    }
  }};
}

template <class T>
void fold_elements(const PadGeometry& g, const KernelArgs& args, int /*threads*/) {
  T* plain = args.output<T>(0);
  std::fill_n(plain, g.plain_count, T{0});
  for (int64_t i = 0; i < g.padded_count; ++i) {
    if (const int64_t source = g.source(i); source >= 0) plain[source] += args.input<T>(0)[i];
  }
}

// Adds a padded block of `padded_count` elements to the plain block that it came from.
template <class T>
void fold_block(Pad::Mode mode, std::span<const PaddedAxis> axes, const T* __restrict padded,
                int64_t padded_count, T* __restrict plain, int64_t plain_count) {
  if (axes.empty()) {
    for (int64_t i = 0; i < plain_count; ++i) plain[i] += padded[i];
    return;
  }
  const PaddedAxis& axis = axes[0];
  const int64_t padded_step = padded_count / axis.padded_size;
  const int64_t plain_step = plain_count / axis.plain_size;
  for (int64_t i = 0, run = 1; i < axis.padded_size; i += run) {
    run = axes.size() == 1 && i == axis.before ? std::max<int64_t>(axis.kept, 1) : 1;
    if (const int64_t source = axis.source(mode, i); source >= 0) {
      fold_block(mode, axes.subspan(1), padded + i * padded_step, run * padded_step,
                 plain + source * plain_step, run * plain_step);
    }
  }
}

// Threads share out the leading axes that have no padding, and trailing ones make longer runs.
template <class T>
void fold_blocks(const PadGeometry& g, const KernelArgs& args, int threads) {
  std::span<const PaddedAxis> axes = g.axes;
  while (!axes.empty() && axes.back().is_unchanged()) axes = axes.first(axes.size() - 1);
  int64_t nr_blocks = 1;
  for (; !axes.empty() && axes[0].is_unchanged(); axes = axes.subspan(1)) nr_blocks *= axes[0].kept;
  const int64_t padded_count = g.padded_count / nr_blocks;
  const int64_t plain_count = g.plain_count / nr_blocks;
  parallel_ranges(threads, nr_blocks, [&](int64_t begin, int64_t end, int /*piece*/) {
    for (int64_t block = begin; block < end; ++block) {
      T* plain = args.output<T>(0) + block * plain_count;
      std::fill_n(plain, plain_count, T{0});
      fold_block(g.mode, axes, args.input<T>(0) + block * padded_count, padded_count, plain,
                 plain_count);
    }
  });
}

template <auto* Floats, auto* Doubles>
Kernel bind_backward(const Pad::Param& param, const Problem& problem) {
  const PadGeometry g(param, problem.outputs[0], problem.inputs[0]);
  const int threads = threads_for(problem.threads, g.padded_count);
  auto* fold = gives_float32(problem) ? Floats : Doubles;
  return {.run = [=](const KernelArgs& args) { fold(g, args, threads); }};
}

}  // namespace

std::span<const Algorithm<Pad::Param>> Pad::algorithms() {
  static constexpr Algorithm<Param> list[] = {
      {"reference", claim<Priority::Reference>, bind_reference},
      {"copies", copies_priority, bind_copies},
  };
  return list;
}

std::span<const Algorithm<PadBackward::Param>> PadBackward::algorithms() {
  static constexpr Algorithm<Param> list[] = {
      {"reference", claim<Priority::Reference, gives_float32_or_float64>,
       bind_backward<fold_elements<float>, fold_elements<double>>},
      {"blocks", claim<Priority::Normal, gives_float32_or_float64>,
       bind_backward<fold_blocks<float>, fold_blocks<double>>},
  };
  return list;
}

}  // namespace graft::dnn
