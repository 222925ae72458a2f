#include "graft/opr/integer_lists.h"

#include <numeric>

#include "graft/graph/facts.h"
#include "graft/opr/axes.h"
#include "graft/opr/io.h"

namespace graft::opr {

IntegerLists::IntegerLists(const Inference& inputs)
    : nr_inputs_(inputs.nr_inputs()), facts_([&inputs](size_t i) {
        return Facts{inputs.type(i), is_integer(inputs.dtype(i)) ? inputs.values(i) : std::nullopt};
      }) {}

IntegerLists::IntegerLists(const Binder& binder)
    : nr_inputs_(binder.nr_inputs()), facts_([&binder](size_t i) {
        return Facts{{binder.input(i).dtype, binder.input(i).shape()}, {}, &binder.value(i)};
      }) {}

IntegerLists::IntegerLists(const OperatorNode& node)
    : nr_inputs_(node.inputs().size()),
      facts_([&node](size_t i) { return node.input(i)->facts(); }) {}

Values IntegerLists::list(size_t input, std::string_view what) const {
  const Facts facts = facts_(input);
  GRAFT_CHECK(is_integer(facts.type.dtype) && !differ(facts.type.shape, Shape::of_rank(1)),
              "expected ", what, " to be a list of integers, got ", facts.type);
  return integer_values(facts);
}

std::optional<std::vector<int>> IntegerLists::axes(size_t input, size_t count, int rank) const {
  std::vector<int64_t> listed(count);
  std::iota(listed.begin(), listed.end(), 0);
  if (has(input)) {
    const Values values = list(input, "the axes");
    if (!values || !std::ranges::all_of(*values, &Dim::is_known)) return std::nullopt;
    GRAFT_CHECK(values->size() == count, "expected ", count, " axes, got ", *values);
    std::ranges::transform(*values, listed.begin(), &Dim::value);
  }
  axis_set(listed, rank);
  std::vector<int> result;
  result.reserve(count);
  for (const int64_t axis : listed) result.push_back(normalize_axis(axis, rank));
  return result;
}

SymbolVar moved_axes(ChannelsLast& layout, size_t input, size_t count) {
  if (!layout.is_converted(0)) return {};
  const int rank = layout.node().input(0).type().shape.rank();
  const auto axes = IntegerLists(layout.node()).axes(input, count, rank);
  if (!axes) return {};
  std::vector<int64_t> moved;
  for (const int axis : *axes) moved.push_back(ChannelsLast::moved_axis(axis, rank));
  return integers(layout.image(0, rank).graph(), moved);
}

Values small_values(const Inference& inputs, size_t input) {
  const Shape& shape = inputs.shape(input);
  const bool is_small = shape.is_known() && shape.known().total_nr_elems() <= max_tracked_values;
  return is_small ? inputs.values(input) : std::nullopt;
}

void expect_one_element(const Inference& inputs, size_t input, std::string_view what) {
  GRAFT_CHECK(!differ(inputs.shape(input).nr_elements(), 1), "expected one element as ", what,
              ", got ", inputs.type(input));
}

Dim single_integer(const Inference& inputs, size_t input, std::string_view what) {
  expect_one_element(inputs, input, what);
  const Values values = inputs.values(input);
  return values ? values->at(0) : Dim();
}

}  // namespace graft::opr
