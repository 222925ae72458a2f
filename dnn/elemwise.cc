#include "graft/dnn/elemwise.h"

#include "graft/dnn/cast.h"
#include "graft/dnn/element.h"
#include "graft/dnn/elemwise_run.h"
#include "graft/dnn/elemwise_table.h"
#include "graft/dnn/simd/elemwise.h"
#include "graft/dnn/thread_pool.h"
#include "graft/dnn/tile_reader.h"

namespace graft::dnn {
namespace {

using Mode = Elemwise::Mode;

int64_t element_size(DType dtype) { return static_cast<int64_t>(size_of(dtype)); }

DType widest(DType dtype) {
  return visit_dtype(dtype, []<class T>() { return dtype_of<Widest<T>>; });
}

// The output, then the inputs in its shape.
std::vector<TensorLayout> operands_of(const Problem& problem) {
  std::vector<TensorLayout> operands;
  operands.reserve(problem.inputs.size() + 1);
  operands.push_back(problem.outputs[0]);
  for (const TensorLayout& input : problem.inputs) {
    operands.push_back(input.broadcast_to(problem.outputs[0]));
  }
  return operands;
}

Kernel with_traits(const Problem& problem, std::function<void(const KernelArgs&)> run) {
  const TensorLayout& output = problem.outputs[0];
  const size_t count = output.total_nr_elems();
  Kernel kernel{.run = std::move(run), .flops = static_cast<double>(count)};
  for (size_t i = 0; i < problem.inputs.size(); ++i) {
    const TensorLayout& input = problem.inputs[i];
    if (input.total_nr_elems() == count && input.dtype == output.dtype && input.is_contiguous()) {
      kernel.overwritable_inputs.push_back(i);
    }
  }
  return kernel;
}

Kernel bind_reference(const Elemwise::Param& param, const Problem& problem) {
  const DType wide = widest(problem.inputs.back().dtype);
  const ElemwiseFunction function = scalar_function(param.mode, wide);
  std::array<ConvertRun, 3> widen{};
  for (size_t k = 0; k < problem.inputs.size(); ++k) {
    widen[k] = reference_converter(problem.inputs[k].dtype, wide);
  }
  const ConvertRun narrow = reference_converter(wide, problem.outputs[0].dtype);
  return with_traits(problem, [=, operands = operands_of(problem)](const KernelArgs& args) {
    alignas(8) std::byte values[4][8];
    const ElemwiseRun run{.inputs = {values[0], values[1], values[2]},
                          .output = values[3],
                          .count = 1,
                          .alpha = param.alpha,
                          .beta = param.beta};
    const auto count = static_cast<int64_t>(operands[0].total_nr_elems());
    const size_t output_size = size_of(operands[0].dtype);
    for (int64_t i = 0; i < count; ++i) {
      for (size_t k = 0; k + 1 < operands.size(); ++k) {
        widen[k](args.input<std::byte>(k) + byte_offset_of(operands[k + 1], i), values[k], 1);
      }
      function(run);
      narrow(run.output, args.output<std::byte>(0) + i * output_size, 1);
    }
  });
}

// A function with the type that it computes in.
struct Computation {
  ElemwiseFunction function;
  DType dtype;
  // Roughly, in additions of floats.
  int64_t cost;
};

Computation choose_computation(Mode mode, DType dtype) {
  if (dtype == DType::Float32 || is_half(dtype)) {
    if (const ElemwiseFunction function = simd::elemwise_function(mode)) {
      return {function, DType::Float32, vector_cost(mode)};
    }
  }
  return {scalar_function(mode, widest(dtype)), widest(dtype), 8};
}

// Short rows are run several at a time. So are middling ones if that copies no input for each tile,
// as with an operand for each channel of NHWC.
bool runs_rows_together(const LoopNest& outer, const Loop& columns) {
  if (columns.size < 128) return true;
  if (columns.size > 512 || outer.empty() || outer.back().size < 32) return false;
  return std::ranges::equal(outer.back().stride, columns.stride, [&](int64_t row, int64_t column) {
    return row == 0 || row == column * columns.size;
  });
}

// A tile is part of one row, or several whole rows, so it is consecutive in the output.
class TiledKernel {
 public:
  TiledKernel(const Elemwise::Param& param, const Problem& problem)
      : computation_(choose_computation(param.mode, problem.inputs.back().dtype)),
        blank_{.alpha = param.alpha, .beta = param.beta},
        arity_(problem.inputs.size()) {
    LoopNest nest = collapse(operands_of(problem));
    threads_ = threads_for(problem.threads, nr_steps(nest) * computation_.cost);
    const Loop columns = take_innermost(nest);
    const Loop rows = runs_rows_together(nest, columns) ? take_innermost(nest) : Loop{};
    if (problem.outputs[0].dtype != computation_.dtype) {
      narrow_ = fast_converter(computation_.dtype, problem.outputs[0].dtype);
    }
    bool buffered = narrow_ != nullptr;
    for (size_t k = 0; k < arity_; ++k) {
      readers_[k] =
          TileReader(problem.inputs[k].dtype, computation_.dtype,
                     {rows.stride[k + 1], columns.stride[k + 1]}, rows.size, columns.size);
      if (readers_[k].repeats()) blank_.masks[k] = ElemwiseRun::repeated;
      buffered |= readers_[k].needs_whole_buffer();
    }
    // Without buffers, tiles serve only to share out the work.
    int64_t area = TileReader::tile_bytes / element_size(computation_.dtype);
    if (!buffered) area = threads_ > 1 ? 2 * area : rows.size * columns.size;
    tiles_.emplace(std::move(nest), rows, columns, area, area);
  }

  void operator()(const KernelArgs& args) const {
    if (threads_ == 1) return run_tiles(args, 0, tiles_->nr_tiles());
    parallel_ranges(threads_, tiles_->nr_tiles(),
                    [&](int64_t begin, int64_t end, int) { run_tiles(args, begin, end); });
  }

 private:
  void run_tiles(const KernelArgs& args, int64_t begin, int64_t end) const {
    std::array<TileReader::Buffer, 3> buffers;
    alignas(memory_alignment) std::byte wide_results[TileReader::tile_bytes];
    ElemwiseRun run = blank_;
    tiles_->for_each_tile(begin, end, [&](const Offsets& at, int64_t rows, int64_t columns) {
      for (size_t k = 0; k < arity_; ++k) {
        const std::byte* source = args.input<std::byte>(k) + at[k + 1];
        run.inputs[k] = readers_[k].read(source, rows, columns, buffers[k]);
      }
      std::byte* output = args.output<std::byte>(0) + at[0];
      run.output = narrow_ != nullptr ? wide_results : output;
      run.count = rows * columns;
      computation_.function(run);
      if (narrow_ != nullptr) narrow_(wide_results, output, run.count);
    });
  }

  Computation computation_;
  ElemwiseRun blank_;
  size_t arity_;
  int threads_ = 1;
  std::array<TileReader, 3> readers_;
  ConvertRun narrow_ = nullptr;
  std::optional<TiledNest> tiles_;
};

Kernel bind_tiled(const Elemwise::Param& param, const Problem& problem) {
  return with_traits(problem, TiledKernel(param, problem));
}

template <Priority Claim>
Priority priority(const Elemwise::Param& param, const Problem& problem) {
  const ElemwiseInfo& function = info(param.mode);
  const bool applies =
      std::ssize(problem.inputs) == function.arity && function.accepts(problem.inputs.back().dtype);
  return applies ? Claim : Priority::NotApplicable;
}

}  // namespace

std::span<const Algorithm<Elemwise::Param>> Elemwise::algorithms() {
  static constexpr Algorithm<Param> list[] = {
      {"reference", priority<Priority::Reference>, bind_reference},
      {"tiled", priority<Priority::Normal>, bind_tiled},
  };
  return list;
}

}  // namespace graft::dnn
