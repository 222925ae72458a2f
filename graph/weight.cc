#include "graft/graph/weight.h"

#include "graft/dnn/error.h"
#include "graft/graph/packed_weight.h"
#include "graft/graph/pages.h"

namespace graft {

PackedWeight::PackedWeight(size_t bytes) : data_(allocate_lasting(bytes)), bytes_(bytes) {}

void PackedWeight::fill(const dnn::Packing& packing, const HostTensorND& source) {
  const std::scoped_lock lock(mutex_);
  if (!filled_) packing.pack(source.transient().raw_ptr(), data_.get());
  filled_ = true;
}

Weight::Weight(HostTensorND value)
    : storage_(std::make_shared<HostTensorND>(std::move(value))), layout_(storage_->layout()) {}

Weight::Weight(std::shared_ptr<HostTensorND> storage)
    : storage_(std::move(storage)), shared_with_user_(true) {
  GRAFT_CHECK(storage_ != nullptr, "expected a tensor for the parameter, got a null pointer");
  layout_ = storage_->layout();
}

void Weight::assign(const HostTensorND& value) {
  GRAFT_CHECK(value.layout() == layout_, "expected the parameter's new value to be ", layout_,
              ", got ", value.layout());
  storage_->copy_from(value);
  mark_changed();
}

std::shared_ptr<PackedWeight> Weight::packed(const dnn::Packing& packing) {
  const std::scoped_lock lock(mutex_);
  std::weak_ptr<PackedWeight>& entry = packed_[packing.format];
  std::shared_ptr<PackedWeight> copy = entry.lock();
  if (copy == nullptr) entry = copy = std::make_shared<PackedWeight>(packing.bytes);
  GRAFT_CHECK(copy->bytes() == packing.bytes, "two kernels disagree on the size of the format ",
              quote(packing.format));
  return copy;
}

}  // namespace graft
