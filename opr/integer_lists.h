// Internal. Reading the inputs that are lists of integers, alike in a shape rule and when binding.
#pragma once

#include <functional>

#include "graft/graph/operator.h"

namespace graft::opr {

/// A node's inputs, as far as they are known. It refers to what it was made from.
class IntegerLists {
 public:
  explicit IntegerLists(const Inference& inputs);
  explicit IntegerLists(const Binder& binder);
  explicit IntegerLists(const OperatorNode& node);

  bool has(size_t input) const { return input < nr_inputs_; }

  /// Nothing if not even the length is known. Throws unless the input is a list of integers,
  /// calling it `what` ("the starts").
  Values list(size_t input, std::string_view what) const;

  /// The distinct axes that `input` lists, counted from the front, or the first `count` axes if the
  /// node has no such input. Nothing if they are not known.
  std::optional<std::vector<int>> axes(size_t input, size_t count, int rank) const;

 private:
  size_t nr_inputs_;
  std::function<Facts(size_t)> facts_;
};

/// Where those `axes` of input 0 are once its channels are last. Null if they are not known, or if
/// that input is not converted.
SymbolVar moved_axes(ChannelsLast& layout, size_t input, size_t count);

/// `Inference::values`, but nothing for a tensor that is too large to be worth following.
Values small_values(const Inference& inputs, size_t input);

/// Throws if the input cannot have exactly one element, calling it `what` ("the axis").
void expect_one_element(const Inference& inputs, size_t input, std::string_view what);

/// That element, of an input that must hold integers.
Dim single_integer(const Inference& inputs, size_t input, std::string_view what);

}  // namespace graft::opr
