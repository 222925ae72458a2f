// oneDNN's primitives, run on our thread pool and in our workspaces. This wraps the C interface,
// which compiles many times faster than dnnl.hpp.
//
//   const Descriptor data = Descriptor::of(layout);
//   const Primitive softmax(threads, [&](const Request& request) {
//     return dnnl_softmax_forward_primitive_desc_create(request.result, request.engine, ...,
//                                                       data.get(), data.get(), 1, request.attr);
//   });
//   softmax.run({{DNNL_ARG_SRC, x}, {DNNL_ARG_DST, y}}, workspace);
#pragma once

#include <oneapi/dnnl/dnnl.h>

#include <functional>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>

#include "graft/dnn/kernel.h"

namespace graft::dnn::onednn {

/// Throws an `Error` that says oneDNN could not do `action`, unless `status` is success.
void check(dnnl_status_t status, const char* action);

/// The shape, type and memory format of a primitive's operand.
class Descriptor {
 public:
  /// Exactly `layout`, whose rank is at least 1 and whose strides are positive.
  static Descriptor of(const TensorLayout& layout);
  /// The shape and type of `layout`, in whichever format the primitive prefers.
  static Descriptor any(const TensorLayout& layout);

  const_dnnl_memory_desc_t get() const { return handle_.get(); }
  size_t bytes() const;
  /// Equal strings mean equal arrangements of the elements.
  std::string to_string() const;

 private:
  friend class Primitive;
  explicit Descriptor(dnnl_memory_desc_t handle) : handle_(handle, dnnl_memory_desc_destroy) {}

  std::shared_ptr<dnnl_memory_desc> handle_;
};

/// The arguments that every `dnnl_*_primitive_desc_create` takes. `attr` asks for strict arithmetic
/// and a scratchpad of ours, and may be added to.
struct Request {
  dnnl_primitive_desc_t* result;
  dnnl_engine_t engine;
  dnnl_primitive_attr_t attr;
};

/// The memory for one operand, named as in `DNNL_ARG_SRC`.
struct Argument {
  int name;
  const void* data;
};

/// A primitive whose work is divided for a fixed number of threads. Copies share it.
class Primitive {
 public:
  /// Throws `UnsupportedError` if oneDNN has no implementation of what `describe` asks for.
  Primitive(int threads, const std::function<dnnl_status_t(const Request&)>& describe);

  /// Copies elements from one format to another: `DNNL_ARG_FROM` to `DNNL_ARG_TO`.
  static Primitive reorder(int threads, const Descriptor& from, const Descriptor& to);

  /// The format that the primitive expects of an argument.
  Descriptor descriptor(int argument) const;
  /// For the hint that a backward primitive takes.
  const_dnnl_primitive_desc_t description() const;
  size_t workspace_bytes() const;
  /// An estimate of the generated code and tables, for `Kernel::held_bytes`.
  static constexpr size_t held_bytes = size_t{128} << 10;

  /// Runs in `workspace_bytes()` of aligned scratch memory. Every call must name the same arguments
  /// in the same order. Any number of threads may call at once, and a warm call allocates nothing
  /// outside oneDNN.
  void run(std::span<const Argument> arguments, std::byte* workspace) const;
  void run(std::initializer_list<Argument> arguments, std::byte* workspace) const {
    run(std::span(arguments.begin(), arguments.size()), workspace);
  }

 private:
  class State;
  std::shared_ptr<State> state_;
};

/// Asks for `input`, which is stored as `from`, in the format `to`.
Packing reordering(size_t input, const Descriptor& from, const Descriptor& to);

}  // namespace graft::dnn::onednn
