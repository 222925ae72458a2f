#include "graft/dnn/chain_stage.h"

#include <new>

#include "graft/dnn/processor.h"
#include "graft/dnn/simd/elemwise.h"
#include "graft/dnn/thread_pool.h"

namespace graft::dnn {
namespace {

using Home = ChainValue::Home;

constexpr int64_t float_size = sizeof(float);
// Below this, calling a function costs too much beside running it.
constexpr int64_t smallest_tile = 256;
constexpr int64_t short_row = 128;

// Half of L1 holds a tile of every operand, which leaves room for the lines on their way in.
int64_t tile_area(size_t nr_operands) {
  const auto fitting = static_cast<int64_t>(cache_sizes().l1 / 2 / sizeof(float) / nr_operands);
  return std::clamp(fitting / smallest_tile * smallest_tile, smallest_tile,
                    TileReader::tile_bytes / float_size);
}

// Adjacent axes that each layout either has or lacks together are one. Gives the sizes of those,
// innermost first, and each layout's strides along them in bytes.
std::vector<int64_t> merge_axes(const TensorShape& shape, const std::vector<TensorLayout>& layouts,
                                std::vector<std::vector<int64_t>>& strides) {
  std::vector<int64_t> sizes;
  strides.resize(layouts.size());
  for (int axis = shape.ndim; axis-- > 0;) {
    if (shape[axis] == 1) continue;
    bool continues = !sizes.empty();
    for (size_t i = 0; i < layouts.size() && continues; ++i) {
      continues = (layouts[i].stride[axis] == 0) == (strides[i].back() == 0);
    }
    if (continues) {
      sizes.back() *= shape[axis];
      continue;
    }
    sizes.push_back(shape[axis]);
    for (size_t i = 0; i < layouts.size(); ++i) {
      strides[i].push_back(layouts[i].stride[axis] *
                           static_cast<int64_t>(size_of(layouts[i].dtype)));
    }
  }
  // So that there are always columns and rows.
  sizes.resize(std::max<size_t>(sizes.size(), 2), 1);
  for (std::vector<int64_t>& list : strides) list.resize(sizes.size());
  return sizes;
}

}  // namespace

std::byte* address_of(Home home, size_t place, const KernelArgs& args) {
  if (home == Home::Input) return const_cast<std::byte*>(args.input<std::byte>(place));
  return home == Home::Output ? args.output<std::byte>(place) : args.workspace + place;
}

int64_t ChainStage::Read::offset_at(int64_t position) const {
  int64_t offset = position * dense_stride;
  for (const Axis& axis : axes) offset += position / axis.period % axis.size * axis.stride_bytes;
  return offset;
}

ChainStage::ChainStage(const ElemwiseChain::Param& param, std::span<const size_t> members,
                       std::span<const ChainValue> values, int threads) {
  add_steps(param, members, values);
  assign_buffers();
  // Shapes may differ in leading axes of size 1.
  const auto rank = [&](const Step& step) { return values[step.value].layout.ndim; };
  const TensorShape& shape = values[std::ranges::max_element(steps_, {}, rank)->value].layout;
  cut_into_tiles(shape, values);
  int64_t cost = 0;
  for (const size_t member : members) cost += vector_cost(param.steps[member].function.mode);
  threads_ = threads_for(threads, static_cast<int64_t>(shape.total_nr_elems()) * cost);
}

void ChainStage::add_steps(const ElemwiseChain::Param& param, std::span<const size_t> members,
                           std::span<const ChainValue> values) {
  const size_t nr_inputs = values.size() - param.steps.size();
  std::vector<bool> is_at_hand(values.size());
  for (const size_t member : members) {
    const auto& [function, operands] = param.steps[member];
    const ChainValue& result = values[nr_inputs + member];
    Step step{.function = simd::elemwise_function(function.mode),
              .blank = {.alpha = function.alpha, .beta = function.beta},
              .value = nr_inputs + member,
              .home = result.home,
              .place = result.place};
    if (result.home != Home::Nowhere && result.layout.dtype != DType::Float32) {
      step.narrow = fast_converter(DType::Float32, result.layout.dtype);
    }
    for (size_t k = 0; k < step.operands.size(); ++k) {
      const size_t value = operands[std::min(k, operands.size() - 1)];
      step.operands[k] = value;
      if (!is_at_hand[value]) reads_.push_back({value, values[value].home, values[value].place});
      is_at_hand[value] = true;
    }
    is_at_hand[step.value] = true;
    steps_.push_back(step);
  }
}

// A step may take the buffer of an operand that it is the last to read.
void ChainStage::assign_buffers() {
  std::vector<size_t> busy_until;
  for (size_t i = 0; i < steps_.size(); ++i) {
    Step& step = steps_[i];
    if (step.home != Home::Nowhere && step.narrow == nullptr) continue;
    size_t last = i;
    for (size_t later = i + 1; later < steps_.size(); ++later) {
      if (std::ranges::count(steps_[later].operands, step.value) > 0) last = later;
    }
    const auto free = std::ranges::find_if(busy_until, [&](size_t until) { return until <= i; });
    const auto buffer = static_cast<size_t>(free - busy_until.begin());
    busy_until.resize(std::max(busy_until.size(), buffer + 1));
    busy_until[buffer] = last;
    step.buffer = buffer;
  }
  nr_buffers_ = busy_until.size();
}

void ChainStage::cut_into_tiles(const TensorShape& shape, std::span<const ChainValue> values) {
  std::vector<TensorLayout> layouts;
  size_t nr_operands = nr_buffers_ + 1;
  for (const Read& read : reads_) {
    layouts.push_back(values[read.value].layout.broadcast_to(shape));
    if (values[read.value].layout.total_nr_elems() > 1) ++nr_operands;
  }
  std::vector<std::vector<int64_t>> strides;
  const std::vector<int64_t> sizes = merge_axes(shape, layouts, strides);
  std::vector<int64_t> periods{1};
  for (const int64_t size : sizes) periods.push_back(periods.back() * size);

  // A value for each row would have to be spread out anew for every tile of several rows.
  const int64_t area = tile_area(nr_operands);
  const bool spreads = std::ranges::any_of(
      strides, [](const auto& along) { return along[0] == 0 && along[1] != 0; });
  const bool joins_rows = sizes[0] < short_row || (sizes[0] <= area / 2 && !spreads);
  LoopNest nest;
  for (size_t i = sizes.size(); i-- > 0;) nest.push_back({sizes[i], {periods[i]}});
  const Loop columns = take_innermost(nest);
  const Loop rows = joins_rows ? take_innermost(nest) : Loop{};
  tiles_.emplace(std::move(nest), rows, columns, area, area);

  for (size_t i = 0; i < reads_.size(); ++i) {
    Read& read = reads_[i];
    const TensorLayout& own = values[read.value].layout;
    const bool is_dense = own.total_nr_elems() == shape.total_nr_elems();
    if (is_dense) read.dense_stride = static_cast<int64_t>(size_of(own.dtype));
    for (size_t axis = 0; axis < sizes.size() && !is_dense; ++axis) {
      if (strides[i][axis] != 0)
        read.axes.push_back({sizes[axis], periods[axis], strides[i][axis]});
    }
    read.reader = TileReader(own.dtype, DType::Float32,
                             {joins_rows ? strides[i][1] : 0, strides[i][0]}, rows.size, sizes[0]);
    if (read.reader.needs_buffer()) read.buffer = nr_buffers_++;
    for (Step& step : steps_) {
      for (size_t k = 0; k < step.operands.size() && read.reader.repeats(); ++k) {
        if (step.operands[k] == read.value) step.blank.masks[k] = ElemwiseRun::repeated;
      }
    }
  }
}

size_t ChainStage::held_bytes() const {
  return sizeof(*this) + reads_.capacity() * sizeof(Read) + steps_.capacity() * sizeof(Step);
}

void ChainStage::run_tiles(const KernelArgs& args, std::byte* scratch, int64_t begin,
                           int64_t end) const {
  auto* buffers = reinterpret_cast<TileReader::Buffer*>(scratch);
  for (size_t i = 0; i < nr_buffers_; ++i) new (buffers + i) TileReader::Buffer;
  // The present tile of each value.
  const void* tiles[ElemwiseChain::max_inputs + ElemwiseChain::max_steps];
  tiles_->for_each_tile(begin, end, [&](const Offsets& at, int64_t rows, int64_t columns) {
    const int64_t position = at[0];
    for (const Read& read : reads_) {
      const std::byte* source = address_of(read.home, read.place, args) + read.offset_at(position);
      tiles[read.value] = read.reader.needs_buffer()
                              ? read.reader.read(source, rows, columns, buffers[read.buffer])
                              : source;
    }
    for (const Step& step : steps_) {
      ElemwiseRun run = step.blank;
      for (size_t k = 0; k < run.inputs.size(); ++k) run.inputs[k] = tiles[step.operands[k]];
      run.output = step.buffer ? buffers[*step.buffer].bytes
                               : address_of(step.home, step.place, args) + position * float_size;
      run.count = rows * columns;
      step.function(run);
      tiles[step.value] = run.output;
      if (step.narrow == nullptr) continue;
      step.narrow(run.output, address_of(step.home, step.place, args) + position, run.count);
    }
  });
}

void ChainStage::operator()(const KernelArgs& args, std::byte* scratch) const {
  if (threads_ == 1) return run_tiles(args, scratch, 0, tiles_->nr_tiles());
  parallel_ranges(threads_, tiles_->nr_tiles(), [&](int64_t begin, int64_t end, int piece) {
    run_tiles(args, scratch + piece * nr_buffers_ * sizeof(TileReader::Buffer), begin, end);
  });
}

}  // namespace graft::dnn
