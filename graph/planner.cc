#include "graft/graph/planner.h"

#include <algorithm>
#include <deque>

#include "graft/graph/evaluate.h"
#include "graft/graph/segment_builder.h"

namespace graft {
namespace {

using Operand = SegmentBuilder::Operand;
using Tensors = std::span<const HostTensorND* const>;

// A result up to this size that follows from shapes and constants is computed while planning.
constexpr size_t most_folded_elements = 256;

Operand operand_of(const PlannedVar& var) { return {var.buffer, var.offset}; }

TensorLayout layout_of(const PlannedVar& var) {
  return {var.facts.type.shape.known(), var.facts.type.dtype};
}

class Planner {
 public:
  Planner(const Executable& executable, int threads)
      : network_(executable.network()),
        program_(executable.program()),
        schedule_(program_.schedule),
        threads_(threads),
        builder_(executable.options().poison_memory),
        by_id_(schedule_.vars.size()) {}

  void start(Tensors inputs);
  void resume(const Boundary& previous, Tensors arrived);
  std::shared_ptr<const Segment> plan();

 private:
  const Schedule::Node& entry() const { return schedule_.nodes[position_]; }
  const OperatorNode& node() const { return *entry().node; }

  PlannedVar& describe(SymbolVar var, const TensorLayout& layout);
  void locate(PlannedVar& var, Operand operand);
  void make_known(PlannedVar& var, HostTensorND tensor);
  PlannedVar& get(SymbolVar var);
  void deliver(PlannedVar& var);

  bool plan_node();
  bool should_evaluate(const std::vector<TensorLayout>& outputs) const;
  void plan_view(const View& view);
  void plan_kernel(dnn::Kernel kernel, const dnn::Problem& problem);
  bool is_lasting(const PlannedVar& var) const;
  void pack_lasting_inputs(dnn::Kernel& kernel, std::vector<Operand>& inputs);
  std::optional<Operand> overwritable_input(const dnn::Kernel& kernel, const PlannedVar& output);
  Operand prepare_update(size_t input);
  void close(Boundary& boundary);

  const Network& network_;
  Executable::Program& program_;
  const Schedule& schedule_;
  int threads_;
  SegmentBuilder builder_;
  std::deque<PlannedVar> vars_;
  std::vector<PlannedVar*> by_id_;
  // The variables that lie in each parameter's memory, by its slot.
  std::unordered_map<Slot, std::vector<PlannedVar*>> aliases_;
  size_t position_ = 0;
  // Of the node at `position_`: the facts of all its inputs, and those that its kernel gets.
  std::vector<const Facts*> facts_;
  std::vector<PlannedVar*> data_;
  // What the segment ends on.
  std::vector<PlannedVar*> reads_;
  DynamicKernel dynamic_kernel_;
};

PlannedVar& Planner::describe(SymbolVar var, const TensorLayout& layout) {
  vars_.push_back({var, {.type = {layout.dtype, layout.shape()}}, layout.bytes()});
  return *(by_id_[var->id()] = &vars_.back());
}

void Planner::locate(PlannedVar& var, Operand operand) {
  var.buffer = operand.buffer;
  var.offset = operand.offset;
  Buffer& buffer = builder_.buffer(operand.buffer);
  buffer.last = std::max(buffer.last, schedule_[var.var].last_read);
  if (buffer.place.slot >= schedule_.first_output_slot) aliases_[buffer.place.slot].push_back(&var);
}

void Planner::make_known(PlannedVar& var, HostTensorND tensor) {
  const auto owner = std::make_shared<const HostTensorND>(std::move(tensor));
  var.facts.tensor = owner.get();
  locate(var, {builder_.add_buffer({.tensor = owner.get(), .owner = owner})});
}

// Constants and parameters enter a segment when a node first mentions them.
PlannedVar& Planner::get(SymbolVar var) {
  if (by_id_[var->id()] != nullptr) return *by_id_[var->id()];
  const Source& source = *var.owner().op().source();
  PlannedVar& planned = describe(var, source.weight->layout());
  if (source.kind == Source::Kind::Constant) planned.facts.tensor = &source.weight->value();
  locate(planned,
         {builder_.add_buffer({.place = {schedule_[var].slot}, .tensor = planned.facts.tensor})});
  return planned;
}

// Gets a variable that has just been placed into the outputs of the network that it is.
void Planner::deliver(PlannedVar& var) {
  for (const size_t output : schedule_[var.var].outputs) {
    const Place place{static_cast<Slot>(schedule_.first_output_slot + output)};
    builder_.segment().outputs.emplace_back(output, layout_of(var));
    Buffer& buffer = builder_.buffer(var.buffer);
    if (buffer.place.slot == arena_slot && !buffer.is_carried && buffer.bytes == var.bytes) {
      buffer.place = place;
    } else {
      builder_.add_copy(position_, var.var.owner(), operand_of(var),
                        {builder_.add_buffer({.place = place})}, layout_of(var), threads_);
    }
  }
}

void Planner::start(Tensors inputs) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    const SymbolVar input = network_.inputs[i];
    PlannedVar& var = describe(input, inputs[i]->layout());
    if (schedule_[input].is_value) {
      make_known(var, inputs[i]->clone());
    } else {
      locate(var, {builder_.add_buffer({.place = {schedule_[input].slot}})});
    }
  }
  for (size_t i = 0; i < network_.outputs.size(); ++i) {
    const SymbolVar var = network_.outputs[i].var;
    const std::vector<size_t>& outputs = schedule_[var].outputs;
    if (var.owner().op().source() && !outputs.empty() && outputs[0] == i) deliver(get(var));
  }
}

void Planner::resume(const Boundary& previous, Tensors arrived) {
  position_ = previous.position;
  for (size_t i = 1; i < previous.buffers.size(); ++i) builder_.add_buffer(previous.buffers[i]);
  for (const PlannedVar& carried : previous.vars) {
    PlannedVar& var = *(by_id_[carried.var->id()] = &vars_.emplace_back(carried));
    locate(var, operand_of(var));
  }
  if (!previous.kernel.run) {
    for (size_t i = 0; i < arrived.size(); ++i) {
      make_known(get(previous.reads[i].var), arrived[i]->clone());
    }
    return;
  }
  for (size_t i = 0; i < arrived.size(); ++i) {
    const TensorType& promised = node().output(i).type();
    GRAFT_CHECK(
        promised.dtype == arrived[i]->dtype() && !differ(promised.shape, arrived[i]->shape()),
        node(), ": expected output ", i, " to be ", promised, ", got ", arrived[i]->layout());
    PlannedVar& var = describe(node().output(i), arrived[i]->layout());
    locate(var, {builder_.add_buffer({.place = {static_cast<Slot>(entry().slot + i)}})});
    deliver(var);
  }
  ++position_;
}

bool Planner::should_evaluate(const std::vector<TensorLayout>& outputs) const {
  const auto is_known = [](const PlannedVar* var) { return var->facts.tensor != nullptr; };
  const auto is_small = [](const auto& out) {
    return out.total_nr_elems() <= most_folded_elements;
  };
  return entry().traits.is_pure() && std::ranges::all_of(data_, is_known) &&
         (entry().feeds_value || std::ranges::all_of(outputs, is_small));
}

void Planner::plan_view(const View& view) {
  for (size_t i = 0; i < view.offsets.size(); ++i) {
    PlannedVar& output = get(node().output(i));
    if (output.bytes > 0) locate(output, {data_[0]->buffer, data_[0]->offset + view.offsets[i]});
  }
}

bool Planner::is_lasting(const PlannedVar& var) const {
  const Source* source = var.var.owner().op().source();
  return source != nullptr && source->weight != nullptr && !schedule_[var.var].is_updated &&
         !source->weight->is_shared_with_user();
}

void Planner::pack_lasting_inputs(dnn::Kernel& kernel, std::vector<Operand>& inputs) {
  Segment& segment = builder_.segment();
  for (dnn::Packing& packing : std::exchange(kernel.packings, {})) {
    const size_t index = packing.input;
    if (!is_lasting(*data_.at(index))) {
      kernel.packings.push_back(std::move(packing));
      continue;
    }
    const Source& source = *data_[index]->var.owner().op().source();
    Place place;
    if (source.kind == Source::Kind::Constant) {
      auto packed = program_.packed_constant(*source.weight, packing);
      place.offset = reinterpret_cast<uintptr_t>(packed->data());
      segment.constant_packings.push_back({&node(), source.weight, std::move(packing), packed});
    } else {
      place.slot = program_.packed_parameter_slot(*source.weight, packing);
      segment.parameter_packings.push_back({source.weight.get(), std::move(packing), place.slot});
    }
    segment.held_bytes += 4 * sizeof(Segment::ConstantPacking);
    inputs[index] = {builder_.add_buffer({.place = place})};
  }
}

std::optional<Operand> Planner::overwritable_input(const dnn::Kernel& kernel,
                                                   const PlannedVar& output) {
  const auto may_overwrite = [&](size_t i) {
    return std::ranges::count(kernel.overwritable_inputs, i) > 0 &&
           data_[i]->bytes == output.bytes &&
           size_of(data_[i]->facts.type.dtype) == size_of(output.facts.type.dtype);
  };
  for (const size_t candidate : kernel.overwritable_inputs) {
    const size_t index = data_.at(candidate)->buffer;
    const Buffer& buffer = builder_.buffer(index);
    bool is_free =
        buffer.place.slot == arena_slot && buffer.last == position_ && buffer.bytes == output.bytes;
    for (size_t i = 0; i < data_.size() && is_free; ++i) {
      is_free = data_[i]->buffer != index || may_overwrite(i);
    }
    if (is_free) return Operand{index};
  }
  return std::nullopt;
}

// Moves whatever is still needed of a parameter's old value into the arena, and gives the
// parameter's own memory. Updates wait for the readers, so this is rare.
Operand Planner::prepare_update(size_t input) {
  const Slot slot = schedule_[node().input(input)].slot;
  const auto operands = std::span(data_).subspan(node().outputs().size());
  for (PlannedVar* var : std::exchange(aliases_[slot], {})) {
    const bool is_operand = std::ranges::find(operands, var) != operands.end();
    if (schedule_[var->var].last_read <= position_ && !is_operand) continue;
    const Operand copy{builder_.add_arena_buffer(var->bytes, position_)};
    builder_.add_copy(position_, node(), operand_of(*var), copy, layout_of(*var), threads_);
    locate(*var, copy);
  }
  return {builder_.add_buffer({.place = {slot}})};
}

void Planner::plan_kernel(dnn::Kernel kernel, const dnn::Problem& problem) {
  const bool updates = entry().traits.updates_parameter;
  // The memory of the first outputs, where that is an input's.
  std::vector<Operand> reused;
  if (updates) {
    for (size_t i = 0; i < node().outputs().size(); ++i) reused.push_back(prepare_update(i));
  } else if (const auto input = overwritable_input(kernel, get(node().output()))) {
    reused.push_back(*input);
  }
  Segment::StepInfo info{&node(), kernel.algorithm, kernel.flops,
                         0,       problem.outputs,  kernel.is_int8};
  std::vector<Operand> inputs;
  std::vector<Operand> outputs;
  for (const PlannedVar* var : data_) {
    const bool is_updated = updates && inputs.size() < reused.size();
    inputs.push_back(is_updated ? reused[inputs.size()] : operand_of(*var));
    info.bytes += var->bytes;
  }
  for (const SymbolVar output : node().outputs()) {
    PlannedVar& var = get(output);
    locate(var, outputs.size() < reused.size()
                    ? reused[outputs.size()]
                    : Operand{builder_.add_arena_buffer(var.bytes, position_)});
    outputs.push_back(operand_of(var));
    info.bytes += var.bytes;
  }
  pack_lasting_inputs(kernel, inputs);
  builder_.add_step(position_, dnn::with_inline_packing(std::move(kernel), inputs.size()), inputs,
                    outputs, std::move(info), entry().slot);
}

// False if the segment must end here.
bool Planner::plan_node() {
  const Operator& op = node().op();
  dnn::Problem problem{.threads = threads_};
  facts_.clear();
  data_.clear();
  for (size_t i = 0; i < node().inputs().size(); ++i) {
    PlannedVar& var = get(node().input(i));
    facts_.push_back(&var.facts);
    const Use use = op.use(i);
    if (use == Use::Value && var.facts.tensor == nullptr) reads_.push_back(&var);
    if (use != Use::Data) continue;
    if (is_lasting(var)) problem.lasting_inputs.push_back(data_.size());
    data_.push_back(&var);
  }
  if (!reads_.empty()) return false;
  if (entry().traits.dynamic_shapes) {
    op.infer(Inference(facts_));
    dynamic_kernel_ = std::get<DynamicKernel>(bind_operator(op, facts_, problem, program_.policy));
    reads_ = data_;
    return false;
  }

  problem.outputs = infer_layouts(op, facts_);
  GRAFT_CHECK(problem.outputs.size() == node().outputs().size(), "expected the shape rule to give ",
              node().outputs().size(), " outputs as before, got ", problem.outputs.size());
  size_t bytes = 0;
  for (size_t i = 0; i < problem.outputs.size(); ++i) {
    bytes |= describe(node().output(i), problem.outputs[i]).bytes;
  }
  if (!entry().runs) return true;
  if (should_evaluate(problem.outputs)) {
    std::vector<HostTensorND> results = evaluate(op, facts_, program_.policy, threads_);
    for (size_t i = 0; i < results.size(); ++i) {
      make_known(get(node().output(i)), std::move(results[i]));
    }
  } else if (bytes != 0) {
    Implementation implementation = bind_operator(op, facts_, problem, program_.policy);
    if (const View* view = std::get_if<View>(&implementation)) {
      plan_view(*view);
    } else {
      plan_kernel(std::get<dnn::Kernel>(std::move(implementation)), problem);
    }
  }
  for (const SymbolVar output : node().outputs()) deliver(get(output));
  return true;
}

void Planner::close(Boundary& boundary) {
  boundary.position = position_;
  boundary.kernel = std::move(dynamic_kernel_);
  for (const PlannedVar* var : reads_) {
    boundary.reads.push_back({var->var, layout_of(*var), builder_.place(operand_of(*var))});
  }
  std::unordered_map<size_t, size_t> new_indices{{0, 0}};
  boundary.buffers.emplace_back();
  size_t& held_bytes = builder_.segment().held_bytes;
  for (const PlannedVar& var : vars_) {
    if (schedule_[var.var].last_mention < position_) continue;
    PlannedVar& carried = boundary.vars.emplace_back(var);
    held_bytes += 4 * sizeof(PlannedVar) + sizeof(Buffer);
    const Buffer& buffer = builder_.buffer(var.buffer);
    if (buffer.place.slot == arena_slot && schedule_[var.var].last_read < position_) {
      carried.buffer = carried.offset = 0;
      continue;
    }
    const auto [index, is_new] = new_indices.try_emplace(var.buffer, boundary.buffers.size());
    carried.buffer = index->second;
    if (!is_new) continue;
    boundary.buffers.push_back(buffer);
    boundary.buffers.back().is_carried = true;
    if (buffer.owner != nullptr) held_bytes += sizeof(HostTensorND) + buffer.owner->bytes();
  }
}

std::shared_ptr<const Segment> Planner::plan() {
  try {
    while (position_ < schedule_.nodes.size() && plan_node()) ++position_;
  } catch (...) {
    rethrow_naming(node());
  }
  builder_.finish();
  if (position_ < schedule_.nodes.size()) close(builder_.segment().boundary.emplace());
  builder_.segment().id = ++program_.nr_segments;
  return builder_.take();
}

}  // namespace

std::shared_ptr<const Segment> plan_segment(const Executable& executable, const Boundary* previous,
                                            Tensors arrived, int threads) {
  Planner planner(executable, threads);
  if (previous != nullptr) {
    planner.resume(*previous, arrived);
  } else {
    planner.start(arrived);
  }
  return planner.plan();
}

}  // namespace graft
