#include "graft/dnn/band_pipeline.h"

#include <utility>

#include <cstring>
#include <memory>
#include <numeric>

#include "graft/dnn/piece_scratch.h"
#include "graft/dnn/processor.h"

namespace graft::dnn {
namespace {

// Calls `function(index, rows)` with the rows of each stage that `rows` of the last one need.
template <class Function>
void trace_back(std::span<const BandStage> stages, IndexRange rows, const Function& function) {
  for (size_t i = stages.size(); i-- > 0;) {
    if (rows.size() > 0) rows = stages[i].kernel.enclosing(rows);
    function(i, rows);
    if (rows.size() > 0) rows = stages[i].kernel.input_rows(rows);
  }
}

// The last stage's rows are shared out in whole steps.
int64_t steps_per_image(std::span<const BandStage> stages) {
  return divide_up(stages.back().kernel.height.output, stages.back().kernel.step);
}

IndexRange rows_of_steps(std::span<const BandStage> stages, IndexRange steps) {
  const BandKernel& last = stages.back().kernel;
  return last.enclosing({steps.begin * last.step, steps.end * last.step});
}

class Pipeline {
 public:
  Pipeline(std::vector<BandStage> stages, int64_t batch, int threads)
      : stages_(std::move(stages)),
        places_(stages_.size()),
        steps_(steps_per_image(stages_)),
        batch_(batch),
        threads_(static_cast<int>(std::min<int64_t>(threads, batch * steps_))) {
    size_t operand = 1;
    for (size_t i = 0; i < stages_.size(); ++i) {
      places_[i].first_operand = std::exchange(operand, operand + stages_[i].operands);
      places_[i].band = band_rows(stages_[i]);
      share_bytes_ = std::max(share_bytes_, align_up(stages_[i].kernel.whole.workspace_bytes));
    }
    for (size_t i = 0; i + 1 < stages_.size(); ++i) {
      places_[i].capacity = buffer_rows(i);
      places_[i].offset = share_bytes_;
      share_bytes_ += odd_lines(places_[i].capacity * stages_[i].output_row) * sizeof(float);
    }
  }

  // All but `run`.
  Kernel needs() const {
    const BandStage& last = stages_.back();
    Kernel result{.workspace_bytes = threads_ * share_bytes_};
    result.output_row = last.kernel.whole.output_row;
    for (size_t i = 0; i < stages_.size(); ++i) {
      const Kernel& own = stages_[i].kernel.whole;
      result.flops += own.flops * static_cast<double>(batch_);
      result.held_bytes += sizeof(BandStage) + own.held_bytes;
      for (Packing packing : own.packings) {
        packing.input += places_[i].first_operand - 1;
        result.packings.push_back(std::move(packing));
      }
    }
    for (const size_t input : last.kernel.whole.overwritable_inputs) {
      result.overwritable_inputs.push_back(input + places_.back().first_operand - 1);
    }
    return result;
  }

  void run(const KernelArgs& args) const {
    parallel_ranges(threads_, batch_ * steps_, [&](int64_t begin, int64_t end, int piece) {
      const PieceScratch scratch(args.workspace, piece, share_bytes_);
      for (int64_t image = begin / steps_; image * steps_ < end; ++image) {
        const int64_t first = image * steps_;
        const IndexRange rows =
            rows_of_steps(stages_, {std::max(begin, first) - first, std::min(end - first, steps_)});
        Walk walk{args, image, scratch.data()};
        trace_back(stages_, rows, [&](size_t i, IndexRange own) {
          walk.progress[i] = {.first = own.begin, .done = own.begin, .end = own.end};
        });
        advance(walk, stages_.size() - 1, rows);
      }
    });
  }

 private:
  struct Place {
    size_t first_operand;
    // The most rows of one call.
    int64_t band;
    // Of the buffer for its output, in rows and in bytes.
    int64_t capacity;
    size_t offset;
  };

  // Rows of a stage's output: the one at the start of its buffer, and those still to compute.
  struct Progress {
    int64_t first;
    int64_t done;
    int64_t end;
  };

  // One thread's way through one image.
  struct Walk {
    const KernelArgs& args;
    int64_t image;
    std::byte* scratch;
    Progress progress[most_band_stages];
  };

  static int64_t band_rows(const BandStage& stage) {
    const BandKernel& kernel = stage.kernel;
    const auto budget = static_cast<int64_t>(cache_sizes().l2 / sizeof(float) / 4);
    const int64_t rows = budget / (stage.input_row * kernel.height.stride + stage.output_row);
    return std::max(rows / kernel.step, divide_up(kernel.fewest_rows, kernel.step)) * kernel.step;
  }

  bool is_ring(size_t i) const { return stages_[i + 1].kernel.takes_ring; }

  // What a band of the next stage reads, and what this one computes beyond that at both ends.
  int64_t buffer_rows(size_t i) const {
    const BandKernel& own = stages_[i].kernel;
    const ConvAxis& next = stages_[i + 1].kernel.height;
    const int64_t read = (places_[i + 1].band - 1) * next.stride + next.extent();
    const int64_t rows = std::min(read + own.fewest_rows + 2 * own.step - 3, own.height.output);
    return round_up(rows, own.step);
  }

  float* buffer(const Walk& walk, size_t i) const {
    return reinterpret_cast<float*>(walk.scratch + places_[i].offset);
  }

  // Has stage `i` compute the rows `wanted`. Those before them are never wanted again.
  // NOLINTNEXTLINE(misc-no-recursion): once for each stage.
  void advance(Walk& walk, size_t i, IndexRange wanted) const {
    const BandKernel& kernel = stages_[i].kernel;
    Progress& p = walk.progress[i];
    if (wanted.size() <= 0 || wanted.end <= p.done) return;
    const int64_t begin = std::max(p.done, kernel.enclosing(wanted).begin);
    const int64_t end = std::min(std::max(wanted.end, begin + kernel.fewest_rows), p.end);
    const IndexRange rows = kernel.enclosing({begin, end});
    const bool is_last = i + 1 == stages_.size();
    if (!is_last && !is_ring(i)) slide(walk, i, std::min(wanted.begin, begin), rows.end);
    const int64_t bands = divide_up(rows.size(), places_[i].band);
    const int64_t size = divide_up(rows.size(), bands * kernel.step) * kernel.step;
    for (int64_t top = rows.begin; top < rows.end; top = p.done) {
      p.done = std::min(top + size, rows.end);
      if (!is_last && is_ring(i)) {
        p.first = top - top % places_[i].capacity;
        p.done = std::min(p.done, p.first + places_[i].capacity);
      }
      if (i > 0) advance(walk, i - 1, kernel.input_rows({top, p.done}));
      compute(walk, i, {top, p.done});
    }
  }

  // Makes room for the rows up to `end`, by dropping those before `keep`.
  void slide(Walk& walk, size_t i, int64_t keep, int64_t end) const {
    Progress& p = walk.progress[i];
    if (keep < p.done && end - p.first <= places_[i].capacity) return;
    if (const int64_t row = stages_[i].output_row; keep < p.done) {
      std::memmove(buffer(walk, i), buffer(walk, i) + (keep - p.first) * row,
                   (p.done - keep) * row * sizeof(float));
    }
    p.first = keep;
  }

  // Where row 0 of a stage's output would be.
  float* origin(const Walk& walk, size_t i) const {
    return buffer(walk, i) - walk.progress[i].first * stages_[i].output_row;
  }

  void compute(const Walk& walk, size_t i, IndexRange rows) const {
    const BandStage& stage = stages_[i];
    const KernelArgs& args = walk.args;
    const ConvAxis& height = stage.kernel.height;
    const int64_t ring = i > 0 && is_ring(i - 1) ? places_[i - 1].capacity : 0;
    const void* inputs[4] = {};
    if (i == 0) {
      inputs[0] = args.input<float>(0) + walk.image * height.input * stage.input_row;
    } else {
      inputs[0] = ring > 0 ? buffer(walk, i - 1) : origin(walk, i - 1);
    }
    std::copy_n(args.inputs + places_[i].first_operand, stage.operands, inputs + 1);
    inputs[stage.operands] =
        static_cast<const float*>(inputs[stage.operands]) + walk.image * stage.operand_floats;
    int64_t start = walk.image * height.output * stage.output_row;
    const bool is_last = i + 1 == stages_.size();
    const int64_t pitch = is_last ? args.output_pitch : 0;
    if (pitch != 0) start = start / stage.kernel.whole.output_row * pitch;
    void* const output = is_last ? args.output<float>(0) + start : origin(walk, i);
    stage.kernel.run(
        {.inputs = inputs, .outputs = &output, .workspace = walk.scratch, .output_pitch = pitch},
        {rows, ring});
  }

  std::vector<BandStage> stages_;
  std::vector<Place> places_;
  int64_t steps_;
  int64_t batch_;
  int threads_;
  // The stages' one workspace, and then their buffers.
  size_t share_bytes_ = 0;
};

}  // namespace

double pipeline_time(std::span<const BandStage> stages, int64_t batch, int threads) {
  const IndexRange steps{0, steps_per_image(stages)};
  const auto time_of = [&](IndexRange part) {
    double time = 0;
    trace_back(stages, rows_of_steps(stages, part), [&](size_t i, IndexRange rows) {
      time += stages[i].time * static_cast<double>(rows.size()) /
              static_cast<double>(stages[i].kernel.height.output);
    });
    return time;
  };
  // The threads take whole images, and the same part of one more.
  const int64_t rest = divide_up(steps.end * (batch % threads), threads);
  const int64_t images = batch / threads;
  const int64_t middle = std::min(rest, steps.end - rest);
  return static_cast<double>(images) * time_of(steps) +
         (rest == 0 ? 0 : std::max(time_of({0, rest}), time_of({middle, middle + rest})));
}

Kernel bind_pipeline(std::vector<BandStage> stages, int64_t batch, int threads) {
  const auto pipeline = std::make_shared<const Pipeline>(std::move(stages), batch, threads);
  Kernel kernel = pipeline->needs();
  kernel.run = [pipeline](const KernelArgs& args) { pipeline->run(args); };
  return kernel;
}

}  // namespace graft::dnn
