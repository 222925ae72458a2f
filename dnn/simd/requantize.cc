#include "graft/dnn/simd/requantize.h"

#include <algorithm>
#include <cmath>

#include "graft/dnn/simd/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "dnn/simd/requantize.cc"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include "graft/dnn/simd/activation-inl.h"
#include "graft/dnn/simd/partial-inl.h"

HWY_BEFORE_NAMESPACE();
namespace graft::dnn::simd::HWY_NAMESPACE {
namespace {

constexpr hn::ScalableTag<float> df;
constexpr hn::ScalableTag<int32_t> di;
constexpr hn::ScalableTag<int16_t> d16;
constexpr hn::ScalableTag<uint8_t> d8;
constexpr hn::Rebind<uint8_t, decltype(di)> quarter;
constexpr auto lanes = static_cast<int64_t>(hn::MaxLanes(df));
using Floats = hn::Vec<decltype(df)>;
using Ints = hn::Vec<decltype(di)>;

// `Vectors` whole vectors from the element `first` on; or, if that is 0, `count` lanes of one.
template <int Vectors>
struct Span {
  static constexpr int size = std::max(Vectors, 1);
  int64_t first;
  size_t count = 0;

  template <class D>
  HWY_INLINE hn::Vec<D> load(D d, const void* from, int i) const {
    const auto* start = static_cast<const hn::TFromD<D>*>(from) + first + i * lanes;
    return Vectors > 0 ? hn::LoadU(d, start) : hn::LoadN(d, start, count);
  }
  template <class D>
  HWY_INLINE void store(hn::Vec<D> value, D d, void* to, int i) const {
    auto* start = static_cast<hn::TFromD<D>*>(to) + first + i * lanes;
    Vectors > 0 ? hn::StoreU(value, d, start) : hn::StoreN(value, d, start, count);
  }
  HWY_INLINE Ints bytes(const void* from, DType dtype, int i) const {
    const auto raw = load(quarter, from, i);
    return dtype == DType::Uint8
               ? hn::PromoteTo(di, raw)
               : hn::PromoteTo(di, hn::BitCast(hn::RebindToSigned<decltype(quarter)>(), raw));
  }
};

// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares `i`.
#define GRAFT_EACH_VECTOR(i) _Pragma("GCC unroll 4") for (int i = 0; i < Span<Vectors>::size; ++i)

HWY_NOINLINE void activate_in_place(const Requantization& steps, float* values, int count) {
  for (int i = 0; i < count; ++i) {
    const Floats v =
        activate(df, steps.activation, hn::Load(df, values + i * lanes), steps.alpha, steps.beta);
    hn::Store(is_8_bit(steps.dtype) ? hn::Mul(v, hn::Set(df, steps.factor)) : v, df,
              values + i * lanes);
  }
}

// Packing works within blocks of 128 bits. This lists where the groups of four bytes end up.
struct PackedOrder {
  constexpr PackedOrder() {
    for (int i = 0; i < lanes; ++i) places[i] = i % (lanes / 4) * 4 + i / (lanes / 4);
  }
  alignas(64) int32_t places[lanes] = {};
};
constexpr PackedOrder packed_order;

// The last step of an 8-bit output.
class BytePacker {
 public:
  explicit BytePacker(const Requantizer& r)
      : top_(hn::Set(df, r.top)),
        zero_(hn::Set(d16, static_cast<int16_t>(r.steps.zero - lowest_of_8_bit(r.steps.dtype)))),
        bottom_(hn::Set(d8, r.bottom)),
        sign_(hn::Set(d8, static_cast<uint8_t>(-lowest_of_8_bit(r.steps.dtype)))) {}

  // The bytes of `Count` vectors, and then repeats of them.
  template <int Count>
  HWY_INLINE hn::Vec<decltype(d8)> pack(const Floats (&v)[Count]) const {
    // NaN and what is too far below zero convert to the lowest int32, and the packing saturates.
    const auto pair = [&](int i) HWY_ATTR {
      const Ints first = hn::NearestIntInRange(di, hn::Min(top_, v[i % Count]));
      const Ints second = hn::NearestIntInRange(di, hn::Min(top_, v[(i + 1) % Count]));
      return hn::SaturatedAdd(hn::ReorderDemote2To(d16, first, second), zero_);
    };
    const auto packed =
        hn::Xor(hn::Max(hn::ReorderDemote2To(d8, pair(0), pair(2)), bottom_), sign_);
    if constexpr (lanes == 4) return packed;
    return hn::BitCast(d8, hn::TableLookupLanes(hn::BitCast(di, packed),
                                                hn::SetTableIndices(di, packed_order.places)));
  }

 private:
  Floats top_;
  hn::Vec<decltype(d16)> zero_;
  hn::Vec<decltype(d8)> bottom_;
  hn::Vec<decltype(d8)> sign_;
};

// What is the same for a whole call, by value, since stored bytes could alias anything else.
class Writer {
 public:
  explicit Writer(const Requantizer& requantizer)
      : r_(requantizer),
        packer_(requantizer),
        residual_zero_(hn::Set(df, static_cast<float>(requantizer.steps.residual_zero))),
        original_(&requantizer.steps) {}

  // `source(span, values)` fills in the real values.
  template <class Source>
  HWY_INLINE void write(int64_t count, Results to, const Source& source) const {
    int64_t i = 0;
    for (; i + 4 * lanes <= count; i += 4 * lanes) write_span(Span<4>{i}, to, source);
    for (; i + lanes <= count; i += lanes) write_span(Span<1>{i}, to, source);
    if (i < count) write_span(Span<0>{i, static_cast<size_t>(count - i)}, to, source);
  }

 private:
  template <int Vectors, class Source>
  HWY_INLINE void write_span(Span<Vectors> span, Results to, const Source& source) const {
    Floats v[Span<Vectors>::size];
    source(span, v);
    if (r_.steps.rounds) {
      GRAFT_EACH_VECTOR(i) {
        v[i] = hn::Mul(clip(df, hn::Round(v[i]), r_.steps.low, r_.steps.high),
                       hn::Set(df, r_.steps.step));
      }
    }
    if (r_.steps.has_residual) add_residual(span, to.residual, v);
    if (r_.activates) {
      HWY_ALIGN float values[Span<Vectors>::size * lanes];
      GRAFT_EACH_VECTOR(i) hn::Store(v[i], df, values + i * lanes);
      activate_in_place(*original_, values, Span<Vectors>::size);
      GRAFT_EACH_VECTOR(i) v[i] = hn::Load(df, values + i * lanes);
    }
    if (r_.steps.dtype == DType::Float32) {
      GRAFT_EACH_VECTOR(i) span.store(v[i], df, to.output, i);
    } else if constexpr (Vectors == 4) {
      span.store(packer_.pack(v), d8, to.output, 0);
    } else {
      span.store(hn::ResizeBitCast(quarter, packer_.pack(v)), quarter, to.output, 0);
    }
  }

  template <int Vectors>
  HWY_INLINE void add_residual(Span<Vectors> span, const void* residual, Floats* v) const {
    Floats addends[Span<Vectors>::size];
    if (r_.residual_dtype == DType::Uint8) {
      GRAFT_EACH_VECTOR(i) addends[i] = hn::ConvertTo(df, span.bytes(residual, DType::Uint8, i));
    } else if (r_.residual_dtype == DType::Int8) {
      GRAFT_EACH_VECTOR(i) addends[i] = hn::ConvertTo(df, span.bytes(residual, DType::Int8, i));
    } else {
      GRAFT_EACH_VECTOR(i) addends[i] = span.load(df, residual, i);
    }
    const Floats scale = hn::Set(df, r_.steps.residual_scale);
    GRAFT_EACH_VECTOR(i) v[i] = hn::Add(v[i], hn::Mul(hn::Sub(addends[i], residual_zero_), scale));
  }

  Requantizer r_;
  BytePacker packer_;
  Floats residual_zero_;
  const Requantization* original_;
};

// Goes down `Vectors` vectors of columns, whose scales stay in registers.
template <int Vectors, bool HasBias>
HWY_INLINE void write_plain_columns(const BytePacker& packer, const SumBlock& block, int64_t first,
                                    uint8_t* output) {
  const Span<Vectors> span{first};
  Floats scales[Vectors];
  Floats bias[Vectors];
  GRAFT_EACH_VECTOR(i) {
    scales[i] = span.load(df, block.scales, i);
    if constexpr (HasBias) bias[i] = span.load(df, block.bias, i);
  }
  const int32_t* sums = block.sums;
  for (int64_t row = 0; row < block.rows;
       ++row, sums += block.sums_stride, output += block.stride) {
    Floats v[Vectors];
    GRAFT_EACH_VECTOR(i) {
      v[i] = hn::Mul(scales[i], hn::ConvertTo(df, span.load(di, sums, i)));
      if constexpr (HasBias) v[i] = hn::Add(v[i], bias[i]);
    }
    constexpr hn::CappedTag<uint8_t, Vectors * lanes> part;
    span.store(hn::ResizeBitCast(part, packer.pack(v)), part, output, 0);
  }
}

// What most layers need: whole vectors of bytes, after nothing but a scale, a bias and limits.
template <bool HasBias>
HWY_FLATTEN void write_plain_sums(const Requantizer& requantizer, const SumBlock& given,
                                  uint8_t* output) {
  const BytePacker packer(requantizer);
  const SumBlock block = given;
  int64_t i = 0;
  for (; i + 4 * lanes <= block.columns; i += 4 * lanes) {
    write_plain_columns<4, HasBias>(packer, block, i, output);
  }
  if (i + 2 * lanes <= block.columns) {
    write_plain_columns<2, HasBias>(packer, block, i, output);
    i += 2 * lanes;
  }
  if (i < block.columns) write_plain_columns<1, HasBias>(packer, block, i, output);
}

HWY_NOINLINE HWY_FLATTEN void write_any_sums(const Requantizer& requantizer, const SumBlock& given,
                                             Results to) {
  const Writer writer(requantizer);
  SumBlock block = given;
  const int64_t output_stride = block.stride * (is_8_bit(requantizer.steps.dtype) ? 1 : 4);
  const int64_t residual_stride =
      to.residual == nullptr ? 0 : block.stride * (is_8_bit(requantizer.residual_dtype) ? 1 : 4);
  for (int64_t row = 0; row < block.rows; ++row) {
    writer.write(block.columns, to, [&]<int Vectors>(Span<Vectors> span, Floats* v) HWY_ATTR {
      GRAFT_EACH_VECTOR(i) v[i] = span.load(df, block.scales, i);
      if (block.row_scales != nullptr) {
        const Floats scale = hn::Set(df, block.row_scales[row * block.row_scales_stride]);
        GRAFT_EACH_VECTOR(i) v[i] = hn::Mul(v[i], scale);
      }
      GRAFT_EACH_VECTOR(i) v[i] = hn::Mul(v[i], hn::ConvertTo(df, span.load(di, block.sums, i)));
      if (block.bias != nullptr) {
        GRAFT_EACH_VECTOR(i) v[i] = hn::Add(v[i], span.load(df, block.bias, i));
      }
    });
    block.sums += block.sums_stride;
    to = {static_cast<char*>(to.output) + output_stride,
          static_cast<const char*>(to.residual) + residual_stride};
  }
}

void write_sums(const Requantizer& requantizer, const SumBlock& block, Results to) {
  const Requantization& steps = requantizer.steps;
  if (steps.rounds || steps.has_residual || requantizer.activates || !is_8_bit(steps.dtype) ||
      block.row_scales != nullptr || block.columns % lanes != 0) {
    write_any_sums(requantizer, block, to);
  } else {
    const auto write = block.bias != nullptr ? write_plain_sums<true> : write_plain_sums<false>;
    write(requantizer, block, static_cast<uint8_t*>(to.output));
  }
}

HWY_FLATTEN void write_bytes(const Requantizer& requantizer, const ScaledBytes& given,
                             int64_t count, Results to) {
  const ScaledBytes x = given;
  Writer(requantizer).write(count, to, [&]<int Vectors>(Span<Vectors> span, Floats* v) HWY_ATTR {
    GRAFT_EACH_VECTOR(i) {
      const Ints steps = hn::Sub(span.bytes(x.values, x.dtype, i), hn::Set(di, x.zero));
      v[i] = hn::Mul(hn::ConvertTo(df, steps), hn::Set(df, x.scale));
    }
  });
}

HWY_FLATTEN void write_means(const Requantizer& requantizer, const ScaledBytes& given,
                             const WindowBox& box, int64_t channels, Results to) {
  const ScaledBytes x = given;
  const auto taps = static_cast<int32_t>(box.count[0] * box.count[1] * box.count[2]);
  const Floats divisor = hn::Set(df, static_cast<float>(box.divisor));
  Writer(requantizer).write(channels, to, [&]<int Vectors>(Span<Vectors> span, Floats* v) HWY_ATTR {
    Ints sums[Span<Vectors>::size];
    GRAFT_EACH_VECTOR(i) sums[i] = hn::Set(di, -x.zero * taps);
    box.for_each([&](int64_t pixel) HWY_ATTR {
      const uint8_t* values = static_cast<const uint8_t*>(x.values) + pixel * channels;
      GRAFT_EACH_VECTOR(i) sums[i] = hn::Add(sums[i], span.bytes(values, x.dtype, i));
    });
    GRAFT_EACH_VECTOR(i) {
      v[i] = hn::Mul(hn::Div(hn::ConvertTo(df, sums[i]), divisor), hn::Set(df, x.scale));
    }
  });
}

HWY_FLATTEN void write_floats(const Requantizer& requantizer, const float* x, float scale,
                              int64_t count, void* output) {
  const Floats for_nan = hn::Set(df, static_cast<float>(-requantizer.steps.zero));
  Writer(requantizer)
      .write(count, {output}, [&]<int Vectors>(Span<Vectors> span, Floats* v) HWY_ATTR {
        GRAFT_EACH_VECTOR(i) {
          const Floats steps = hn::Div(span.load(df, x, i), hn::Set(df, scale));
          v[i] = hn::IfThenElse(hn::IsNaN(steps), for_nan, steps);
        }
      });
}

#undef GRAFT_EACH_VECTOR

FloatRange find_range(const float* x, int64_t count) {
  Floats low = hn::Zero(df);
  Floats high = low;
  auto is_nan = hn::IsNaN(low);
  for_each_vector(count, [&](int64_t i, auto part) HWY_ATTR {
    const Floats v = part.load(x + i);
    low = hn::Min(v, low);
    high = hn::Max(v, high);
    is_nan = hn::Or(is_nan, hn::IsNaN(v));
  });
  if (!hn::AllFalse(df, is_nan)) return {NAN, NAN};
  return {hn::ReduceMin(df, low), hn::ReduceMax(df, high)};
}

RequantizeFunctions functions() {
  return {write_sums, write_bytes, write_means, write_floats, find_range};
}

}  // namespace
}  // namespace graft::dnn::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graft::dnn::simd {

Requantizer::Requantizer(const Requantization& requantization, DType residual_type)
    : steps(requantization),
      residual_dtype(residual_type),
      activates(steps.activation != Activation::Identity) {
  if (!is_8_bit(steps.dtype)) return;
  const auto lowest = static_cast<float>(lowest_of_8_bit(steps.dtype) - steps.zero);
  const auto limited = [&](float v) { return std::clamp(std::nearbyint(v), lowest, lowest + 255); };
  const bool is_relu = steps.activation == Activation::Relu;
  const bool is_clip = steps.activation == Activation::Clip && steps.alpha <= steps.beta;
  activates = steps.factor != 1 || (activates && !is_relu && !is_clip);
  top = !activates && is_clip ? limited(steps.beta) : lowest + 255;
  if (!activates && (is_relu || is_clip)) {
    bottom = static_cast<uint8_t>(limited(is_relu ? 0 : steps.alpha) - lowest);
  }
}

HWY_EXPORT(functions);

RequantizeFunctions requantize_functions() { return GRAFT_DISPATCH(functions)(); }

}  // namespace graft::dnn::simd
#endif
