#include "graft/opr/channels.h"

#include <numeric>

#include "graft/opr/reshape.h"

namespace graft::opr {

SymbolVar along_channels(SymbolVar values, SymbolVar image, dnn::Format format) {
  if (format == dnn::Format::NHWC) return values;
  std::vector<int64_t> spatial_axes(std::max(image.type().shape.rank() - 2, 0));
  std::iota(spatial_axes.begin(), spatial_axes.end(), 1);
  return Unsqueeze::make(values, spatial_axes);
}

}  // namespace graft::opr
