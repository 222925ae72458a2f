#include <algorithm>

#include "graft/dnn/window.h"
#include "graft/opr/arithmetic.h"
#include "graft/opr/channels.h"
#include "graft/opr/io.h"
#include "graft/serialization/importing/sizes.h"
#include "graft/serialization/paddle/ops/window.h"

namespace graft::serialization::paddle {

using dnn::Padding;

int spatial_rank(const Node& node) { return node.type().find("3d") == std::string::npos ? 2 : 3; }

std::vector<int64_t> per_axis(Node& node, std::string_view name, int rank, int64_t least) {
  std::vector<int64_t> sizes = node.integers(name);
  if (sizes.empty()) sizes.assign(rank, least);
  GRAFT_CHECK(std::ssize(sizes) == rank && std::ranges::min(sizes) >= least &&
                  std::ranges::max(sizes) <= INT32_MAX,
              "expected ", rank, " sizes from ", least, " to ", INT32_MAX, " as ", quote(name),
              ", got ", sizes);
  return sizes;
}

Window::Window(Node& node, int rank)
    : rank(rank),
      format(node.format()),
      padding(node.choice<Padding>(
          "padding_algorithm",
          {{"EXPLICIT", Padding::EXPLICIT}, {"SAME", Padding::SAME}, {"VALID", Padding::VALID}})),
      strides(per_axis(node, "strides", rank, 1)),
      dilations(per_axis(node, "dilations", rank, 1)),
      pads(2 * static_cast<size_t>(rank)) {
  if (padding == Padding::SAME) {
    dilations.assign(rank, 1);
  } else if (padding == Padding::VALID) {
    padding = Padding::EXPLICIT;
  } else {
    // One for each axis, or top, bottom, left, right.
    const size_t sides = node.integers("paddings").size() > strides.size() ? 2 : 1;
    const std::vector<int64_t> given =
        per_axis(node, "paddings", static_cast<int>(sides) * rank, 0);
    for (int i = 0; i < rank; ++i) {
      pads[i] = given[sides * i];
      pads[rank + i] = given[sides * i + sides - 1];
    }
  }
}

void Window::settle(const Shape& image, const std::vector<int64_t>& kernel) {
  if (padding != Padding::SAME) return;
  const Shape shape = image.with_rank(rank + 2, "the input");
  std::vector<int64_t> settled = pads;
  for (int i = 0; i < rank; ++i) {
    const Dim& size = shape[dnn::spatial_axis(format, i)];
    if (!size.is_known() && strides[i] > 1 && kernel[i] > 1) return;
    const dnn::WindowAxis axis = dnn::WindowAxis{kernel[i], strides[i]}.resolved(
        padding, size.is_known() ? size.value() : 1);
    settled[i] = axis.pad_begin;
    settled[rank + i] = axis.pad_end;
  }
  pads = settled;
  padding = Padding::EXPLICIT;
}

SymbolVar Window::same_totals(SymbolVar image, const std::vector<int64_t>& kernel) const {
  const SymbolVar sizes = opr::spatial_sizes(image, format);
  const SymbolVar steps = opr::integers(image.graph(), strides);
  return opr::max((sizes - 1) / steps * steps + opr::integers(image.graph(), kernel) - sizes, 0);
}

std::vector<int64_t> Window::spatial_axes() const {
  const int first = dnn::spatial_axis(format, 0);
  return axis_range(first, first + rank);
}

}  // namespace graft::serialization::paddle
