#include "graft/dnn/onednn/primitive.h"

#include <oneapi/dnnl/dnnl_debug.h>
#include <oneapi/dnnl/dnnl_threadpool.h>

#include <array>
#include <atomic>
#include <oneapi/dnnl/dnnl_threadpool_iface.hpp>
#include <vector>

#include "graft/dnn/error.h"
#include "graft/dnn/locks.h"
#include "graft/dnn/thread_pool.h"

namespace graft::dnn::onednn {
namespace {

template <class T, auto destroy>
struct Destroyer {
  void operator()(T* handle) const { destroy(handle); }
};

template <class T, auto destroy>
using Owned = std::unique_ptr<T, Destroyer<T, destroy>>;

// oneDNN fills tables as it first makes each kind of primitive. It guards them, but ThreadSanitizer
// cannot see into the library, and would report a race in the caller's program.
constinit Mutex creation_mutex;

// Never destroyed, since a kernel in a static object may outlive any static of ours.
dnnl_engine_t engine() {
  static dnnl_engine* const shared = [] {
    // Plans hold the primitives that they use. oneDNN's cache counts no bytes, and at its default
    // size it would keep those of evicted plans far past their budget.
    check(dnnl_set_primitive_cache_capacity(32), "limit its cache");
    dnnl_engine_t created = nullptr;
    check(dnnl_engine_create(&created, dnnl_cpu, 0), "create an engine");
    return created;
  }();
  return shared;
}

dnnl_data_type_t data_type(DType dtype) {
  switch (dtype) {
    case DType::Float32:
      return dnnl_f32;
    case DType::Float16:
      return dnnl_f16;
    case DType::BFloat16:
      return dnnl_bf16;
    case DType::Int32:
      return dnnl_s32;
    case DType::Int8:
      return dnnl_s8;
    case DType::Uint8:
      return dnnl_u8;
    default:
      fail<UnsupportedError>("oneDNN does not compute in ", dtype);
  }
}

// The thread count that oneDNN assumes on this thread. The program may use oneDNN itself, so its
// own setting is put back.
class ConcurrencyScope {
 public:
  explicit ConcurrencyScope(int threads) {
    dnnl_threadpool_interop_get_max_concurrency(&saved_);
    dnnl_threadpool_interop_set_max_concurrency(threads);
  }
  ~ConcurrencyScope() { dnnl_threadpool_interop_set_max_concurrency(saved_); }
  ConcurrencyScope(const ConcurrencyScope&) = delete;
  ConcurrencyScope& operator=(const ConcurrencyScope&) = delete;

 private:
  int saved_ = 1;
};

class PoolAdapter final : public dnnl::threadpool_interop::threadpool_iface {
 public:
  explicit PoolAdapter(int threads) : threads_(threads) {}

  int get_num_threads() const override { return threads_; }
  bool get_in_parallel() const override { return in_parallel(); }
  void parallel_for(int count, const std::function<void(int, int)>& function) override {
    parallel(count, [&](int piece) { function(piece, count); });
  }
  uint64_t get_flags() const override { return 0; }
  void wait() override {}

 private:
  int threads_;
};

// The mutable objects that one call needs: a stream, and a memory object for each argument.
class Call {
 public:
  Call(const_dnnl_primitive_desc_t description, int threads, std::span<const Argument> arguments)
      : pool_(threads) {
    dnnl_stream_t stream = nullptr;
    dnnl::threadpool_interop::threadpool_iface* pool = &pool_;
    check(dnnl_threadpool_interop_stream_create(&stream, engine(), pool), "create a stream");
    stream_.reset(stream);
    for (const Argument& argument : arguments) add(description, argument.name);
    add(description, DNNL_ARG_SCRATCHPAD);
  }

  void run(const_dnnl_primitive_t primitive, std::span<const Argument> arguments, void* workspace) {
    for (size_t i = 0; i < arguments_.size(); ++i) {
      void* data = i < arguments.size() ? const_cast<void*>(arguments[i].data) : workspace;
      check(dnnl_memory_set_data_handle(arguments_[i].memory, data), "take an argument");
    }
    const int count = static_cast<int>(arguments_.size());
    check(dnnl_primitive_execute(primitive, stream_.get(), count, arguments_.data()),
          "run a primitive");
  }

 private:
  void add(const_dnnl_primitive_desc_t description, int name) {
    const_dnnl_memory_desc_t format =
        dnnl_primitive_desc_query_md(description, dnnl_query_exec_arg_md, name);
    dnnl_memory_t memory = nullptr;
    check(dnnl_memory_create(&memory, format, engine(), DNNL_MEMORY_NONE), "create an argument");
    memories_.emplace_back(memory);
    arguments_.push_back({name, memory});
  }

  PoolAdapter pool_;
  Owned<dnnl_stream, dnnl_stream_destroy> stream_;
  std::vector<Owned<dnnl_memory, dnnl_memory_destroy>> memories_;
  std::vector<dnnl_exec_arg_t> arguments_;
};

// Calls that are not in use. It has no lock for a fork to catch held, and nothing tied to a thread.
class IdleCalls {
 public:
  IdleCalls() = default;
  ~IdleCalls() {
    while (take() != nullptr) {
    }
  }
  IdleCalls(const IdleCalls&) = delete;
  IdleCalls& operator=(const IdleCalls&) = delete;

  std::unique_ptr<Call> take() {
    for (std::atomic<Call*>& slot : slots_) {
      if (slot.load(std::memory_order_relaxed) == nullptr) continue;
      if (Call* call = slot.exchange(nullptr)) return std::unique_ptr<Call>(call);
    }
    return nullptr;
  }

  void put(std::unique_ptr<Call> call) {
    Call* const released = call.release();
    for (std::atomic<Call*>& slot : slots_) {
      Call* vacant = nullptr;
      if (slot.compare_exchange_strong(vacant, released)) return;
    }
    call.reset(released);
  }

 private:
  std::array<std::atomic<Call*>, max_threads> slots_{};
};

// The first `count` values of one of a descriptor's arrays.
std::span<const dnnl_dim_t> query_array(const_dnnl_memory_desc_t format, dnnl_query_t what,
                                        dnnl_query_t count) {
  int size = 0;
  const dnnl_dims_t* values = nullptr;
  check(dnnl_memory_desc_query(format, count, &size), "describe a format");
  check(dnnl_memory_desc_query(format, what, static_cast<void*>(&values)), "describe a format");
  return {*values, static_cast<size_t>(size)};
}

}  // namespace

void check(dnnl_status_t status, const char* action) {
  if (status == dnnl_unimplemented) {
    fail<UnsupportedError>("oneDNN could not ", action, ": it has no implementation");
  }
  GRAFT_CHECK(status == dnnl_success, "oneDNN could not ", action, ": ", dnnl_status2str(status));
}

Descriptor Descriptor::of(const TensorLayout& layout) {
  dnnl_memory_desc_t handle = nullptr;
  check(dnnl_memory_desc_create_with_strides(&handle, layout.ndim, layout.dims.data(),
                                             data_type(layout.dtype), layout.stride.data()),
        "describe a tensor");
  return Descriptor(handle);
}

Descriptor Descriptor::any(const TensorLayout& layout) {
  dnnl_memory_desc_t handle = nullptr;
  check(dnnl_memory_desc_create_with_tag(&handle, layout.ndim, layout.dims.data(),
                                         data_type(layout.dtype), dnnl_format_tag_any),
        "describe a tensor");
  return Descriptor(handle);
}

size_t Descriptor::bytes() const { return dnnl_memory_desc_get_size(get()); }

std::string Descriptor::to_string() const {
  dnnl_data_type_t type{};
  check(dnnl_memory_desc_query(get(), dnnl_query_data_type, &type), "describe a format");
  return cat(dnnl_dt2str(type), query_array(get(), dnnl_query_dims, dnnl_query_ndims_s32),
             query_array(get(), dnnl_query_strides, dnnl_query_ndims_s32),
             query_array(get(), dnnl_query_inner_idxs, dnnl_query_inner_nblks_s32),
             query_array(get(), dnnl_query_inner_blks, dnnl_query_inner_nblks_s32), bytes());
}

class Primitive::State {
 public:
  int threads = 1;
  Owned<dnnl_primitive_desc, dnnl_primitive_desc_destroy> description;
  Owned<dnnl_primitive, dnnl_primitive_destroy> primitive;
  IdleCalls idle;
};

Primitive::Primitive(int threads, const std::function<dnnl_status_t(const Request&)>& describe)
    : state_(std::make_shared<State>()) {
  const std::scoped_lock lock(creation_mutex);
  const ConcurrencyScope scope(threads);
  state_->threads = threads;

  dnnl_primitive_attr_t attr = nullptr;
  check(dnnl_primitive_attr_create(&attr), "create attributes");
  const Owned<dnnl_primitive_attr, dnnl_primitive_attr_destroy> attr_owner(attr);
  check(dnnl_primitive_attr_set_fpmath_mode(attr, dnnl_fpmath_mode_strict), "set attributes");
  check(dnnl_primitive_attr_set_scratchpad_mode(attr, dnnl_scratchpad_mode_user), "set attributes");

  dnnl_primitive_desc_t description = nullptr;
  check(describe({&description, engine(), attr}), "describe a primitive");
  state_->description.reset(description);
  dnnl_primitive_t primitive = nullptr;
  check(dnnl_primitive_create(&primitive, description), "create a primitive");
  state_->primitive.reset(primitive);
}

Primitive Primitive::reorder(int threads, const Descriptor& from, const Descriptor& to) {
  return {threads, [&](const Request& request) {
            return dnnl_reorder_primitive_desc_create(request.result, from.get(), request.engine,
                                                      to.get(), request.engine, request.attr);
          }};
}

Descriptor Primitive::descriptor(int argument) const {
  dnnl_memory_desc_t copy = nullptr;
  check(dnnl_memory_desc_clone(
            &copy, dnnl_primitive_desc_query_md(description(), dnnl_query_exec_arg_md, argument)),
        "describe an argument");
  return Descriptor(copy);
}

const_dnnl_primitive_desc_t Primitive::description() const { return state_->description.get(); }

size_t Primitive::workspace_bytes() const { return descriptor(DNNL_ARG_SCRATCHPAD).bytes(); }

void Primitive::run(std::span<const Argument> arguments, std::byte* workspace) const {
  const ConcurrencyScope scope(state_->threads);
  std::unique_ptr<Call> call = state_->idle.take();
  if (call == nullptr) call = std::make_unique<Call>(description(), state_->threads, arguments);
  call->run(state_->primitive.get(), arguments, workspace);
  state_->idle.put(std::move(call));
}

Packing reordering(size_t input, const Descriptor& from, const Descriptor& to) {
  const Primitive reorder = Primitive::reorder(1, from, to);
  const auto pack = [reorder, bytes = reorder.workspace_bytes()](const void* source, void* packed) {
    std::vector<std::byte> workspace(bytes);  // Empty between floating-point formats.
    reorder.run({{DNNL_ARG_FROM, source}, {DNNL_ARG_TO, packed}}, workspace.data());
  };
  return {.input = input,
          .format = cat("onednn ", from, " to ", to),
          .bytes = to.bytes(),
          .pack = pack};
}

}  // namespace graft::dnn::onednn
