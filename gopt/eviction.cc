// The steps are played through once. Whenever memory runs out, the value goes that is cheapest to
// make again for the bytes that it frees and the time until it is needed. Its price includes its
// neighbours that are gone too, so the values that stay end up spread out, as checkpoints.
#include "graft/gopt/eviction.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <set>
#include <utility>

namespace graft::gopt {
namespace {

constexpr size_t none = SIZE_MAX;

class Player {
 public:
  Player(const Workload& workload, size_t limit);

  std::optional<std::vector<size_t>> play(double most_slowdown);

 private:
  struct Value {
    size_t maker = none;
    // The value whose memory it lies in. Only that one has bytes, readers and locks.
    size_t root = none;
    size_t bytes = 0;
    std::vector<size_t> readers;
    int locks = 0;
    // A value is there while its copy is that of its root's memory.
    size_t copy = 0;
    size_t memory_copy = 0;
  };

  Value& root_of(size_t value) { return values_[values_[value].root]; }
  bool is_present(size_t value) { return values_[value].copy == root_of(value).memory_copy; }
  size_t next_read(const Value& root, size_t from) const {
    const auto found = std::ranges::lower_bound(root.readers, from);
    return found == root.readers.end() ? none : *found;
  }

  bool run_with_inputs();
  void run(size_t step);
  void make_room(size_t bytes);
  void drop(size_t root);
  double cost_of_making(size_t root, size_t when);
  double cost_of_dependants(size_t root);
  bool is_new(size_t step) { return std::exchange(marks_[step], mark_) != mark_; }

  const std::vector<Workload::Step>& steps_;
  size_t limit_;
  std::vector<Value> values_;
  size_t now_ = 0;
  // The roots that are there and have bytes.
  std::set<size_t> alive_;
  size_t alive_bytes_ = 0;
  std::vector<size_t> order_;
  double time_left_ = 0;
  // The steps that one price has counted have the current mark.
  std::vector<size_t> marks_;
  size_t mark_ = 0;
};

Player::Player(const Workload& workload, size_t limit)
    : steps_(workload.steps), limit_(limit), values_(workload.bytes.size()), marks_(steps_.size()) {
  for (size_t i = 0; i < values_.size(); ++i) values_[i].root = i;
  for (size_t i = 0; i < steps_.size(); ++i) {
    const Workload::Step& step = steps_[i];
    for (const size_t input : step.inputs) root_of(input).readers.push_back(i);
    for (const size_t output : step.outputs) {
      Value& value = values_[output];
      value.maker = i;
      value.copy = none;
      if (step.is_view) value.root = values_[step.inputs[0]].root;
      // Small values are simply kept.
      if (!step.is_view && workload.bytes[output] > limit / 1024) {
        value.bytes = workload.bytes[output];
      }
    }
  }
}

std::optional<std::vector<size_t>> Player::play(double most_slowdown) {
  for (const Workload::Step& step : steps_) time_left_ += most_slowdown * step.cost;
  for (; now_ < steps_.size(); ++now_) {
    if (!run_with_inputs()) return std::nullopt;
    for (auto next = alive_.begin(); next != alive_.end();) {
      const size_t root = *next++;
      if (next_read(values_[root], now_ + 1) == none) drop(root);
    }
  }
  return std::move(order_);
}

bool Player::run_with_inputs() {
  struct Waiting {
    size_t step;
    size_t nr_locked = 0;
  };
  std::vector<Waiting> stack = {{now_}};
  while (!stack.empty()) {
    Waiting& top = stack.back();
    const std::vector<size_t>& inputs = steps_[top.step].inputs;
    if (top.nr_locked == inputs.size()) {
      run(top.step);
      if (time_left_ < 0) return false;
      for (const size_t input : inputs) --root_of(input).locks;
      stack.pop_back();
    } else if (const size_t input = inputs[top.nr_locked]; is_present(input)) {
      ++root_of(input).locks;
      ++top.nr_locked;
    } else {
      if (!steps_[values_[input].maker].is_repeatable) return false;
      stack.push_back({values_[input].maker});
    }
  }
  return true;
}

void Player::run(size_t step) {
  const std::vector<size_t>& outputs = steps_[step].outputs;
  size_t bytes = 0;
  for (const size_t output : outputs) {
    if (alive_.contains(output)) drop(output);
    bytes += values_[output].bytes;
  }
  make_room(bytes);
  alive_bytes_ += bytes;
  for (const size_t output : outputs) {
    values_[output].copy = root_of(output).memory_copy;
    if (values_[output].bytes > 0) alive_.insert(output);
  }
  order_.push_back(step);
  time_left_ -= steps_[step].cost;
}

void Player::make_room(size_t bytes) {
  while (alive_bytes_ + bytes > limit_) {
    size_t best = none;
    double least = INFINITY;
    for (const size_t root : alive_) {
      const Value& value = values_[root];
      if (value.locks > 0) continue;
      const size_t when = next_read(value, now_);
      if (when == now_) continue;
      ++mark_;
      const double cost = when == none ? 0 : cost_of_making(root, when) + cost_of_dependants(root);
      const double price =
          cost / (static_cast<double>(value.bytes) * static_cast<double>(when - now_));
      if (price < least) {
        least = price;
        best = root;
      }
    }
    if (best == none) return;
    drop(best);
  }
}

void Player::drop(size_t root) {
  ++values_[root].memory_copy;
  alive_bytes_ -= values_[root].bytes;
  alive_.erase(root);
}

// With all that is gone now, or will be by step `when`.
double Player::cost_of_making(size_t root, size_t when) {
  constexpr int most_steps = 256;
  double cost = 0;
  int count = 0;
  for (std::vector<size_t> missing = {root}; !missing.empty();) {
    const size_t maker = values_[missing.back()].maker;
    missing.pop_back();
    if (!is_new(maker)) continue;
    if (!steps_[maker].is_repeatable || ++count > most_steps) return INFINITY;
    cost += steps_[maker].cost;
    for (const size_t input : steps_[maker].inputs) {
      const size_t source = values_[input].root;
      const Value& value = values_[source];
      if (value.bytes > 0 && (!is_present(source) || next_read(value, when) == none)) {
        missing.push_back(source);
      }
    }
  }
  return cost;
}

// Of the dropped values that will be made from `root`.
double Player::cost_of_dependants(size_t root) {
  double cost = 0;
  for (std::vector<size_t> sources = {root}; !sources.empty();) {
    const Value& source = values_[sources.back()];
    sources.pop_back();
    for (const size_t reader : source.readers) {
      if (reader >= now_) break;
      for (const size_t output : steps_[reader].outputs) {
        const Value& value = values_[output];
        if (value.bytes == 0 || is_present(output) || next_read(value, now_) == none) continue;
        if (!is_new(reader)) continue;
        cost += steps_[reader].cost;
        sources.push_back(output);
      }
    }
  }
  return cost;
}

}  // namespace

std::optional<std::vector<size_t>> order_within(const Workload& workload, size_t limit,
                                                double most_slowdown) {
  return Player(workload, limit).play(most_slowdown);
}

}  // namespace graft::gopt
