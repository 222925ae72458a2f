#include "graft/graph/handover.h"

#include <algorithm>

#include "graft/graph/id_map.h"

namespace graft {

struct LiveTensors {
  struct Memory {
    Buffer buffer;
    size_t nr_vars;
  };

  struct Alias {
    SymbolVar var;
    const Alias* next;
  };

  explicit LiveTensors(const LiveTensors* earlier)
      : vars(earlier != nullptr ? &earlier->vars : nullptr),
        buffers(earlier != nullptr ? &earlier->buffers : nullptr),
        aliases(earlier != nullptr ? &earlier->aliases : nullptr),
        next_number(earlier != nullptr ? earlier->next_number : 1) {}

  // By `VarNode::id`, by number and by slot. What has died stays, since nothing asks for it. In
  // `vars`, a buffer is given by its number.
  IdMap<const PlannedVar> vars;
  IdMap<const Memory> buffers;
  IdMap<const Alias> aliases;
  size_t next_number;
  // What the live buffers cover, in order and with neighbours joined.
  std::vector<Handover::Range> arena;

  std::forward_list<PlannedVar> own_vars;
  std::forward_list<Memory> own_buffers;
  std::forward_list<Alias> own_aliases;
};

namespace {

Handover::Range range_of(const Buffer& buffer) {
  return {buffer.place.offset, buffer.place.offset + dnn::align_up(buffer.bytes)};
}

bool takes_arena(const Buffer& buffer) {
  return buffer.place.slot == arena_slot && buffer.bytes > 0;
}

}  // namespace

Handover::Handover(const Schedule& schedule, SegmentBuilder& builder, const Boundary* previous)
    : schedule_(schedule),
      builder_(builder),
      earlier_(previous != nullptr ? previous->live.get() : nullptr) {}

std::optional<PlannedVar> Handover::take(SymbolVar var) {
  const PlannedVar* left = earlier_ != nullptr ? earlier_->vars.find(var->id()) : nullptr;
  if (left == nullptr) return std::nullopt;
  PlannedVar taken = *left;
  const size_t number = left->at.buffer;
  if (number == 0) return taken;
  const auto [index, is_new] = indices_.try_emplace(number);
  if (is_new) {
    const LiveTensors::Memory& memory = *earlier_->buffers.find(number);
    index->second = builder_.add_buffer(memory.buffer);
    shared_[index->second] = {number, memory.nr_vars};
  }
  taken.at.buffer = index->second;
  --shared_[index->second].nr_vars;
  return taken;
}

SymbolVarArray Handover::aliases_of(Slot slot) const {
  SymbolVarArray vars;
  const LiveTensors::Alias* alias = earlier_ != nullptr ? earlier_->aliases.find(slot) : nullptr;
  for (; alias != nullptr; alias = alias->next) vars.push_back(alias->var);
  return vars;
}

void Handover::reserve_the_rest() {
  if (earlier_ == nullptr) return;
  std::vector<Range> taken;
  for (const auto& [index, shared] : shared_) {
    if (takes_arena(builder_.buffer(index))) taken.push_back(range_of(builder_.buffer(index)));
  }
  std::ranges::sort(taken, {}, &Range::begin);
  const auto reserve = [&](size_t begin, size_t end) {
    if (begin == end) return;
    reserved_.push_back({begin, end});
    builder_.add_buffer({.place = {arena_slot, begin},
                         .bytes = end - begin,
                         .last = schedule_.nodes.size(),
                         .is_carried = true});
  };
  auto hole = taken.begin();
  for (auto [begin, end] : earlier_->arena) {
    for (; hole != taken.end() && hole->begin < end; ++hole) {
      reserve(std::exchange(begin, hole->end), hole->begin);
    }
    reserve(begin, end);
  }
}

void Handover::pass_var(const PlannedVar& var, size_t position, LiveTensors& live) {
  const size_t id = var.var->id();
  const bool is_new = live.vars.find(id) == nullptr;
  PlannedVar& left = live.own_vars.emplace_front(var);
  live.vars.set(id, &left);
  builder_.segment().held_bytes += 4 * sizeof(PlannedVar);
  left.at = builder_.resolved(left.at);
  const Slot slot = builder_.buffer(left.at.buffer).place.slot;
  if (slot == arena_slot && schedule_[var.var].last_read < position) left.at = {};
  if (left.at.buffer == 0) return;
  if (is_new && schedule_.is_parameter(slot)) {
    live.own_aliases.push_front({var.var, live.aliases.find(slot)});
    live.aliases.set(slot, &live.own_aliases.front());
  }
  Shared& shared = shared_[left.at.buffer];
  if (shared.number == 0) shared.number = live.next_number++;
  ++shared.nr_vars;
  left.at.buffer = shared.number;
}

void Handover::pass_buffers(LiveTensors& live) {
  size_t& held_bytes = builder_.segment().held_bytes;
  std::vector<Range> ranges = reserved_;
  for (const auto& [index, shared] : shared_) {
    if (shared.nr_vars == 0) continue;
    live.own_buffers.push_front({builder_.buffer(index), shared.nr_vars});
    live.buffers.set(shared.number, &live.own_buffers.front());
    Buffer& buffer = live.own_buffers.front().buffer;
    buffer.is_carried = true;
    held_bytes += sizeof(LiveTensors::Memory);
    if (buffer.owner != nullptr) held_bytes += sizeof(HostTensorND) + buffer.owner->bytes();
    if (takes_arena(buffer)) ranges.push_back(range_of(buffer));
  }
  std::ranges::sort(ranges, {}, &Range::begin);
  for (const Range range : ranges) {
    if (!live.arena.empty() && live.arena.back().end == range.begin) {
      live.arena.back().end = range.end;
    } else {
      live.arena.push_back(range);
    }
  }
}

std::shared_ptr<const LiveTensors> Handover::pass_on(const std::deque<PlannedVar>& vars,
                                                     size_t position) {
  auto live = std::make_shared<LiveTensors>(earlier_);
  for (const PlannedVar& var : vars) {
    if (schedule_[var.var].last_mention >= position) pass_var(var, position, *live);
  }
  pass_buffers(*live);
  builder_.segment().held_bytes += sizeof(LiveTensors) + live->vars.bytes() +
                                   live->buffers.bytes() + live->aliases.bytes() +
                                   live->arena.capacity() * sizeof(Range);
  return live;
}

}  // namespace graft
