#include "graft/dnn/selection.h"

#include <bit>
#include <cmath>
#include <numeric>

#include "graft/dnn/plain_type.h"
#include "graft/dnn/real_kernel.h"
#include "graft/dnn/selection_lists.h"
#include "graft/dnn/thread_pool.h"

namespace graft::dnn {
namespace {

// An integer that orders as the value does, with NaN last, so that one sort serves all types.
template <class T>
uint64_t sort_key(T value) {
  constexpr uint64_t sign = uint64_t{1} << 63;
  if constexpr (std::is_floating_point_v<T>) {
    if (std::isnan(value)) return UINT64_MAX;
    const auto bits = std::bit_cast<uint64_t>(static_cast<double>(value));
    return (bits & sign) != 0 ? 0 - bits : bits | sign;
  } else {
    return static_cast<uint64_t>(value) ^ (std::is_signed_v<T> ? sign : 0);
  }
}

// A key and an index.
using Ranked = std::pair<uint64_t, int64_t>;

void sort_first(std::span<Ranked> all, int64_t count) {
  // A heap wins while nearly every element is turned away by one comparison.
  if (count * 64 < std::ssize(all)) {
    std::partial_sort(all.begin(), all.begin() + count, all.end());
  } else {
    std::nth_element(all.begin(), all.begin() + count, all.end());
    std::sort(all.begin(), all.begin() + count);
  }
}

Kernel bind_top_k(const TopK::Param& param, const Problem& problem) {
  const int axis = normalize_axis(param.axis, problem.inputs[0].ndim);
  const AroundAxis g(problem.inputs[0], axis);
  const int64_t k = problem.outputs[0][axis];
  const int threads = threads_for(problem.threads, 4 * g.elements());
  const uint64_t flip = param.largest ? UINT64_MAX : 0;
  return visit_plain_type(problem.inputs[0].dtype, [&]<class T>() {
    const auto run = [=](const KernelArgs& args) {
      parallel_ranges(threads, g.outer * g.inner, [&](int64_t begin, int64_t end, int piece) {
        const std::span<Ranked> all(reinterpret_cast<Ranked*>(args.workspace) + piece * g.size,
                                    g.size);
        for (int64_t line = begin; line < end; ++line) {
          const T* x = args.input<T>(0) + line / g.inner * g.size * g.inner + line % g.inner;
          for (int64_t i = 0; i < g.size; ++i) all[i] = {sort_key(x[i * g.inner]) ^ flip, i};
          sort_first(all, k);
          for (int64_t i = 0; i < k; ++i) {
            const int64_t place = (line / g.inner * k + i) * g.inner + line % g.inner;
            args.output<T>(0)[place] = x[all[i].second * g.inner];
            args.output<int64_t>(1)[place] = all[i].second;
          }
        }
      });
    };
    return Kernel{.run = run, .workspace_bytes = threads * g.size * sizeof(Ranked)};
  });
}

struct Box {
  explicit Box(const float* corners)
      : top(std::min(corners[0], corners[2])),
        left(std::min(corners[1], corners[3])),
        bottom(std::max(corners[0], corners[2])),
        right(std::max(corners[1], corners[3])) {}

  float area() const { return (bottom - top) * (right - left); }

  bool overlaps(const Box& other, float limit) const {
    const float height = std::min(bottom, other.bottom) - std::max(top, other.top);
    const float width = std::min(right, other.right) - std::max(left, other.left);
    if (height <= 0 || width <= 0) return false;
    const float shared = height * width;
    return shared / (area() + other.area() - shared) > limit;
  }

  float top;
  float left;
  float bottom;
  float right;
};

std::vector<int64_t> kept_boxes(const float* boxes, std::span<const float> scores,
                                const Suppression& limits) {
  std::vector<Ranked> candidates;
  for (int64_t i = 0; i < std::ssize(scores); ++i) {
    if (scores[i] > limits.score) candidates.emplace_back(~sort_key(scores[i]), i);
  }
  sort_first(candidates, std::ssize(candidates));
  std::vector<int64_t> indices;
  std::vector<Box> kept;
  for (const auto& [key, index] : candidates) {
    if (std::ssize(kept) >= limits.most_per_class) break;
    const Box box(boxes + 4 * index);
    const auto hides = [&](const Box& better) { return better.overlaps(box, limits.overlap); };
    if (std::ranges::any_of(kept, hides)) continue;
    kept.push_back(box);
    indices.push_back(index);
  }
  return indices;
}

}  // namespace

std::span<const Algorithm<TopK::Param>> TopK::algorithms() {
  static constexpr Algorithm<Param> list[] = {{"reference", reference_on_plain_types, bind_top_k}};
  return list;
}

std::vector<int64_t> true_coordinates(const TensorView& mask) {
  const std::span<const bool> flags(mask.ptr<bool>(), mask.layout.total_nr_elems());
  const int64_t count = std::ranges::count(flags, true);
  std::vector<int64_t> coordinates(count * std::max(mask.layout.ndim, 1));
  for (int64_t i = 0, found = 0; found < count; ++i) {
    if (!flags[i]) continue;
    int64_t rest = i;
    for (int axis = mask.layout.ndim - 1; axis > 0; --axis) {
      coordinates[axis * count + found] = rest % mask.layout[axis];
      rest /= mask.layout[axis];
    }
    coordinates[found++] = rest;
  }
  return coordinates;
}

DistinctRows distinct_rows(const TensorView& x, bool sorted) {
  const int64_t width = x.layout.product(1, x.layout.ndim);
  std::vector<uint64_t> keys(x.layout.total_nr_elems());
  visit_plain_type(x.layout.dtype, [&]<class T>() {
    std::transform(x.ptr<T>(), x.ptr<T>() + keys.size(), keys.begin(), sort_key<T>);
  });
  const auto less = [&](int64_t a, int64_t b) {
    return std::ranges::lexicographical_compare(std::span(keys).subspan(a * width, width),
                                                std::span(keys).subspan(b * width, width));
  };
  std::vector<int64_t> order(x.layout[0]);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, less);
  std::vector<int64_t> first_equal(order.size());
  DistinctRows result{.inverse = order};
  for (const int64_t row : order) {
    if (result.firsts.empty() || less(result.firsts.back(), row)) result.firsts.push_back(row);
    first_equal[row] = result.firsts.back();
  }
  if (!sorted) std::ranges::sort(result.firsts);
  result.counts.resize(result.firsts.size());
  for (int64_t i = 0; i < std::ssize(result.firsts); ++i) result.inverse[result.firsts[i]] = i;
  for (size_t row = 0; row < order.size(); ++row) {
    result.inverse[row] = result.inverse[first_equal[row]];
    ++result.counts[result.inverse[row]];
  }
  return result;
}

std::vector<int64_t> suppress_boxes(const TensorView& boxes, const TensorView& scores,
                                    const Suppression& limits, int threads) {
  const int64_t classes = scores.layout[1];
  const int64_t count = scores.layout[2];
  std::vector<std::vector<int64_t>> kept(count == 0 ? 0 : scores.layout[0] * classes);
  const int useful = threads_for(threads, std::ssize(kept) * count);
  parallel_ranges(useful, std::ssize(kept), [&](int64_t begin, int64_t end, int /*piece*/) {
    for (int64_t i = begin; i < end; ++i) {
      kept[i] = kept_boxes(boxes.ptr<float>() + i / classes * count * 4,
                           {scores.ptr<float>() + i * count, static_cast<size_t>(count)}, limits);
    }
  });
  std::vector<int64_t> triples;
  for (int64_t i = 0; i < std::ssize(kept); ++i) {
    for (const int64_t box : kept[i])
      triples.insert(triples.end(), {i / classes, i % classes, box});
  }
  return triples;
}

}  // namespace graft::dnn
