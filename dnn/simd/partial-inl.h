// Loops over a length that need not be a whole number of vectors, with one body for both parts.
// Highway includes this once for each instruction set, hence the toggling guard.
#if defined(GRAFT_DNN_SIMD_PARTIAL_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GRAFT_DNN_SIMD_PARTIAL_INL_H
#undef GRAFT_DNN_SIMD_PARTIAL_INL_H
#else
#define GRAFT_DNN_SIMD_PARTIAL_INL_H
#endif

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace graft::dnn::simd::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// The most floats in a vector of any instruction set.
inline constexpr int64_t widest_lanes = 16;

/// Loads and stores all the lanes of a vector.
template <class T>
struct AllLanes {
  static constexpr hn::ScalableTag<T> d{};
  using Vector = hn::Vec<hn::ScalableTag<T>>;

  HWY_INLINE Vector load(const T* from) const { return hn::LoadU(d, from); }
  /// Lanes that are not loaded would hold `other`.
  HWY_INLINE Vector load_or(Vector /*other*/, const T* from) const { return load(from); }
  HWY_INLINE void store(Vector value, T* to) const { hn::StoreU(value, d, to); }
};

/// Loads and stores the first `count` lanes, and touches no memory beyond them.
template <class T>
struct FirstLanes {
  static constexpr hn::ScalableTag<T> d{};
  using Vector = hn::Vec<hn::ScalableTag<T>>;
  size_t count;

  HWY_INLINE Vector load(const T* from) const { return hn::LoadN(d, from, count); }
  HWY_INLINE Vector load_or(Vector other, const T* from) const {
    return hn::LoadNOr(other, d, from, count);
  }
  HWY_INLINE void store(Vector value, T* to) const { hn::StoreN(value, d, to, count); }
};

/// Calls `body(offset, lanes)` for each vector of `count` elements, where `lanes` is an `AllLanes`
/// or, for an incomplete last vector, a `FirstLanes`.
template <class T = float, class Body>
HWY_INLINE void for_each_vector(int64_t count, const Body& body) {
  const auto lanes = static_cast<int64_t>(hn::Lanes(hn::ScalableTag<T>()));
  int64_t i = 0;
  for (; i + lanes <= count; i += lanes) body(i, AllLanes<T>{});
  if (i < count) body(i, FirstLanes<T>{static_cast<size_t>(count - i)});
}

}  // namespace graft::dnn::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
