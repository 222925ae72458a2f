#include "graft/dnn/integer_panels.h"

#include <cmath>
#include <cstring>

#include "graft/dnn/text.h"

namespace graft::dnn {
namespace {

// 255 times this is the most that 16 bits hold.
constexpr int budget = 128;
// Two sums for each column of the widest panel.
constexpr int64_t most_sums = 64;

// Into how many groups these steps must be split.
int64_t parts_needed(const int8_t* weights, int64_t steps, int64_t width) {
  int16_t magnitudes[most_sums] = {};
  int16_t totals[most_sums] = {};
  for (int64_t step = 0; step < steps; ++step, weights += 4 * width) {
    for (int64_t i = 0; i < 2 * width; ++i) {
      const int16_t a = weights[2 * i];      // NOLINT(*-signed-char-misuse): these are numbers.
      const int16_t b = weights[2 * i + 1];  // NOLINT(*-signed-char-misuse)
      magnitudes[i] = static_cast<int16_t>(magnitudes[i] + std::abs(a) + std::abs(b));
      totals[i] = static_cast<int16_t>(totals[i] + a + b);
    }
  }
  // Twice the sum of the positive weights, or of the negative ones.
  int16_t largest = 1;
  for (int64_t i = 0; i < most_sums; ++i) {
    largest = std::max(largest, static_cast<int16_t>(magnitudes[i] + std::abs(totals[i])));
  }
  return divide_up(largest, int64_t{2} * budget);
}

// Leaves in `group` what its sums can hold, and puts the rest in `excess`.
void move_excess(int8_t* group, int8_t* excess, int64_t steps, int64_t width) {
  for (int64_t sum = 0; sum < 2 * width; ++sum) {
    int above = budget;
    int below = -budget;
    for (int64_t i = 0; i < 2 * steps; ++i) {
      const int64_t place = i / 2 * 4 * width + 2 * sum + i % 2;
      const int kept = std::clamp<int>(group[place], below, above);
      (kept > 0 ? above : below) -= kept;
      excess[place] = static_cast<int8_t>(group[place] - kept);
      group[place] = static_cast<int8_t>(kept);
    }
  }
}

constexpr int rows_per_block = 16;
using BlockRows = int16_t[rows_per_block][most_sums / 2];

// Pairs of rows that fit one sum in every column, as far as a greedy search finds them. The rows
// with the fewest possible partners choose first.
void find_pairs(const BlockRows& rows, uint8_t* order) {
  uint8_t fits[rows_per_block][rows_per_block] = {};
  uint8_t partners[rows_per_block] = {};
  for (int i = 0; i < rows_per_block; ++i) {
    for (int j = 0; j < i; ++j) {
      int16_t largest = 0;
      for (int64_t c = 0; c < most_sums / 2; ++c) {
        const auto sum = static_cast<int16_t>(rows[i][c] + rows[j][c]);
        largest = std::max({largest, sum, static_cast<int16_t>(-sum)});
      }
      fits[i][j] = fits[j][i] = largest <= budget ? 1 : 0;
      partners[i] += fits[i][j];
      partners[j] += fits[i][j];
    }
  }
  constexpr uint8_t taken = 100;
  for (int place = 0; place < rows_per_block; ++place) {
    int least = INT32_MAX;
    for (int i = 0; i < rows_per_block; ++i) {
      const bool suits = place % 2 == 0 || fits[order[place - 1]][i] != 0;
      least = std::min(least, (partners[i] + (suits ? 0 : rows_per_block)) * rows_per_block + i);
    }
    const int chosen = least % rows_per_block;
    order[place] = static_cast<uint8_t>(chosen);
    for (int i = 0; i < rows_per_block; ++i) partners[i] -= fits[chosen][i];
    partners[chosen] = taken;
  }
}

// Reorders the rows of four steps, and lists where each came from.
void pair_up_rows(int8_t* steps, int64_t width, uint8_t* order) {
  const auto at = [&](int64_t row, int64_t column) -> int8_t& {
    return steps[(row / 4 * width + column) * 4 + row % 4];
  };
  BlockRows rows = {};
  for (int row = 0; row < rows_per_block; ++row) {
    // NOLINTNEXTLINE(*-signed-char-misuse)
    for (int64_t c = 0; c < width; ++c) rows[row][c] = at(row, c);
  }
  find_pairs(rows, order);
  for (int row = 0; row < rows_per_block; ++row) {
    for (int64_t c = 0; c < width; ++c) at(row, c) = static_cast<int8_t>(rows[order[row]][c]);
  }
}

}  // namespace

IntegerPanels::IntegerPanels(const IntegerProduct& product, int64_t depth, int64_t width,
                             bool for_dot)
    : product_(product),
      steps_(depth / 4),
      width_(width),
      for_dot_(for_dot),
      per_group_(divide_up(product.geometry().group_outputs, width)),
      count_(per_group_ * product.geometry().groups),
      sums_offset_(align_up((count_ + 1) * sizeof(Panel))),
      orders_offset_(sums_offset_ + align_up(count_ * width * sizeof(int32_t))),
      places_offset_(orders_offset_ + align_up(count_ * depth)),
      weights_offset_(places_offset_ + align_up(count_ * 2 * steps_ * sizeof(int32_t))) {}

Packing IntegerPanels::packing() const {
  // A panel takes twice its weights' bytes at worst. The room that is left over comes last, and
  // stays untouched.
  return {.input = 1,
          .format = cat(for_dot_ ? "dot" : "narrow", " panels of ", width_, " by ", steps_,
                        " steps, ", product_.weights_format()),
          .bytes = weights_offset_ + (for_dot_ ? 1 : 2) * count_ * steps_ * 4 * width_,
          .pack = [*this](const void* weights, void* packed) {
            pack(weights, static_cast<std::byte*>(packed));
          }};
}

void IntegerPanels::pack(const void* weights, std::byte* packed) const {
  auto* panels = reinterpret_cast<Panel*>(packed);
  Panel next{static_cast<int64_t>(weights_offset_), static_cast<int64_t>(places_offset_)};
  for (int64_t i = 0; i < count_; ++i) {
    Panel& panel = panels[i] = next;
    pack_panel(weights, i, packed, panel);
    next.weights += (panel.groups << panel.log_steps) * 4 * width_;
    next.places += panel.groups * int64_t{sizeof(int32_t)};
  }
  panels[count_] = next;
}

void IntegerPanels::pack_panel(const void* weights, int64_t index, std::byte* packed,
                               Panel& panel) const {
  auto* steps = reinterpret_cast<int8_t*>(packed + panel.weights);
  int32_t* sums = reinterpret_cast<int32_t*>(packed + sums_offset_) + index * width_;
  interleave(weights, index, steps, sums);
  // Single steps cost 3 each, and shuffling the rows adds a few percent.
  const int64_t shuffling = steps_ / 5;
  const int64_t cost = for_dot_ ? 0 : choose_groups(steps, panel);
  if (steps_ % 4 == 0 && cost > 3 * steps_ + 2 * shuffling) {
    Panel shuffled = panel;
    shuffled.order = static_cast<int64_t>(orders_offset_) + index * depth();
    for (int64_t step = 0; step < steps_; step += 4) {
      pair_up_rows(steps + step * 4 * width_, width_,
                   reinterpret_cast<uint8_t*>(packed + shuffled.order) + 4 * step);
    }
    if (choose_groups(steps, shuffled) + shuffling < cost) {
      panel = shuffled;
    } else {
      interleave(weights, index, steps, sums);
    }
  }
  if (panel.is_wide) widen(steps);
  panel.groups = panel.is_wide ? 2 * steps_
                               : split_groups(steps, int64_t{1} << panel.log_steps,
                                              reinterpret_cast<int32_t*>(packed + panel.places));
}

void IntegerPanels::interleave(const void* weights, int64_t panel, int8_t* steps,
                               int32_t* sums) const {
  const ConvGeometry& g = product_.geometry();
  const FilterStrides strides = g.filter_strides();
  const int64_t in_group = panel % per_group_ * width_;
  const int64_t first = (panel / per_group_ * g.group_outputs + in_group) * strides.output;
  const int64_t columns = std::min(width_, g.group_outputs - in_group);
  const uint8_t* source = static_cast<const uint8_t*>(weights) + first;
  const uint8_t none = 0;
  const int8_t sign = product_.weight(&none, 0);
  uint32_t totals[most_sums / 2] = {};
  std::memset(steps, 0, steps_ * 4 * width_);
  for (int64_t tap = 0, k = 0; tap < g.taps(); ++tap) {
    for (int64_t c = 0; c < g.group_inputs; ++c, ++k) {
      const uint8_t* from = source + tap * strides.tap + c * strides.input;
      int8_t* to = steps + k / 4 * 4 * width_ + k % 4;
      for (int64_t i = 0; i < columns; ++i) {
        const auto weight = static_cast<int8_t>(from[i * strides.output] ^ sign);
        to[4 * i] = weight;
        totals[i] += weight;
      }
    }
  }
  std::copy_n(totals, width_, sums);
}

// Gives the cost of the choice, in instructions for each vector of sums.
int64_t IntegerPanels::choose_groups(const int8_t* steps, Panel& panel) const {
  // A wide step multiplies and adds twice, and has its rows widened.
  int64_t least = 4 * steps_ + steps_ / 4 + 1;
  panel.is_wide = true;
  panel.log_steps = 0;
  for (int64_t log = 0; log < 3 && steps_ % (1 << log) == 0; ++log) {
    const int64_t length = 1 << log;
    int64_t groups = 0;
    for (int64_t step = 0; step < steps_; step += length) {
      groups += parts_needed(steps + step * 4 * width_, length, width_);
    }
    // Each step multiplies and adds, and each group widens.
    const int64_t cost = groups * (2 * length + 1);
    if (cost >= least || groups * length > 2 * steps_) break;
    least = cost;
    panel.log_steps = log;
    panel.is_wide = false;
  }
  return least;
}

// In place, and so from the back.
void IntegerPanels::widen(int8_t* steps) const {
  for (int64_t step = steps_ - 1; step >= 0; --step) {
    const int8_t* from = steps + step * 4 * width_;
    int16_t pairs[2 * most_sums];
    for (int64_t column = 0; column < width_; ++column) {
      std::copy_n(from + 4 * column, 2, pairs + 2 * column);
      std::copy_n(from + 4 * column + 2, 2, pairs + 2 * (width_ + column));
    }
    std::memcpy(steps + step * 8 * width_, pairs, 8 * width_);
  }
}

// Gives the number of groups. A further group is split in its turn.
int64_t IntegerPanels::split_groups(int8_t* steps, int64_t group_steps, int32_t* places) const {
  const int64_t bytes = group_steps * 4 * width_;
  int64_t count = steps_ / group_steps;
  for (int64_t i = 0; i < count; ++i) places[i] = static_cast<int32_t>(4 * group_steps * i);
  for (int64_t i = 0; i < count && !for_dot_; ++i) {
    if (parts_needed(steps + i * bytes, group_steps, width_) == 1) continue;
    move_excess(steps + i * bytes, steps + count * bytes, group_steps, width_);
    places[count++] = places[i];
  }
  return count;
}

}  // namespace graft::dnn
