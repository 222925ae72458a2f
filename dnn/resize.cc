#include "graft/dnn/resize.h"

#include <cmath>
#include <cstring>
#include <memory>

#include "graft/dnn/adjoints.h"
#include "graft/dnn/element.h"
#include "graft/dnn/real_kernel.h"
#include "graft/dnn/resize_table.h"
#include "graft/dnn/simd/resize.h"
#include "graft/dnn/thread_pool.h"

namespace graft::dnn {
namespace {

// The tables of some leading axes, over blocks of `block` input elements. A resize and its
// transpose differ only in their tables.
class TableStack {
 public:
  TableStack(std::vector<ResizeTable> tables, int64_t block) : tables_(std::move(tables)) {
    for (size_t axis = tables_.size(); axis-- > 0;) {
      pitches_[axis] = block;
      block *= tables_[axis].input_size;
      outputs_ *= tables_[axis].output_size;
    }
  }

  int64_t outputs() const { return outputs_; }

  // Calls `visit(taps, weight, offset, pitch)` for the input blocks that make output block `index`:
  // those at `offset + tap.index * pitch`, each with `weight * tap.weight`. `taps` is never empty.
  template <class Visit>
  void for_each_source(int64_t index, const Visit& visit) const {
    static constexpr ResizeTap itself[] = {{0, 1}};
    std::array<Choice, max_rank> choices;
    size_t count = 0;
    int64_t offset = 0;
    for (size_t axis = tables_.size(); axis-- > 0;) {
      const ResizeTable& table = tables_[axis];
      const int64_t position = index % table.output_size;
      index /= table.output_size;
      if (table.is_identity()) {
        offset += position * pitches_[axis];
      } else {
        if (table.at(position).empty()) return;
        choices[count++] = {table.at(position), pitches_[axis]};
      }
    }
    if (count == 0) choices[count++] = {itself, 0};
    expand(std::span(choices.data(), count), 1, offset, visit);
  }

  // The mean number of input blocks in an output block.
  double taps() const {
    double taps = 1;
    for (const ResizeTable& table : tables_) {
      if (table.is_identity()) continue;
      taps *= static_cast<double>(table.taps.size()) / static_cast<double>(table.output_size);
    }
    return taps;
  }

  size_t held_bytes() const {
    size_t bytes = 0;
    for (const ResizeTable& table : tables_) bytes += table.held_bytes();
    return bytes;
  }

 private:
  struct Choice {
    std::span<const ResizeTap> taps;
    int64_t pitch = 0;
  };

  template <class Visit>
  static void expand(std::span<const Choice> choices, double weight, int64_t offset,
                     const Visit& visit) {
    const auto& [taps, pitch] = choices.back();
    if (choices.size() == 1) return visit(taps, weight, offset, pitch);
    for (const ResizeTap& tap : taps) {
      expand(choices.first(choices.size() - 1), weight * tap.weight, offset + tap.index * pitch,
             visit);
    }
  }

  std::vector<ResizeTable> tables_;
  std::array<int64_t, max_rank> pitches_{};
  int64_t outputs_ = 1;
};

std::vector<ResizeTable> tables_of(const Resize::Param& param, const Problem& problem,
                                   bool backward) {
  if (!backward) return resize_tables(param, problem.inputs[0], problem.outputs[0]);
  std::vector<ResizeTable> tables = resize_tables(param, problem.outputs[0], problem.inputs[0]);
  for (ResizeTable& table : tables) table = table.transposed();
  return tables;
}

// The value of an output that has no taps.
float fill_of(const Resize::Param& param, bool backward) {
  const bool crops = param.options.coordinates == ResizeCoordinates::TfCropAndResize;
  return crops && !backward ? param.options.extrapolation_value : 0;
}

// An output element in float64, or the place of the one input element that it copies.
struct Sample {
  double value;
  int64_t copy_of = -1;
};

Sample sample(const TableStack& stack, int64_t index, const void* x,
              double (*read)(const void*, int64_t), float fill) {
  Sample result{fill};
  bool first = true;
  stack.for_each_source(index, [&](auto taps, double weight, int64_t offset, int64_t pitch) {
    for (const ResizeTap& tap : taps) {
      const int64_t source = offset + tap.index * pitch;
      result.copy_of = first && weight * tap.weight == 1 ? source : -1;
      result.value = (first ? 0 : result.value) + weight * tap.weight * read(x, source);
      first = false;
    }
  });
  return result;
}

template <class T>
void resize_reference(const TableStack& stack, float fill, const KernelArgs& args) {
  const auto read = [](const void* x, int64_t i) {
    return convert<double>(static_cast<const T*>(x)[i]);
  };
  for (int64_t i = 0; i < stack.outputs(); ++i) {
    // Copying keeps the 64-bit integers that float64 cannot hold.
    const auto [value, copy_of] = sample(stack, i, args.inputs[0], read, fill);
    args.output<T>(0)[i] = copy_of >= 0
                               ? args.input<T>(0)[copy_of]
                               : convert<T>(is_floating(dtype_of<T>) ? value : std::rint(value));
  }
}

template <bool backward>
Kernel bind_resize_reference(const Resize::Param& param, const Problem& problem) {
  if (problem.inputs[0].total_nr_elems() == 0) {
    return {.run = [bytes = problem.outputs[0].bytes()](const KernelArgs& args) {
      std::memset(args.outputs[0], 0, bytes);
    }};
  }
  const auto stack = std::make_shared<const TableStack>(tables_of(param, problem, backward), 1);
  const auto resize =
      visit_dtype(problem.inputs[0].dtype, []<class T>() { return &resize_reference<T>; });
  const float fill = fill_of(param, backward);
  return {.run = [=](const KernelArgs& args) { resize(*stack, fill, args); },
          .flops = 2 * stack->taps() * static_cast<double>(stack->outputs()),
          .held_bytes = stack->held_bytes()};
}

// Makes one output row at a time: it blends the input rows that the leading axes ask for into a
// line, which stays in the cache, and then resizes that line along the last resized axis.
class RowResizer {
 public:
  RowResizer(std::vector<ResizeTable> tables, float fill) : fill_(fill) {
    if (!tables.empty() && tables.back().is_identity()) {
      depth_ = tables.back().input_size;
      tables.pop_back();
    }
    // Very deep pixels serve as the rows themselves, which gives the threads more to share.
    if (!tables.empty() && depth_ < 4096) {
      columns_ = std::move(tables.back());
      tables.pop_back();
      if (depth_ < 8) lanes_ = simd::LaneTable(columns_, depth_);
    }
    rows_ = TableStack(std::move(tables), line_size());
    for (int64_t i = 0; fill != 0 && !columns_.is_identity() && i < columns_.output_size; ++i) {
      if (columns_.at(i).empty()) outside_.push_back(i);
    }
  }

  int64_t rows() const { return rows_.outputs(); }
  size_t scratch_bytes() const {
    return columns_.is_identity() ? 0 : align_up((line_size() + lanes_.lanes) * sizeof(float));
  }
  double flops() const {
    const auto along_line = static_cast<double>(std::ssize(columns_.taps) * depth_);
    return 2 * static_cast<double>(rows()) *
           (rows_.taps() * static_cast<double>(line_size()) + along_line);
  }
  size_t held_bytes() const {
    return rows_.held_bytes() + columns_.held_bytes() + lanes_.held_bytes();
  }

  void make_row(int64_t row, const float* x, float* y, float* scratch) const {
    const int64_t width = columns_.output_size * depth_;
    y += row * width;
    const float* line = blend_line(row, x, columns_.is_identity() ? y : scratch);
    if (line == nullptr) {
      std::fill_n(y, width, fill_);
    } else if (lanes_.lanes > 0) {
      if (line != scratch) std::copy_n(line, line_size(), scratch);
      blend_lanes_(lanes_, scratch, y);
    } else if (!columns_.is_identity()) {
      blend_pixels_(columns_, depth_, line, y);
    } else if (line != y) {
      std::copy_n(line, width, y);
    }
    for (const int64_t column : outside_) std::fill_n(y + column * depth_, depth_, fill_);
  }

 private:
  int64_t line_size() const { return columns_.input_size * depth_; }

  // Returns `target`, or the one input row that would be copied there, or null if no row counts.
  const float* blend_line(int64_t row, const float* x, float* target) const {
    const float* line = nullptr;
    rows_.for_each_source(row, [&](auto taps, double weight, int64_t offset, int64_t pitch) {
      if (line == nullptr && taps.size() == 1 && weight * taps[0].weight == 1) {
        line = x + offset + taps[0].index * pitch;
        return;
      }
      if (line != nullptr && line != target) std::copy_n(line, line_size(), target);
      blend_rows_(taps, static_cast<float>(weight), x + offset, pitch, line_size(), line != nullptr,
                  target);
      line = target;
    });
    return line;
  }

  float fill_;
  int64_t depth_ = 1;
  TableStack rows_{{}, 1};
  ResizeTable columns_;
  simd::LaneTable lanes_;
  std::vector<int64_t> outside_;
  simd::BlendRowsFunction blend_rows_ = simd::blend_rows_function();
  simd::BlendPixelsFunction blend_pixels_ = simd::blend_pixels_function();
  simd::BlendLanesFunction blend_lanes_ = simd::blend_lanes_function();
};

template <bool backward>
Kernel bind_simd(const Resize::Param& param, const Problem& problem) {
  const auto resizer = std::make_shared<const RowResizer>(tables_of(param, problem, backward),
                                                          fill_of(param, backward));
  const auto work = static_cast<int64_t>(std::min(resizer->flops() / 2, 1e15));
  const auto threads =
      static_cast<int>(std::min<int64_t>(threads_for(problem.threads, work), resizer->rows()));
  const auto run = [=](const KernelArgs& args) {
    parallel_ranges(threads, resizer->rows(), [&](int64_t begin, int64_t end, int piece) {
      auto* scratch = reinterpret_cast<float*>(args.workspace + piece * resizer->scratch_bytes());
      for (int64_t row = begin; row < end; ++row) {
        resizer->make_row(row, args.input<float>(0), args.output<float>(0), scratch);
      }
    });
  };
  return {.run = run,
          .workspace_bytes = threads * resizer->scratch_bytes(),
          .flops = resizer->flops(),
          .held_bytes = resizer->held_bytes()};
}

// For quantized images: each output block, such as a pixel of NHWC, is a copy of an input block.
Priority copies_priority(const Resize::Param& param, const Problem& problem) {
  return priority_if(!is_floating(problem.inputs[0].dtype) &&
                         param.options.mode == ResizeMode::Nearest &&
                         param.options.coordinates != ResizeCoordinates::TfCropAndResize,
                     Priority::Normal);
}

Kernel bind_copies(const Resize::Param& param, const Problem& problem) {
  std::vector<ResizeTable> tables = tables_of(param, problem, false);
  auto block = static_cast<int64_t>(size_of(problem.inputs[0].dtype));
  if (!tables.empty() && tables.back().is_identity()) {
    block *= tables.back().input_size;
    tables.pop_back();
  }
  const auto stack = std::make_shared<const TableStack>(std::move(tables), block);
  const auto run = [=, threads = threads_for(problem.threads, stack->outputs() * block / 4)](
                       const KernelArgs& args) {
    parallel_ranges(threads, stack->outputs(), [&](int64_t begin, int64_t end, int /*piece*/) {
      for (int64_t i = begin; i < end; ++i) {
        stack->for_each_source(i, [&](auto taps, double /*weight*/, int64_t offset, int64_t pitch) {
          std::memcpy(args.output<char>(0) + i * block,
                      args.input<char>(0) + offset + taps[0].index * pitch, block);
        });
      }
    });
  };
  return {.run = run, .held_bytes = stack->held_bytes()};
}

}  // namespace

std::span<const Algorithm<Resize::Param>> Resize::algorithms() {
  static constexpr Algorithm<Param> list[] = {
      {"reference",
       [](const Param&, const Problem& problem) {
         return priority_if(!is_half(problem.inputs[0].dtype), Priority::Reference);
       },
       bind_resize_reference<false>},
      {"simd", on_float32<Priority::Normal>, bind_simd<false>},
      {"copies", copies_priority, bind_copies},
  };
  return list;
}

std::span<const Algorithm<ResizeBackward::Param>> ResizeBackward::algorithms() {
  static constexpr Algorithm<Param> list[] = {
      {"reference", reference_on_reals, bind_resize_reference<true>},
      {"simd", on_float32<Priority::Normal>, bind_simd<true>},
  };
  return list;
}

}  // namespace graft::dnn
