// How the layout pass and an operator talk.
#pragma once

#include "graft/graph/node.h"

namespace graft {

/// Asks one node to work on images whose axis 1 has moved to the end (NCHW to NHWC, at any rank
/// from 3). An operator that is faster that way always answers. One that is indifferent answers
/// only if an input `is_converted`, and so extends a region without starting one. To answer, it
/// builds its replacement from `image` and `input`, and calls `replace`.
class ChannelsLast {
 public:
  virtual ~ChannelsLast() = default;

  /// The node as it was. Read types and constants from it, but do not build on its variables.
  virtual const OperatorNode& node() const = 0;
  /// True if the input exists with its channels last already. Then its rank is known.
  virtual bool is_converted(size_t input) const = 0;
  /// The input with its channels last. One of a lower rank first gains leading axes of size 1.
  virtual SymbolVar image(size_t input, int rank) = 0;
  /// The input as it is.
  virtual SymbolVar input(size_t input) = 0;
  /// Gives the node's new outputs, of which the first `nr_images` have their channels last.
  virtual void replace(const SymbolVarArray& outputs, size_t nr_images) = 0;
  void replace(SymbolVar image) { replace({image}, 1); }

  /// Where `axis` (from 0) of an image goes.
  static int64_t moved_axis(int64_t axis, int rank) {
    return axis == 0 ? 0 : (axis == 1 ? rank - 1 : axis - 1);
  }
};

}  // namespace graft
