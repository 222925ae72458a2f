// Weights packed for the byte tiles of simd/integer_gemm.h.
//
// Without a dot-product instruction, products are fast only while they are summed in 16 bits, and
// that is exact only where the weights of a sum are small enough. So each panel gets the longest
// groups that suit its own weights. What is too much for a group moves to a further group at the
// same place, which real weights seldom need. A panel that would need many has its rows put in
// an order that pairs them better, or as a last resort is widened to int16.
#pragma once

#include "graft/dnn/integer_product.h"

namespace graft::dnn {

class IntegerPanels {
 public:
  struct Panel {
    /// Offsets in the packed copy.
    int64_t weights;
    int64_t places;
    int64_t groups;
    /// A group has 2 to this power of steps.
    int64_t log_steps;
    /// The weights are those of a `PairTile`, and a group is a pair.
    bool is_wide;
    /// Unless 0, the offset of the order in which the rows' bytes are to be shuffled.
    int64_t order;
  };

  /// A column is a filter in the order [tap][channel], with zeros up to `depth`, a multiple of 4.
  IntegerPanels(const IntegerProduct& product, int64_t depth, int64_t width, bool for_dot);

  /// The panels of one group of channels.
  int64_t per_group() const { return per_group_; }
  int64_t depth() const { return 4 * steps_; }
  Packing packing() const;

  /// These read the packed copy. The panel after the last has no groups, and marks the end.
  static const Panel& panel(const void* packed, int64_t index) {
    return static_cast<const Panel*>(packed)[index];
  }
  const int32_t* column_sums(const void* packed, int64_t panel) const {
    return reinterpret_cast<const int32_t*>(static_cast<const char*>(packed) + sums_offset_) +
           panel * width_;
  }

 private:
  void pack(const void* weights, std::byte* packed) const;
  void interleave(const void* weights, int64_t panel, int8_t* steps, int32_t* sums) const;
  int64_t choose_groups(const int8_t* steps, Panel& panel) const;
  void pack_panel(const void* weights, int64_t index, std::byte* packed, Panel& panel) const;
  void widen(int8_t* steps) const;
  int64_t split_groups(int8_t* steps, int64_t group_steps, int32_t* places) const;

  IntegerProduct product_;
  int64_t steps_;
  int64_t width_;
  bool for_dot_;
  int64_t per_group_;
  int64_t count_;
  size_t sums_offset_;
  size_t orders_offset_;
  size_t places_offset_;
  size_t weights_offset_;
};

}  // namespace graft::dnn
