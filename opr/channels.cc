#include "graft/opr/channels.h"

#include <numeric>

#include "graft/opr/arithmetic.h"
#include "graft/opr/concat.h"
#include "graft/opr/reduce.h"
#include "graft/opr/reshape.h"
#include "graft/opr/slice.h"

namespace graft::opr {

SymbolVar along_channels(SymbolVar values, SymbolVar image, dnn::Format format) {
  if (format == dnn::Format::NHWC) return values;
  const Shape& shape = image.type().shape;
  if (!shape.has_rank()) {
    const SymbolVar ones = spatial_sizes(image, format) * 0 + 1;
    return values.reshape(Concat::make({values.symshape(), ones}, 0));
  }
  if (shape.rank() <= 2) return values;
  std::vector<int64_t> spatial_axes(shape.rank() - 2);
  std::iota(spatial_axes.begin(), spatial_axes.end(), 1);
  return Unsqueeze::make(values, spatial_axes);
}

SymbolVar sum_by_channel(SymbolVar image, SymbolVar like, dnn::Format format) {
  return reshape_like(sum_like(image, along_channels(like, image, format)), like);
}

SymbolVar spatial_sizes(SymbolVar image, dnn::Format format) {
  const Slice::Range range =
      format == dnn::Format::NCHW ? Slice::Range{.start = 2} : Slice::Range{.start = 1, .end = -1};
  return Slice::make(image.symshape(), {range});
}

}  // namespace graft::opr
