// Conv and ConvTranspose, over one to three spatial axes.
#include <algorithm>

#include "graft/dnn/window.h"
#include "graft/opr/arithmetic.h"
#include "graft/opr/channels.h"
#include "graft/opr/convolution.h"
#include "graft/opr/pad.h"
#include "graft/serialization/onnx/ops/families.h"
#include "graft/serialization/onnx/ops/operands.h"
#include "graft/serialization/onnx/ops/window.h"

namespace graft::serialization::onnx {
namespace {

using dnn::Padding;

opr::Convolution::Param convolution_param(OnnxNode& node) {
  opr::Convolution::Param param{.groups = node.integer("group", 1)};
  read_window(node, param);
  return param;
}

SymbolVar add_bias(OnnxNode& node, SymbolVar y) {
  const SymbolVar bias = node.optional_input(2);
  if (!bias) return y;
  const Shape& shape = y.type().shape;
  const Shape expected{shape.has_rank() ? shape[1] : Dim()};
  GRAFT_CHECK(!differ(bias.type().shape, expected), "expected a bias of shape ", expected, ", got ",
              bias.type().shape);
  return y + opr::along_channels(bias, y, dnn::Format::NCHW);
}

SymbolVar convolution(OnnxNode& node) {
  const opr::Convolution::Param param = convolution_param(node);
  filter_shape(node, node.input(1));
  return add_bias(node, opr::Convolution::make(node.input(0), node.input(1), param));
}

// How much a transposed convolution cuts from each end of its full result. A negative amount
// extends that with zeros.
class Cropping {
 public:
  explicit Cropping(OnnxNode& node)
      : node_(node),
        param_(convolution_param(node)),
        extra_(node.integers("output_padding")),
        wanted_(node.integers("output_shape")),
        filter_(filter_shape(node, node.input(1))) {
    if (!filter_.has_rank()) node.unsupported("on a filter of unknown rank");
    rank_ = filter_.rank() - 2;
    GRAFT_CHECK(rank_ >= 1, "expected a filter of rank 3 or more, got ", filter_);
    if (extra_.empty()) extra_.resize(rank_);
    if (std::ssize(wanted_) == rank_ + 2) wanted_.erase(wanted_.begin(), wanted_.begin() + 2);
    GRAFT_CHECK(std::ssize(extra_) == rank_ && std::ranges::min(extra_) >= 0,
                "expected an output_padding of ", rank_, " sizes, got ", extra_);
    GRAFT_CHECK(wanted_.empty() || std::ssize(wanted_) == rank_, "expected an output_shape of ",
                rank_, " sizes, got ", wanted_);
  }

  const opr::Convolution::Param& param() const { return param_; }

  // All the starts, then all the ends.
  std::vector<int64_t> amounts() const {
    std::vector<int64_t> amounts(2 * rank_);
    for (int i = 0; i < rank_; ++i) {
      dnn::WindowAxis axis =
          dnn::window_axis(i, rank_, 1, param_.strides, param_.dilations, param_.pads);
      if (!wanted_.empty() || param_.padding == Padding::SAME ||
          param_.padding == Padding::SAME_LOWER) {
        const int64_t total = total_of(i, axis);
        const int64_t cut = std::max<int64_t>(total, 0);
        axis.pad_begin = param_.padding == Padding::SAME ? cut / 2 : cut - cut / 2;
        axis.pad_end = total - axis.pad_begin;
      }
      amounts[i] = axis.pad_begin;
      amounts[rank_ + i] = checked(Dim(axis.pad_end) - extra_[i]);
    }
    return amounts;
  }

 private:
  int64_t total_of(int i, const dnn::WindowAxis& axis) const {
    const Dim reach = (filter_[2 + i] - 1) * axis.dilation + 1 + extra_[i];
    if (wanted_.empty()) return checked(reach - axis.stride);
    const Dim size = node_.input(0).type().shape.with_rank(rank_ + 2, "the input")[2 + i];
    return checked((size - 1) * axis.stride + reach - wanted_[i]);
  }

  int64_t checked(const Dim& amount) const {
    if (!amount.is_known() || amount.value() == INT64_MIN)
      node_.unsupported("with padding that depends on a size that varies");
    return amount.value();
  }

  OnnxNode& node_;
  opr::Convolution::Param param_;
  std::vector<int64_t> extra_;
  std::vector<int64_t> wanted_;
  Shape filter_;
  int rank_ = 0;
};

SymbolVar transposed_convolution(OnnxNode& node) {
  const Cropping cropping(node);
  opr::Convolution::Param param = cropping.param();
  param.padding = Padding::EXPLICIT;
  param.pads = cropping.amounts();
  const size_t rank = param.pads.size() / 2;
  std::vector<int64_t> zeros(2 * (rank + 2));
  for (size_t i = 0; i < rank; ++i) {
    int64_t& end = param.pads[rank + i];
    if (end < 0) zeros[rank + 4 + i] = -std::exchange(end, 0);
  }
  SymbolVar y = opr::ConvolutionBackwardData::make(node.input(1), node.input(0), {}, param);
  if (std::ranges::max(zeros) > 0) y = opr::Pad::make(y, zeros);
  return add_bias(node, y);
}

}  // namespace

void add_convolutions(ConverterTable& table) {
  table.add("Conv", convolution);
  table.add("ConvTranspose", transposed_convolution);
}

}  // namespace graft::serialization::onnx
