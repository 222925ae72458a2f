#include "graft/graph/tensor.h"

#include <atomic>
#include <cstring>

#include "graft/dnn/cast.h"
#include "graft/dnn/element.h"
#include "graft/dnn/error.h"
#include "graft/dnn/float_mode.h"
#include "graft/dnn/locks.h"
#include "graft/graph/memory.h"

namespace graft {

struct HostTensorND::Deferred {
  // Making a tensor recurses into its sources, and repeats their work each time.
  static constexpr int max_depth = 4;

  HostTensorND make() const {
    const dnn::PlainFloatMode float_mode;
    std::vector<HostTensorND> ready;
    for (const HostTensorND& source : sources) ready.push_back(source.transient());
    HostTensorND result = produce(ready);
    GRAFT_CHECK(result.layout() == layout, "expected a deferred ", layout, ", got ",
                result.layout());
    return result;
  }

  void keep(HostTensorND made) {
    const dnn::ForkBarrier barrier;
    kept = std::move(made);
    is_kept = true;
  }

  TensorLayout layout;
  std::vector<HostTensorND> sources;
  Producer produce;
  int depth = 1;
  dnn::WorkMutex mutex;
  std::atomic<bool> is_kept = false;
  HostTensorND kept;
};

HostTensorND::HostTensorND(const TensorShape& shape, DType dtype) { resize(shape, dtype); }

HostTensorND HostTensorND::zeros(const TensorShape& shape, DType dtype) {
  return full(shape, 0, dtype);
}

HostTensorND HostTensorND::full(const TensorShape& shape, double value, DType dtype) {
  const dnn::PlainFloatMode float_mode;
  HostTensorND tensor(shape, dtype);
  visit_dtype(dtype, [&]<class T>() {
    std::fill_n(tensor.ptr<T>(), tensor.size(), dnn::convert<T>(value));
  });
  return tensor;
}

HostTensorND HostTensorND::borrow(void* data, size_t capacity, const TensorShape& shape,
                                  DType dtype, const std::shared_ptr<const void>& owner) {
  GRAFT_CHECK(data != nullptr || capacity == 0, "a buffer of ", capacity, " bytes is null");
  GRAFT_CHECK(reinterpret_cast<uintptr_t>(data) % size_of(dtype) == 0, "a ", dtype,
              " buffer must be aligned to ", size_of(dtype), " bytes");
  HostTensorND tensor;
  tensor.data_ = std::shared_ptr<void>(owner, data);
  tensor.capacity_ = capacity;
  tensor.borrowed_ = true;
  return tensor.resize(shape, dtype);
}

HostTensorND HostTensorND::deferred(const TensorLayout& layout, std::vector<HostTensorND> sources,
                                    Producer produce) {
  const auto state = std::make_shared<Deferred>();
  for (const HostTensorND& source : sources) {
    if (source.deferred_) state->depth = std::max(state->depth, source.deferred_->depth + 1);
  }
  state->layout = layout;
  state->sources = std::move(sources);
  state->produce = std::move(produce);
  if (state->depth > Deferred::max_depth) return state->make();
  HostTensorND tensor;
  tensor.layout_ = layout;
  tensor.deferred_ = state;
  tensor.capacity_ = layout.bytes();
  tensor.borrowed_ = true;
  return tensor;
}

HostTensorND HostTensorND::transient() const {
  if (deferred_ == nullptr || deferred_->is_kept) return *this;
  return deferred_->make().resize(shape(), dtype());
}

void* HostTensorND::make_elements() const {
  if (!deferred_->is_kept) {
    const std::scoped_lock lock(deferred_->mutex);
    if (!deferred_->is_kept) deferred_->keep(deferred_->make());
  }
  return deferred_->kept.raw_ptr();
}

HostTensorND& HostTensorND::resize(const TensorShape& shape, DType dtype) {
  const TensorLayout layout(shape, dtype);
  const size_t needed = layout.bytes();
  if (borrowed_) {
    GRAFT_CHECK(needed <= capacity_, layout, " needs ", needed, " bytes, but the buffer holds ",
                capacity_);
    GRAFT_CHECK(reinterpret_cast<uintptr_t>(data_.get()) % size_of(dtype) == 0,
                "the buffer is not aligned for ", dtype);
  } else if (needed > capacity_) {
    data_ = allocate(needed);
    capacity_ = needed;
  }
  layout_ = layout;
  return *this;
}

HostTensorND& HostTensorND::copy_from(const HostTensorND& source) {
  resize(source.shape(), source.dtype());
  if (!empty()) std::memmove(raw_ptr(), source.transient().raw_ptr(), bytes());
  return *this;
}

bool HostTensorND::owns_memory_alone() const {
  // Dropping a copy, unlike reading the count, is ordered after the last use by another thread.
  const bool alone = !borrowed_ && data_.use_count() <= 1;
  std::shared_ptr<void>(data_).reset();
  return alone;
}

HostTensorND HostTensorND::clone() const { return HostTensorND().copy_from(*this); }

HostTensorND HostTensorND::reshaped(const TensorShape& shape) const {
  GRAFT_CHECK(shape.total_nr_elems() == size(), "cannot reshape ", layout_, " to ", shape);
  return HostTensorND(*this).resize(shape);
}

HostTensorND HostTensorND::astype(DType dtype) const {
  if (dtype == layout_.dtype) return *this;
  const dnn::PlainFloatMode float_mode;
  HostTensorND result(shape(), dtype);
  const HostTensorND ready = transient();
  const void* source = ready.raw_ptr();
  void* target = result.raw_ptr();
  dnn::make_kernel<dnn::Cast>({}, {{layout_}, {result.layout_}}).run({&source, &target});
  return result;
}

bool HostTensorND::identical_to(const HostTensorND& other) const {
  if (layout_ != other.layout_) return false;
  if (empty() || (data_ == other.data_ && deferred_ == other.deferred_)) return true;
  return std::memcmp(transient().raw_ptr(), other.transient().raw_ptr(), bytes()) == 0;
}

std::string HostTensorND::to_string() const {
  constexpr size_t shown = 8;
  const HostTensorND ready = transient();
  std::string text = cat(layout_, " {");
  visit_dtype(dtype(), [&]<class T>() {
    using Printed = std::conditional_t<is_half(dtype_of<T>), float, T>;
    for (size_t i = 0; i < std::min(size(), shown); ++i) {
      text += cat(i > 0 ? ", " : "", static_cast<Printed>(ready.ptr<T>()[i]));
    }
  });
  return text + (size() > shown ? ", ...}" : "}");
}

void HostTensorND::expect_dtype(DType asked) const {
  GRAFT_CHECK(asked == dtype(), "a ", dtype(), " tensor was accessed as ", asked);
}

void HostTensorND::expect_size(size_t count) const {
  GRAFT_CHECK(count == size(), layout_, " needs ", size(), " values, got ", count);
}

}  // namespace graft
