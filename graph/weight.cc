#include "graft/graph/weight.h"

#include "graft/dnn/error.h"
#include "graft/graph/packed_weight.h"

namespace graft {
namespace {

// One for all weights: it is taken only while a plan is made.
dnn::Mutex packed_copies_mutex;

}  // namespace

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
  const std::scoped_lock lock(packed_copies_mutex);
  std::weak_ptr<PackedWeight>& entry = packed_[packing.format];
  std::shared_ptr<PackedWeight> copy = entry.lock();
  if (copy == nullptr) entry = copy = std::make_shared<PackedWeight>(packing.bytes);
  GRAFT_CHECK(copy->bytes() == packing.bytes, "two kernels disagree on the size of the format ",
              quote(packing.format));
  return copy;
}

}  // namespace graft
