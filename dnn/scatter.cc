#include "graft/dnn/scatter.h"

#include "graft/dnn/element.h"
#include "graft/dnn/error.h"
#include "graft/dnn/plain_type.h"
#include "graft/dnn/thread_pool.h"

namespace graft::dnn {
namespace {

// The places in the data of the elements that are gathered or scattered, row by row.
class Places {
 public:
  Places(int64_t signed_axis, const TensorLayout& data, const TensorLayout& indices,
         const TensorShape& moved)
      : indices_(indices.broadcast_to(moved)), bases_(moved), width_(moved[moved.ndim - 1]) {
    const int axis = normalize_axis(signed_axis, data.ndim);
    size_ = data[axis];
    stride_ = data.stride[axis];
    bases_.stride = data.stride;
    bases_.stride[axis] = 0;
  }

  int64_t count() const { return bases_.product(0, bases_.ndim); }
  int64_t rows() const { return count() == 0 ? 0 : count() / width_; }

  // Calls `visit(i, place)` for each element i of rows [begin, end).
  template <class Visit>
  void for_each(const int64_t* indices, int64_t begin, int64_t end, const Visit& visit) const {
    const int64_t index_step = indices_.stride[bases_.ndim - 1];
    const int64_t base_step = bases_.stride[bases_.ndim - 1];
    for (int64_t first = begin * width_; first < end * width_; first += width_) {
      const int64_t* row = indices + offset_of(indices_, first);
      const int64_t base = offset_of(bases_, first);
      for (int64_t i = 0; i < width_; ++i) {
        visit(first + i, base + i * base_step + checked(row[i * index_step]) * stride_);
      }
    }
  }

 private:
  int64_t checked(int64_t index) const {
    GRAFT_CHECK(index >= -size_ && index < size_, "index ", int64_t{index},
                " is out of range for an axis of size ", size_);
    return index < 0 ? index + size_ : index;
  }

  TensorLayout indices_;
  TensorLayout bases_;
  int64_t width_;
  int64_t size_;
  int64_t stride_;
};

Kernel bind_gather(const GatherElements::Param& param, const Problem& problem) {
  const Places places(param.axis, problem.inputs[0], problem.inputs[1], problem.outputs[0]);
  const int threads = threads_for(problem.threads, places.count());
  return visit_plain_type(problem.inputs[0].dtype, [&]<class T>() {
    return Kernel{.run = [=](const KernelArgs& args) {
      const T* x = args.input<T>(0);
      T* y = args.output<T>(0);
      parallel_ranges(threads, places.rows(), [&](int64_t begin, int64_t end, int /*piece*/) {
        places.for_each(args.input<int64_t>(1), begin, end,
                        [=](int64_t i, int64_t place) { y[i] = x[place]; });
      });
    }};
  });
}

template <class T>
T combine(ScatterMode mode, T old, T update) {
  switch (mode) {
    case ScatterMode::Replace:
      break;
    case ScatterMode::Add:
      return wrapping_add(old, update);
    case ScatterMode::Multiply:
      return wrapping_multiply(old, update);
    case ScatterMode::Max:
      return maximum(old, update);
    case ScatterMode::Min:
      return minimum(old, update);
  }
  return update;
}

Kernel bind_scatter(const ScatterElements::Param& param, const Problem& problem) {
  const Places places(param.axis, problem.inputs[0], problem.inputs[1], problem.inputs[2]);
  const size_t size = problem.outputs[0].total_nr_elems();
  return visit_plain_type(problem.inputs[0].dtype, [&]<class T>() {
    return Kernel{.run = [=, mode = param.mode](const KernelArgs& args) {
      const T* updates = args.input<T>(2);
      T* y = args.output<T>(0);
      std::copy_n(args.input<T>(0), size, y);
      places.for_each(args.input<int64_t>(1), 0, places.rows(), [=](int64_t i, int64_t place) {
        y[place] = combine(mode, y[place], updates[i]);
      });
    }};
  });
}

}  // namespace

std::span<const Algorithm<GatherElements::Param>> GatherElements::algorithms() {
  static constexpr Algorithm<Param> list[] = {{"reference", reference_on_plain_types, bind_gather}};
  return list;
}

std::span<const Algorithm<ScatterElements::Param>> ScatterElements::algorithms() {
  static constexpr Algorithm<Param> list[] = {
      {"reference", reference_on_plain_types, bind_scatter}};
  return list;
}

}  // namespace graft::dnn
