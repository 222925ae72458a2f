#include "graft/opr/slice.h"

#include <numeric>

#include "graft/dnn/copy.h"
#include "graft/dnn/element.h"
#include "graft/dnn/slice.h"
#include "graft/graph/registry.h"
#include "graft/opr/adjoints.h"
#include "graft/opr/gradient_shape.h"
#include "graft/opr/integer_lists.h"
#include "graft/opr/io.h"

namespace graft::opr {
namespace {

// No axis is longer, so a bound beyond this means "to the end" whatever the size.
constexpr int64_t beyond_any_size = int64_t{1} << 48;

// What a slice takes of one axis.
struct Cut {
  int axis;
  Dim start;
  Dim end;
  Dim step;

  bool is_known() const { return start.is_known() && end.is_known() && step.is_known(); }

  // The first index and the count, for a cut that is known.
  std::pair<int64_t, int64_t> resolved(int64_t size) const {
    if (size == 0) return {0, 0};
    const auto from_front = [&](const Dim& i) { return i.value() + (i.value() < 0 ? size : 0); };
    const int64_t back = step.value() < 0 ? 1 : 0;
    const int64_t first = std::clamp<int64_t>(from_front(start), 0, size - back);
    const int64_t distance = std::clamp<int64_t>(from_front(end), -back, size - back) - first;
    if (back != 0 ? distance >= 0 : distance <= 0) return {0, 0};
    return {first, (distance + (back != 0 ? 1 : -1)) / step.value() + 1};
  }

  Dim count(const Dim& size) const {
    if (is_known() && size.is_known()) return resolved(size.value()).second;
    const bool to_the_end = end == size || (end.is_known() && end.value() >= beyond_any_size);
    if (start == 0 && to_the_end && step.is_known() && step.value() > 0) {
      return (size + (step - 1)) / step;
    }
    const bool to_the_front = end.is_known() && end.value() < -beyond_any_size;
    if (start == -1 && to_the_front && step == -1) return size;
    // At least equal slices of equal axes are known to agree.
    return Dim::opaque('s', Dim::opaque('s', start, end), Dim::opaque('s', step, size));
  }
};

// Reads the lists that begin at input `first`. Nothing if the axes are not known.
std::optional<std::vector<Cut>> cuts_of(const IntegerLists& lists, size_t first,
                                        const Shape& shape) {
  const Values starts = lists.list(first, "the starts");
  const Values ends = lists.list(first + 1, "the ends");
  if (!starts || !ends) return std::nullopt;
  const size_t count = starts->size();
  const Values steps =
      lists.has(first + 3) ? lists.list(first + 3, "the steps") : std::vector<Dim>(count, 1);
  if (!steps) return std::nullopt;
  GRAFT_CHECK(ends->size() == count && steps->size() == count,
              "expected as many starts as ends and steps, got ", *starts, ", ", *ends, " and ",
              *steps);
  GRAFT_CHECK(std::ranges::count(*steps, Dim(0)) == 0, "expected steps other than 0, got ", *steps);
  const auto axes = shape.has_rank() ? lists.axes(first + 2, count, shape.rank()) : std::nullopt;
  if (!axes) return std::nullopt;
  std::vector<Cut> cuts;
  cuts.reserve(count);
  for (size_t i = 0; i < count; ++i) {
    cuts.push_back({(*axes)[i], (*starts)[i], (*ends)[i], (*steps)[i]});
  }
  return cuts;
}

Shape sliced_shape(const Inference& inputs, size_t whole) {
  Shape shape = inputs.shape(whole);
  const auto cuts = cuts_of(IntegerLists(inputs), whole + 1, shape);
  if (!cuts) return shape.has_rank() ? Shape::of_rank(shape.rank()) : Shape::unknown();
  for (const Cut& cut : *cuts) shape[cut.axis] = cut.count(shape[cut.axis]);
  return shape;
}

using Window = dnn::SliceBackward::Param;

Window window_of(const TensorLayout& whole, const std::vector<Cut>& cuts) {
  Window result{whole};
  for (const Cut& cut : cuts) {
    const auto [first, count] = cut.resolved(whole[cut.axis]);
    result.offset += first * whole.stride[cut.axis];
    result.window[cut.axis] = count;
    if (count > 1) result.window.stride[cut.axis] *= cut.step.value();
  }
  if (result.window.total_nr_elems() == 0) result.offset = 0;
  return result;
}

Window bound_window(const Binder& binder, size_t whole) {
  const TensorLayout& layout = binder.input(whole);
  return window_of(layout, cuts_of(IntegerLists(binder), whole + 1, layout.shape()).value());
}

// The number of rows of `whole` if `window` takes the same range of each, or else 0.
size_t rows_cut_by(const TensorLayout& window, const TensorLayout& whole) {
  const auto axis = static_cast<int>(std::ranges::mismatch(window, whole).in1 - window.begin());
  const bool is_one_cut =
      axis < whole.ndim && window.stride == whole.stride &&
      std::equal(window.begin() + axis + 1, window.end(), whole.begin() + axis + 1);
  return is_one_cut ? whole.product(0, axis) : 0;
}

// `front`, then `inputs` from `first` on.
SymbolVarArray followed_by(SymbolVarArray front, const SymbolVarArray& inputs, int first) {
  front.insert(front.end(), inputs.begin() + first, inputs.end());
  return front;
}

}  // namespace

GRAFT_REGISTER_OPERATOR(Slice);

SymbolVar Slice::make(SymbolVar x, SymbolVar starts, SymbolVar ends, SymbolVar axes,
                      SymbolVar steps, const OperatorNodeConfig& config) {
  if (steps && !axes) {
    const Dim count = starts->example().type.shape.nr_elements();
    GRAFT_CHECK(count.is_known() && count.value() <= max_rank,
                "Slice: steps without axes need a known number of starts, at most ", max_rank,
                ", got ", starts.type());
    std::vector<int64_t> leading(count.value());
    std::iota(leading.begin(), leading.end(), 0);
    axes = integers(x.graph(), leading);
  }
  SymbolVarArray inputs = {x, starts, ends};
  if (axes) inputs.push_back(axes);
  if (steps) inputs.push_back(steps);
  return insert(inputs, {}, config).output();
}

SymbolVar Slice::make(SymbolVar x, const std::vector<Range>& ranges,
                      const OperatorNodeConfig& config) {
  const auto list = [&](int64_t Range::* member) {
    std::vector<int64_t> values(ranges.size());
    std::ranges::transform(ranges, values.begin(), member);
    return integers(x.graph(), values);
  };
  // Braces fix the order in which the constants join the graph.
  return insert({x, list(&Range::start), list(&Range::end), list(&Range::axis), list(&Range::step)},
                {}, config)
      .output();
}

std::vector<TensorType> Slice::infer(const Inference& inputs) const {
  return {{inputs.dtype(0), sliced_shape(inputs, 0)}};
}

Values Slice::infer_values(const Inference& inputs) const {
  const Values whole = small_values(inputs, 0);
  const auto cuts = cuts_of(IntegerLists(inputs), 1, inputs.shape(0));
  if (!whole || !cuts || !std::ranges::all_of(*cuts, &Cut::is_known)) return std::nullopt;
  const auto [window, offset] = window_of(inputs.shape(0).known(), *cuts);
  std::vector<Dim> result(window.total_nr_elems());
  for (int64_t i = 0; i < std::ssize(result); ++i) {
    result[i] = (*whole)[offset + dnn::offset_of(window, i)];
  }
  return result;
}

Implementation Slice::bind(const Binder& binder) const {
  const auto [window, offset] = bound_window(binder, 0);
  if (window.is_contiguous()) return View{{offset * size_of(window.dtype)}};
  dnn::Problem problem = binder.problem();
  problem.inputs = {window};
  dnn::Kernel copy = binder.kernel<dnn::Copy>({.input_offset = offset}, problem);
  const size_t rows = rows_cut_by(window, binder.input(0));
  if (rows == 0) return copy;
  return Partition{Partition::Kind::Split, rows, {offset * size_of(window.dtype)}, std::move(copy)};
}

std::optional<SymbolVar> Slice::grad(const GradQuery& query) const {
  return SliceBackward::make(query.output_grad(), query.input(0),
                             followed_by({}, query.node.inputs(), 1));
}

void Slice::channels_last(ChannelsLast& layout) const {
  const IntegerLists lists(layout.node());
  const Values starts = lists.list(1, "the starts");
  const SymbolVar axes = starts ? moved_axes(layout, 3, starts->size()) : SymbolVar();
  if (!axes) return;
  const SymbolVar x = layout.image(0, layout.node().input(0).type().shape.rank());
  SymbolVarArray inputs = {x, layout.input(1), layout.input(2), axes};
  if (lists.has(4)) inputs.push_back(layout.input(4));
  layout.replace(insert(inputs, {}, {}).output());
}

GRAFT_REGISTER_OPERATOR(SliceBackward);

SymbolVar SliceBackward::make(SymbolVar grad, SymbolVar like, const SymbolVarArray& lists,
                              const OperatorNodeConfig& config) {
  return insert(followed_by({grad, like}, lists, 0), {}, config).output();
}

std::vector<TensorType> SliceBackward::infer(const Inference& inputs) const {
  check_gradient_shape(sliced_shape(inputs, 1), inputs.shape(0));
  return {{inputs.dtype(0), inputs.shape(1)}};
}

Implementation SliceBackward::bind(const Binder& binder) const {
  const Window part = bound_window(binder, 1);
  if (part.window.shape() == binder.output().shape() && part.window.is_contiguous()) return View{};
  return binder.kernel<dnn::SliceBackward>(part);
}

std::optional<SymbolVar> SliceBackward::grad(const GradQuery& query) const {
  const SymbolVarArray inputs = followed_by({query.output_grad()}, query.node.inputs(), 2);
  return insert_node(std::make_shared<Slice>(), inputs).output();
}

}  // namespace graft::opr
