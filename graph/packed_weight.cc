#include "graft/graph/packed_weight.h"

#include "graft/graph/pages.h"

namespace graft {

PackedWeight::PackedWeight(size_t bytes) : data_(allocate_lasting(bytes)), bytes_(bytes) {}

void PackedWeight::fill(const dnn::Packing& packing, const HostTensorND& source) {
  const std::scoped_lock lock(mutex_);
  if (!filled_) packing.pack(source.transient().raw_ptr(), data_.get());
  filled_ = true;
}

}  // namespace graft
