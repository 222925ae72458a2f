#include "graft/opr/pad.h"

#include "graft/dnn/adjoints.h"
#include "graft/graph/registry.h"
#include "graft/opr/adjoints.h"
#include "graft/opr/arithmetic.h"
#include "graft/opr/broadcast.h"
#include "graft/opr/gradient_shape.h"
#include "graft/opr/integer_lists.h"
#include "graft/opr/io.h"
#include "graft/opr/reduce.h"
#include "graft/opr/reshape.h"

namespace graft::opr {
namespace {

// Pad and PadBackward both take their axes last.
constexpr size_t axes_input = 3;
// No axis is longer, and sums of such pads cannot overflow.
constexpr int64_t max_pad = int64_t{1} << 48;

// The starts and then the ends of every axis of `shape`, from the lists at `input` and after.
Values pads_of(const IntegerLists& lists, size_t input, const Shape& shape) {
  const Values pads = lists.list(input, "the pads");
  if (!pads || !shape.has_rank()) return std::nullopt;
  const size_t rank = shape.rank();
  const size_t count = lists.has(axes_input) ? pads->size() / 2 : rank;
  GRAFT_CHECK(pads->size() == 2 * count, "expected two pads for each padded axis of ", shape,
              ", got ", *pads);
  for (const Dim& pad : *pads) {
    GRAFT_CHECK(!pad.is_known() || (pad.value() >= -max_pad && pad.value() <= max_pad),
                "expected pads within ", max_pad, " of zero, got ", *pads);
  }
  const auto axes = lists.axes(axes_input, count, shape.rank());
  if (!axes) return std::nullopt;
  std::vector<Dim> all(2 * rank, 0);
  for (size_t i = 0; i < count; ++i) {
    all[(*axes)[i]] = (*pads)[i];
    all[rank + (*axes)[i]] = (*pads)[count + i];
  }
  return all;
}

// The shape of input `plain` with the pads of the next.
Shape padded_shape(const Inference& inputs, size_t plain, Pad::Mode mode) {
  const Shape& input = inputs.shape(plain);
  const Values pads = pads_of(IntegerLists(inputs), plain + 1, input);
  if (!pads) return input.has_rank() ? Shape::of_rank(input.rank()) : Shape::unknown();
  Shape shape;
  bool lacks_elements = false;
  for (int axis = 0; axis < input.rank(); ++axis) {
    const Dim& begin = (*pads)[axis];
    const Dim& end = (*pads)[input.rank() + axis];
    shape.push_back(input[axis] + (begin + end));
    if (!input[axis].is_known() || !begin.is_known() || !end.is_known()) continue;
    GRAFT_CHECK(shape[axis].is_never_negative(), "the pads ", *pads, " crop more than axis ", axis,
                " of ", input, " has");
    const int64_t crop = std::min<int64_t>(begin.value(), 0) + std::min<int64_t>(end.value(), 0);
    lacks_elements = lacks_elements || input[axis].value() + crop <= 0;
  }
  GRAFT_CHECK(mode == Pad::Mode::Constant || !lacks_elements || !differ(shape.nr_elements(), 0),
              mode, " padding needs elements to repeat, but the pads ", *pads, " leave none of ",
              input);
  return shape;
}

template <class Op>
Implementation bind_pads(const Binder& binder, size_t plain, Pad::Mode mode) {
  dnn::Pad::Param param{mode};
  const Values pads = pads_of(IntegerLists(binder), plain + 1, binder.input(plain).shape());
  for (const Dim& pad : pads.value()) param.pads.push_back(pad.value());
  if (std::ranges::all_of(param.pads, [](int64_t pad) { return pad == 0; })) return View{};
  return binder.kernel<Op>(param);
}

SymbolVar axes_of(const OperatorNode& node) {
  return node.inputs().size() > axes_input ? node.input(axes_input) : SymbolVar();
}

}  // namespace

GRAFT_REGISTER_OPERATOR(Pad);

SymbolVar Pad::make(SymbolVar x, SymbolVar pads, SymbolVar value, SymbolVar axes,
                    const Param& param, const OperatorNodeConfig& config) {
  SymbolVarArray inputs = {x, pads, value ? value : x.make_scalar(0)};
  if (axes) inputs.push_back(axes);
  return insert(inputs, param, config).output();
}

SymbolVar Pad::make(SymbolVar x, const std::vector<int64_t>& pads, Mode mode, double value,
                    const OperatorNodeConfig& config) {
  const SymbolVar list = integers(x.graph(), pads);
  return make(x, list, x.make_scalar(value), {}, {mode}, config);
}

std::vector<TensorType> Pad::infer(const Inference& inputs) const {
  GRAFT_CHECK(inputs.dtype(2) == inputs.dtype(0) && !differ(inputs.shape(2).nr_elements(), 1),
              "expected one ", inputs.dtype(0), " as the fill value, got ", inputs.type(2));
  return {{inputs.dtype(0), padded_shape(inputs, 0, param().mode)}};
}

Implementation Pad::bind(const Binder& binder) const {
  return bind_pads<dnn::Pad>(binder, 0, param().mode);
}

std::optional<SymbolVar> Pad::grad(const GradQuery& query) const {
  const SymbolVar x = query.input(0);
  const SymbolVar g = query.output_grad();
  const SymbolVar axes = axes_of(query.node);
  if (query.wrt == 0) return PadBackward::make(g, x, query.input(1), axes, param());
  if (param().mode != Pad::Mode::Constant) return SymbolVar();
  const SymbolVar border = make(zeros_like(x), query.input(1), x.make_scalar(1), axes);
  return reshape_like(reduce_sum(g * border), query.input(2));
}

void Pad::channels_last(ChannelsLast& layout) const {
  const Values pads = IntegerLists(layout.node()).list(1, "the pads");
  const SymbolVar axes = pads ? moved_axes(layout, axes_input, pads->size() / 2) : SymbolVar();
  if (!axes) return;
  const SymbolVar x = layout.image(0, layout.node().input(0).type().shape.rank());
  layout.replace(insert({x, layout.input(1), layout.input(2), axes}, param(), {}).output());
}

GRAFT_REGISTER_OPERATOR(PadBackward);

SymbolVar PadBackward::make(SymbolVar grad, SymbolVar like, SymbolVar pads, SymbolVar axes,
                            const Param& param, const OperatorNodeConfig& config) {
  SymbolVarArray inputs = {grad, like, pads};
  if (axes) inputs.push_back(axes);
  return insert(inputs, param, config).output();
}

std::vector<TensorType> PadBackward::infer(const Inference& inputs) const {
  check_gradient_shape(padded_shape(inputs, 1, param().mode), inputs.shape(0));
  return {{inputs.common_float_dtype(0, 1), inputs.shape(1)}};
}

Implementation PadBackward::bind(const Binder& binder) const {
  return bind_pads<dnn::PadBackward>(binder, 1, param().mode);
}

std::optional<SymbolVar> PadBackward::grad(const GradQuery& query) const {
  return Pad::make(query.output_grad(), query.input(2), {}, axes_of(query.node), param());
}

}  // namespace graft::opr
