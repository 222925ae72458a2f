#include "graft/dnn/gather.h"

#include <cstring>

#include "graft/dnn/adjoints.h"
#include "graft/dnn/claim.h"
#include "graft/dnn/error.h"
#include "graft/dnn/real_kernel.h"
#include "graft/dnn/thread_pool.h"

namespace graft::dnn {
namespace {

// The data is [outer, size, inner], and what is gathered from it [outer, nr_indices, inner].
struct GatherGeometry : AroundAxis {
  int64_t nr_indices;
  bool wide_indices;
  int64_t element_size;

  GatherGeometry(const Gather::Param& param, const TensorLayout& data, const TensorLayout& indices)
      : AroundAxis(data, normalize_axis(param.axis, data.ndim)),
        nr_indices(static_cast<int64_t>(indices.total_nr_elems())),
        wide_indices(indices.dtype == DType::Int64),
        element_size(static_cast<int64_t>(size_of(data.dtype))) {}

  int64_t nr_gathered() const { return outer * nr_indices * inner; }

  // The `i`th index, checked and counted from the front.
  int64_t index(const void* indices, int64_t i) const {
    const int64_t value = wide_indices ? static_cast<const int64_t*>(indices)[i]
                                       : static_cast<const int32_t*>(indices)[i];
    if (value < -size || value >= size) refuse(value, size);
    return value < 0 ? value + size : value;
  }

  // Where the `i`th gathered element lies in the data.
  int64_t source_of(const void* indices, int64_t i) const {
    const int64_t slice = i / inner;
    return (slice / nr_indices * size + index(indices, slice % nr_indices)) * inner + i % inner;
  }

  [[noreturn]] static void refuse(int64_t value, int64_t size) {
    fail("index ", value, " is out of range for an axis of size ", size);
  }
};

Kernel bind_reference(const Gather::Param& param, const Problem& problem) {
  return {.run = [g = GatherGeometry(param, problem.inputs[0], problem.inputs[1])](
                     const KernelArgs& args) {
    for (int64_t i = 0; i < g.nr_gathered(); ++i) {
      const int64_t source = g.source_of(args.inputs[1], i);
      std::memcpy(args.output<std::byte>(0) + i * g.element_size,
                  args.input<std::byte>(0) + source * g.element_size, g.element_size);
    }
  }};
}

// Copies the output's slices [begin, end). `Bytes` is the size of one, or 0 for any size.
template <int64_t Bytes>
void gather_slices(const GatherGeometry g, const KernelArgs& args, int64_t begin, int64_t end) {
  const int64_t bytes = Bytes != 0 ? Bytes : g.inner * g.element_size;
  const void* indices = args.inputs[1];
  const std::byte* data = args.input<std::byte>(0) + begin / g.nr_indices * g.size * bytes;
  std::byte* output = args.output<std::byte>(0);
  for (int64_t slice = begin, i = begin % g.nr_indices; slice < end; ++slice) {
    std::memcpy(output + slice * bytes, data + g.index(indices, i) * bytes, bytes);
    if (++i == g.nr_indices) {
      i = 0;
      data += g.size * bytes;
    }
  }
}

Kernel bind_slices(const Gather::Param& param, const Problem& problem) {
  const GatherGeometry g(param, problem.inputs[0], problem.inputs[1]);
  const int64_t bytes = g.inner * g.element_size;
  auto* gather = gather_slices<0>;
  if (bytes == 1) gather = gather_slices<1>;
  if (bytes == 4) gather = gather_slices<4>;
  if (bytes == 8) gather = gather_slices<8>;
  const int threads = threads_for(problem.threads, g.nr_gathered());
  return {.run = [=](const KernelArgs& args) {
    parallel_ranges(threads, g.outer * g.nr_indices,
                    [&](int64_t begin, int64_t end, int) { gather(g, args, begin, end); });
  }};
}

template <class T>
void scatter_elements(const GatherGeometry& g, const KernelArgs& args, int /*threads*/) {
  T* sums = args.output<T>(0);
  std::fill_n(sums, g.elements(), T{0});
  for (int64_t i = 0; i < g.nr_gathered(); ++i) {
    sums[g.source_of(args.inputs[1], i)] += args.input<T>(0)[i];
  }
}

template <class T>
void add_to(T* __restrict sums, const T* __restrict terms, int64_t count) {
  for (int64_t i = 0; i < count; ++i) sums[i] += terms[i];
}

// Each thread owns a range of the output's slices, so that sums need no lock and keep their order.
template <class T>
void scatter_slices(const GatherGeometry& g, const KernelArgs& args, int threads) {
  T* sums = args.output<T>(0);
  parallel_ranges(threads, g.outer * g.size, [&](int64_t begin, int64_t end, int /*piece*/) {
    std::fill(sums + begin * g.inner, sums + end * g.inner, T{0});
    for (int64_t outer = begin / g.size; outer * g.size < end; ++outer) {
      const T* terms = args.input<T>(0) + outer * g.nr_indices * g.inner;
      for (int64_t i = 0; i < g.nr_indices; ++i) {
        const int64_t slice = outer * g.size + g.index(args.inputs[1], i);
        if (slice >= begin && slice < end)
          add_to(sums + slice * g.inner, terms + i * g.inner, g.inner);
      }
    }
  });
}

template <auto* Floats, auto* Doubles>
Kernel bind_backward(const Gather::Param& param, const Problem& problem) {
  const GatherGeometry g(param, problem.outputs[0], problem.inputs[1]);
  const int threads = threads_for(problem.threads, g.nr_gathered() + g.elements());
  auto* scatter = gives_float32(problem) ? Floats : Doubles;
  return {.run = [=](const KernelArgs& args) { scatter(g, args, threads); },
          .flops = static_cast<double>(g.nr_gathered())};
}

}  // namespace

std::span<const Algorithm<Gather::Param>> Gather::algorithms() {
  static constexpr Algorithm<Param> list[] = {
      {"reference", claim<Priority::Reference>, bind_reference},
      {"slices", claim<Priority::Normal>, bind_slices},
  };
  return list;
}

std::span<const Algorithm<GatherBackward::Param>> GatherBackward::algorithms() {
  static constexpr Algorithm<Param> list[] = {
      {"reference", claim<Priority::Reference, gives_float32_or_float64>,
       bind_backward<scatter_elements<float>, scatter_elements<double>>},
      {"slices", claim<Priority::Normal, gives_float32_or_float64>,
       bind_backward<scatter_slices<float>, scatter_slices<double>>},
  };
  return list;
}

}  // namespace graft::dnn
