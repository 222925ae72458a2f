#include "graft/graph/arena.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <optional>
#include <set>
#include <vector>

#include "graft/dnn/error.h"
#include "graft/dnn/kernel.h"

namespace graft {
namespace {

using Blocks = std::span<const ArenaBlock>;
using Offsets = std::vector<size_t>;
using Indices = std::vector<uint32_t>;

size_t size_of(const ArenaBlock& block) { return dnn::align_up(block.bytes); }

template <class Key>
Indices sorted_by(Blocks blocks, const Key& key) {
  Indices order(blocks.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](uint32_t i) { return key(blocks[i]); });
  return order;
}

// The births and deaths of the blocks, in order of time.
class Timeline {
 public:
  explicit Timeline(Blocks blocks)
      : blocks_(blocks),
        births_(sorted_by(blocks, [](const auto& b) { return std::pair(!b.is_fixed, b.first); })),
        deaths_(sorted_by(blocks, [](const auto& b) { return b.last; })) {}

  template <class Born, class Died>
  void replay(const Born& born, const Died& died) const {
    auto death = deaths_.begin();
    for (const uint32_t i : births_) {
      while (!blocks_[i].is_fixed && blocks_[*death].last < blocks_[i].first) died(*death++);
      born(i);
    }
  }

 private:
  Blocks blocks_;
  Indices births_;
  Indices deaths_;
};

std::vector<Indices> contemporaries(Blocks blocks, const Timeline& timeline) {
  std::vector<Indices> lists(blocks.size());
  Indices alive;
  timeline.replay(
      [&](uint32_t i) {
        lists[i] = alive;
        for (const uint32_t other : alive) lists[other].push_back(i);
        alive.push_back(i);
      },
      [&](uint32_t i) { std::erase(alive, i); });
  return lists;
}

// Puts each block in turn at the lowest offset that its placed contemporaries leave free.
Offsets place_lowest(Blocks blocks, const std::vector<Indices>& lists, const Indices& order) {
  Offsets offsets(blocks.size());
  std::vector<bool> is_placed(blocks.size());
  for (size_t i = 0; i < blocks.size(); ++i) {
    offsets[i] = blocks[i].offset;
    is_placed[i] = blocks[i].is_fixed;
  }
  std::vector<std::pair<size_t, size_t>> taken;
  for (const uint32_t i : order) {
    if (is_placed[i]) continue;
    taken.clear();
    for (const uint32_t j : lists[i]) {
      if (is_placed[j]) taken.emplace_back(offsets[j], offsets[j] + size_of(blocks[j]));
    }
    std::ranges::sort(taken);
    offsets[i] = 0;
    for (const auto& [begin, end] : taken) {
      if (offsets[i] + size_of(blocks[i]) <= begin) break;
      offsets[i] = std::max(offsets[i], end);
    }
    is_placed[i] = true;
  }
  return offsets;
}

// A best-fit allocator over an endless range.
class Gaps {
 public:
  Gaps() { add(0, SIZE_MAX / 2); }

  size_t take(size_t bytes) { return take_at(by_size_.lower_bound({bytes, 0})->second, bytes); }

  size_t take_at(size_t offset, size_t bytes) {
    const auto [begin, size] = *std::prev(by_offset_.upper_bound(offset));
    remove(begin);
    add(begin, offset - begin);
    add(offset + bytes, begin + size - offset - bytes);
    return offset;
  }

  void give_back(size_t offset, size_t bytes) {
    if (by_offset_.contains(offset + bytes)) bytes += remove(offset + bytes);
    if (const auto next = by_offset_.lower_bound(offset); next != by_offset_.begin()) {
      if (const auto [begin, size] = *std::prev(next); begin + size == offset) {
        bytes += remove(begin);
        offset = begin;
      }
    }
    add(offset, bytes);
  }

 private:
  void add(size_t offset, size_t bytes) {
    if (bytes == 0) return;
    by_offset_.emplace(offset, bytes);
    by_size_.emplace(bytes, offset);
  }

  size_t remove(size_t offset) {
    const size_t bytes = by_offset_.extract(offset).mapped();
    by_size_.erase({bytes, offset});
    return bytes;
  }

  std::map<size_t, size_t> by_offset_;
  std::set<std::pair<size_t, size_t>> by_size_;
};

Offsets place_in_time(Blocks blocks, const Timeline& timeline) {
  Offsets offsets(blocks.size());
  Gaps gaps;
  timeline.replay(
      [&](uint32_t i) {
        const size_t bytes = size_of(blocks[i]);
        if (bytes == 0) return;
        offsets[i] = blocks[i].is_fixed ? gaps.take_at(blocks[i].offset, bytes) : gaps.take(bytes);
      },
      [&](uint32_t i) {
        if (blocks[i].bytes > 0) gaps.give_back(offsets[i], size_of(blocks[i]));
      });
  return offsets;
}

}  // namespace

ArenaSize place_blocks(std::span<ArenaBlock> blocks) {
  constexpr size_t largest_total = SIZE_MAX / 8;
  // Listing every pair of contemporaries is quadratic where most blocks live long.
  constexpr size_t most_pairs = size_t{1} << 21;

  const Timeline timeline(blocks);
  ArenaSize size{.bytes = SIZE_MAX};
  size_t total = 0;
  size_t live_bytes = 0;
  size_t nr_alive = 0;
  size_t nr_pairs = 0;
  timeline.replay(
      [&](uint32_t i) {
        if (blocks[i].bytes >= largest_total - total) {
          fail<OutOfMemoryError>("out of memory: the tensors of one run exceed the address space");
        }
        total += blocks[i].bytes;
        live_bytes += size_of(blocks[i]);
        size.live_bytes_bound = std::max(size.live_bytes_bound, live_bytes);
        nr_pairs += nr_alive++;
      },
      [&](uint32_t i) {
        live_bytes -= size_of(blocks[i]);
        --nr_alive;
      });

  // Largest first usually comes within 2% of the bound. The other orders are for when it does not.
  const auto is_tight = [&](const Offsets& offsets) {
    size_t end = 0;
    for (size_t i = 0; i < blocks.size(); ++i) end = std::max(end, offsets[i] + size_of(blocks[i]));
    if (end < size.bytes) {
      size.bytes = end;
      for (size_t i = 0; i < blocks.size(); ++i) blocks[i].offset = offsets[i];
    }
    return size.bytes <= size.live_bytes_bound + size.live_bytes_bound / 50;
  };
  if (nr_pairs <= most_pairs) {
    const std::vector<Indices> lists = contemporaries(blocks, timeline);
    const auto is_tight_by = [&](const auto& key) {
      return is_tight(place_lowest(blocks, lists, sorted_by(blocks, key)));
    };
    const auto bytes = [](const ArenaBlock& block) { return static_cast<double>(block.bytes); };
    const auto span = [](const ArenaBlock& b) { return static_cast<double>(b.last - b.first + 1); };
    if (is_tight_by([&](const ArenaBlock& block) { return -bytes(block); }) ||
        is_tight_by([&](const ArenaBlock& block) { return -bytes(block) * span(block); }) ||
        is_tight_by([&](const ArenaBlock& b) { return std::pair(b.first == b.last, -bytes(b)); })) {
      return size;
    }
  }
  is_tight(place_in_time(blocks, timeline));
  return size;
}

}  // namespace graft
