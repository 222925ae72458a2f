#include "graft/graph/placement.h"

#include <algorithm>

#include "graft/dnn/row_copy.h"
#include "graft/graph/evaluate.h"

namespace graft {
namespace {

size_t element_size(const PlannedVar& var) { return size_of(var.facts.type.dtype); }

void see_as_rows(Buffer& buffer, size_t rows) {
  buffer.rows = buffer.rows == 0 || buffer.rows == rows ? rows : 1;
}

}  // namespace

Placement::Placement(const Schedule& schedule, SegmentBuilder& builder, const size_t& position,
                     const Boundary* previous, int threads)
    : schedule_(schedule),
      builder_(builder),
      position_(position),
      threads_(threads),
      handover_(schedule, builder, previous) {}

PlannedVar& Placement::enter(PlannedVar var) {
  PlannedVar& entered = vars_.emplace_back(std::move(var));
  by_id_.set(entered.var->id(), &entered);
  return entered;
}

PlannedVar& Placement::describe(SymbolVar var, const TensorLayout& layout) {
  return enter({var, {.type = {layout.dtype, layout.shape()}}, layout.bytes()});
}

void Placement::locate(PlannedVar& var, StepOperand operand) {
  var.at = operand;
  Buffer& buffer = builder_.buffer(operand.buffer);
  buffer.last = std::max(buffer.last, schedule_[var.var].last_read);
  if (operand.pitch != 0 || var.bytes != buffer.bytes) see_as_rows(buffer, operand.rows);
  if (schedule_.is_parameter(buffer.place.slot)) aliases_[buffer.place.slot].push_back(&var);
}

void Placement::make_known(PlannedVar& var, HostTensorND tensor) {
  const auto owner = std::make_shared<const HostTensorND>(std::move(tensor));
  var.facts.tensor = owner.get();
  locate(var, {builder_.add_buffer({.tensor = owner.get(), .owner = owner})});
}

PlannedVar& Placement::get(SymbolVar var) {
  if (PlannedVar* known = by_id_.find(var->id())) {
    known->at = builder_.resolved(known->at);
    return *known;
  }
  if (std::optional<PlannedVar> left = handover_.take(var)) {
    PlannedVar& taken = enter(std::move(*left));
    locate(taken, taken.at);
    return taken;
  }
  const Source& source = *var.owner().op().source();
  PlannedVar& planned = describe(var, source.weight->layout());
  if (source.kind == Source::Kind::Constant) planned.facts.tensor = &source.weight->value();
  locate(planned,
         {builder_.add_buffer({.place = {schedule_[var].slot}, .tensor = planned.facts.tensor})});
  return planned;
}

void Placement::deliver(PlannedVar& var) {
  for (const size_t output : schedule_[var.var].outputs) {
    const Place place{static_cast<Slot>(schedule_.first_output_slot + output)};
    builder_.segment().outputs.emplace_back(output, layout_of(var.facts.type));
    Buffer& buffer = builder_.buffer(var.at.buffer);
    if (buffer.place.slot == arena_slot && !buffer.is_carried && buffer.bytes == var.bytes) {
      buffer.place = place;
    } else {
      copy(var.var.owner(), var, {builder_.add_buffer({.place = place}), 0, 0, var.at.rows});
    }
  }
}

// The copy has the rows of `target`.
void Placement::copy(const OperatorNode& reason, PlannedVar& var, StepOperand target) {
  if (var.bytes == 0) return;
  const TensorLayout layout = layout_of(var.facts.type);
  const StepOperand source = use_as_rows(var, target.rows);
  target.element_size = source.element_size;
  see_as_rows(builder_.buffer(target.buffer), target.rows);
  dnn::Kernel kernel = dnn::row_copy(layout, target.rows, threads_);
  Segment::StepInfo info{&reason, kernel.algorithm, 0, 2 * var.bytes, {layout}};
  builder_.add_step(position_, std::move(kernel), {&source, 1}, {&target, 1}, std::move(info));
}

void Placement::move_to_arena(const OperatorNode& reason, PlannedVar& var) {
  const size_t buffer = builder_.add_arena_buffer(var.bytes, position_);
  copy(reason, var, {buffer, 0, 0, var.at.rows});
  locate(var, {buffer});
}

StepOperand Placement::use_as_rows(PlannedVar& var, size_t rows) {
  var.at = builder_.resolved(var.at);
  if (var.at.pitch != 0 && var.at.rows != rows) move_to_arena(var.var.owner(), var);
  see_as_rows(builder_.buffer(var.at.buffer), rows);
  StepOperand operand = var.at;
  operand.element_size = element_size(var);
  return operand;
}

StepOperand Placement::use(PlannedVar& var, int64_t row) {
  const size_t row_bytes = row * element_size(var);
  const bool has_rows = row > 0 && var.bytes > 0 && var.bytes % row_bytes == 0;
  return use_as_rows(var, has_rows ? var.bytes / row_bytes : 1);
}

std::optional<StepOperand> Placement::overwritable(const dnn::Kernel& kernel, Vars inputs,
                                                   const PlannedVar& output) {
  const auto may_overwrite = [&](size_t i) {
    return std::ranges::count(kernel.overwritable_inputs, i) > 0 &&
           inputs[i]->bytes == output.bytes && element_size(*inputs[i]) == element_size(output);
  };
  for (const size_t candidate : kernel.overwritable_inputs) {
    GRAFT_CHECK(candidate < inputs.size(), "the kernel has no input ", candidate, " to overwrite");
    const size_t index = inputs[candidate]->at.buffer;
    const Buffer& buffer = builder_.buffer(index);
    bool is_free =
        buffer.place.slot == arena_slot && buffer.last == position_ && buffer.bytes == output.bytes;
    for (size_t i = 0; i < inputs.size() && is_free; ++i) {
      is_free = inputs[i]->at.buffer != index || may_overwrite(i);
    }
    if (is_free) return StepOperand{index};
  }
  return std::nullopt;
}

// Updates wait for the readers, so a copy is rare.
StepOperand Placement::prepare_update(SymbolVar parameter, Vars operands) {
  const Slot slot = schedule_[parameter].slot;
  for (const SymbolVar alias : handover_.aliases_of(slot)) {
    if (schedule_[alias].last_read > position_) get(alias);
  }
  for (PlannedVar* var : std::exchange(aliases_[slot], {})) {
    const bool is_operand = std::ranges::find(operands, var) != operands.end();
    if (schedule_[var->var].last_read > position_ || is_operand) move_to_arena(node(), *var);
  }
  return {builder_.add_buffer({.place = {slot}})};
}

void Placement::view(const View& view, PlannedVar& whole) {
  for (size_t i = 0; i < view.offsets.size(); ++i) {
    PlannedVar& part = get(node().output(i));
    if (part.bytes == 0) continue;
    StepOperand operand = part.bytes == whole.bytes && element_size(part) == element_size(whole)
                              ? whole.at
                              : use(whole);
    operand.offset += view.offsets[i];
    locate(part, operand);
  }
}

void Placement::split(const Partition& partition, PlannedVar& whole) {
  const StepOperand source = use_as_rows(whole, partition.rows);
  const size_t pitch =
      source.pitch != 0 || partition.rows == 1 ? source.pitch : whole.bytes / partition.rows;
  for (size_t i = 0; i < partition.offsets.size(); ++i) {
    PlannedVar& part = get(node().output(i));
    if (part.bytes == 0) continue;
    locate(part, {source.buffer, source.offset + partition.offsets[i], pitch, partition.rows});
  }
}

// True if it has a buffer of this segment to itself, and every step so far takes it with a pitch.
bool Placement::can_nest(const PlannedVar& part, size_t rows) {
  const Buffer& buffer = builder_.buffer(builder_.resolved(part.at).buffer);
  return buffer.place.slot == arena_slot && !buffer.is_carried && buffer.bytes == part.bytes &&
         (rows == 1 || buffer.rows == rows);
}

bool Placement::join(const Partition& partition, Vars parts) {
  const size_t rows = partition.rows;
  const auto gains = [&](PlannedVar* part) { return part->at.pitch != 0 || can_nest(*part, rows); };
  if (std::ranges::none_of(parts, gains)) return false;
  PlannedVar& whole = get(node().output());
  const size_t buffer = builder_.add_whole(whole.bytes, position_);
  locate(whole, {buffer});
  see_as_rows(builder_.buffer(buffer), rows);
  for (size_t i = 0; i < parts.size(); ++i) {
    PlannedVar& part = *parts[i];
    const StepOperand target{buffer, partition.offsets[i], rows > 1 ? whole.bytes / rows : 0, rows};
    const size_t own = builder_.resolved(part.at).buffer;
    if (own != buffer && can_nest(part, rows)) {
      builder_.nest(own, target);
    } else {
      copy(node(), part, target);
    }
  }
  return true;
}

std::shared_ptr<const LiveTensors> Placement::finish() {
  handover_.reserve_the_rest();
  builder_.finish();
  return position_ < schedule_.nodes.size() ? handover_.pass_on(vars_, position_) : nullptr;
}

}  // namespace graft
