#include "graft/opr/convolution_shape.h"

#include "graft/dnn/error.h"
#include "graft/dnn/window.h"

namespace graft::opr {
namespace {

using dnn::Padding;

// An image and a filter of one rank, by the meaning of their axes.
class Operands {
 public:
  Operands(const dnn::Convolution::Param& param, const Shape& image, const Shape& filter)
      : param_(param),
        rank_(filter.has_rank() ? filter.rank() : image.rank()),
        image_(image.with_rank(rank_, "the input, like the filter,")),
        filter_(filter.with_rank(rank_, "the filter")) {
    GRAFT_CHECK(rank_ >= 3 && rank_ <= 5, "expected an input and a filter of rank 3 to 5, got ",
                image, " and ", filter);
    GRAFT_CHECK(param.groups >= 1, "expected at least 1 group, got ", param.groups);
    GRAFT_CHECK(!outputs().is_known() || outputs().value() % param.groups == 0,
                "expected output channels that divide into ", param.groups, " groups, got the ",
                param.filter_format, " filter ", filter);
  }

  int nr_spatial() const { return rank_ - 2; }
  Dim outputs() const { return filter_[is_oihw() ? 0 : rank_ - 1]; }
  Dim inputs() const { return filter_[is_oihw() ? 1 : rank_ - 2] * param_.groups; }
  Dim size(int index) const { return image_[dnn::spatial_axis(param_.format, index)]; }

  // The window's kernel size may be symbolic, so it is in `extent` alone.
  struct Window {
    int64_t stride;
    Dim extent;
    Dim padding;
  };

  Window window(int index) const {
    const Dim kernel = filter_[index + (is_oihw() ? 2 : 0)];
    const dnn::WindowAxis axis =
        dnn::window_axis(index, nr_spatial(), kernel.is_known() ? kernel.value() : 1,
                         param_.strides, param_.dilations, param_.pads);
    return {axis.stride, (kernel - 1) * axis.dilation + 1,
            param_.padding == Padding::EXPLICIT ? Dim(axis.pad_begin) + axis.pad_end : Dim(0)};
  }

  // The image with `wanted` channels replaced by `result`, and sizes from `size_of(index)`.
  template <class Function>
  Shape mapped(const Dim& wanted, const Dim& result, const Function& size_of) const {
    const int channels = dnn::channel_axis(param_.format, rank_);
    GRAFT_CHECK(!differ(image_[channels], wanted), "expected ", wanted, " channels for the ",
                param_.filter_format, " filter ", filter_,
                param_.groups == 1 ? "" : cat(" in ", param_.groups, " groups"), ", got the ",
                param_.format, " tensor ", image_);
    Shape shape = image_;
    shape[channels] = result;
    for (int i = 0; i < nr_spatial(); ++i) shape[dnn::spatial_axis(param_.format, i)] = size_of(i);
    return shape;
  }

 private:
  bool is_oihw() const { return param_.filter_format == dnn::FilterFormat::OIHW; }

  const dnn::Convolution::Param& param_;
  int rank_;
  Shape image_;
  Shape filter_;
};

bool pads_to_same(const dnn::Convolution::Param& param) {
  return param.padding == Padding::SAME || param.padding == Padding::SAME_LOWER;
}

}  // namespace

Shape convolution_output_shape(const dnn::Convolution::Param& param, const Shape& x,
                               const Shape& filter) {
  if (!x.has_rank() && !filter.has_rank()) return Shape::unknown();
  const Operands operands(param, x, filter);
  return operands.mapped(operands.inputs(), operands.outputs(), [&](int index) {
    const auto [stride, extent, padding] = operands.window(index);
    if (pads_to_same(param)) return (operands.size(index) + (stride - 1)) / stride;
    const Dim room = operands.size(index) + (padding - extent);
    GRAFT_CHECK(!room.is_known() || room.value() >= 0, "expected a padded input of at least ",
                extent, " on spatial axis ", index, " for the filter ", filter, ", got ", x,
                " with a padding of ", padding);
    return room / stride + 1;
  });
}

Shape convolution_input_shape(const dnn::Convolution::Param& param, const Shape& y,
                              const Shape& filter) {
  if (!y.has_rank() && !filter.has_rank()) return Shape::unknown();
  const Operands operands(param, y, filter);
  return operands.mapped(operands.outputs(), operands.inputs(), [&](int index) {
    const auto [stride, extent, padding] = operands.window(index);
    const Dim size = operands.size(index);
    return pads_to_same(param) ? size * stride : (size - 1) * stride + (extent - padding);
  });
}

}  // namespace graft::opr
