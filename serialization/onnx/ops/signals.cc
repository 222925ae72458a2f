// Fourier transforms, and the features that are computed from signals and token sequences.
#include "graft/opr/arithmetic.h"
#include "graft/opr/cast.h"
#include "graft/opr/cumulate.h"
#include "graft/opr/fourier.h"
#include "graft/opr/gather.h"
#include "graft/opr/io.h"
#include "graft/opr/pad.h"
#include "graft/opr/reduce.h"
#include "graft/opr/scatter.h"
#include "graft/opr/slice.h"
#include "graft/opr/transpose.h"
#include "graft/serialization/onnx/ops/families.h"
#include "graft/serialization/onnx/ops/operands.h"
#include "graft/serialization/onnx/ops/sizes.h"

namespace graft::serialization::onnx {
namespace {

using opr::Cast;

SymbolVar as_size(SymbolVar number) {
  return Cast::make(number, DType::Int64).reshape(TensorShape{1});
}

// `x` cut, or extended with zeros, to `size` on one axis.
SymbolVar fitted(SymbolVar x, int64_t axis, SymbolVar size) {
  return opr::Pad::make(x, size_list(x.graph(), {0, size - size_of_axis(x, axis)}), {},
                        opr::integers(x.graph(), {axis}));
}

// `x` is [..., n, 1 or 2].
SymbolVar transform(SymbolVar x, bool inverse) {
  const Shape& shape = x.type().shape;
  const Dim parts = shape.has_rank() ? shape.dims().back() : Dim();
  GRAFT_CHECK(!differ(parts, 1) || !differ(parts, 2), "expected a last axis of size 1 or 2, got ",
              parts);
  return opr::Fourier::make(parts == 2 ? x : fitted(x, -1, opr::integers(x.graph(), {2})),
                            {inverse});
}

// The half of a real signal's spectrum that is left out mirrors the other, so those terms count
// twice in the real part of the inverse.
SymbolVar from_half_spectrum(SymbolVar x, SymbolVar length) {
  const SymbolVar twice = with_trailing_axes(opr::arange(length) * 2, 1);
  const SymbolVar weights = Cast::make(twice <= length, x.dtype()) +
                            Cast::make(twice < length, x.dtype()) -
                            Cast::make(opr::equal(twice, 0), x.dtype());
  return opr::Slice::make(transform(x * weights, true), {{.axis = -1, .end = 1}});
}

// The axis may be known only when the model runs, so the input is seen as [before, axis, after,
// part].
SymbolVar dft(OnnxNode& node) {
  const bool inverse = node.flag("inverse");
  const bool onesided = node.flag("onesided");
  const SymbolVar given = node.opset() >= 20 ? node.optional_input(2) : SymbolVar();
  const SymbolVar signed_axis =
      given ? as_size(given)
            : opr::integers(node.graph(), {node.opset() >= 20 ? -2 : node.integer("axis", 1)});
  const SymbolVar x = widened(node.input(0));
  const SymbolVar sizes = sizes_of(x, 0, -1);
  const SymbolVar axes = counting(sizes, 0);
  const SymbolVar axis = opr::Gather::make(
      axes, opr::where(signed_axis < 0, signed_axis + size_of_axis(x.symshape(), 0), signed_axis));
  const auto product = [&](SymbolVar is_counted) {
    return opr::reduce_prod(opr::where(is_counted, sizes, sizes.make_scalar(1)), {0}, true);
  };
  const SymbolVar size = opr::Gather::make(sizes, axis);
  const SymbolVar usual = inverse && onesided ? 2 * (size - 1) : size;
  const SymbolVar length = is_absent(node.optional_input(1)) ? usual : as_size(node.input(1));
  const SymbolVar grouped =
      reshape_to(x, {product(axes < axis), size, product(axes > axis), size_of_axis(x, -1)});
  SymbolVar y = fitted(opr::Transpose::make(grouped, {0, 2, 1, 3}), 2, length);
  y = inverse && onesided ? from_half_spectrum(y, length) : transform(y, inverse);
  if (inverse) y = y / Cast::make(length, y.dtype());
  if (onesided && !inverse) y = fitted(y, 2, length / 2 + 1);
  const SymbolVar new_sizes = opr::where(opr::equal(axes, axis), size_of_axis(y, 2), sizes);
  return Cast::make(
      reshape_to(opr::Transpose::make(y, {0, 2, 1, 3}), {new_sizes, size_of_axis(y, 3)}),
      node.input(0).dtype());
}

SymbolVar stft(OnnxNode& node) {
  const bool onesided = node.flag("onesided", true);
  const SymbolVar signal =
      with_trailing_axes(widened(node.input(0)), 3 - required_rank(node, node.input(0)));
  const SymbolVar window = node.optional_input(2);
  const SymbolVar given = node.optional_input(3);
  const SymbolVar length =
      given ? as_size(given) : size_of_axis(window ? window : signal, window ? 0 : 1);
  const SymbolVar starts = opr::Range::make(
      length.make_scalar(0), size_of_axis(signal, 1) - length + 1, as_size(node.input(1)));
  SymbolVar frames =
      opr::Gather::make(signal, with_trailing_axes(starts, 1) + opr::arange(length), 1);
  if (window) frames = frames * reshape_to(widened(window), {length, 1});
  const SymbolVar y = transform(frames, false);
  return Cast::make(onesided ? fitted(y, 2, length / 2 + 1) : y, node.input(0).dtype());
}

// Triangles between whole frequency bins, which are evenly spaced in mels.
SymbolVar mel_weight_matrix(OnnxNode& node) {
  const DType dtype = node.dtype("output_datatype", DType::Float32);
  const auto real = [&](size_t index) {
    return Cast::make(node.input(index).reshape(TensorShape{}), DType::Float64);
  };
  const SymbolVar low = opr::log(1 + real(3) / 700);
  const SymbolVar step = (opr::log(1 + real(4) / 700) - low) / (real(0) + 2);
  const auto corner = [&](int which) {
    const SymbolVar hertz = 700 * (opr::exp((opr::arange(real(0)) + which) * step + low) - 1);
    return opr::Elemwise::make({(real(1) + 1) * hertz / real(2)}, opr::Elemwise::Mode::Floor);
  };
  const SymbolVar peak = corner(1);
  const SymbolVar bins = with_trailing_axes(
      Cast::make(opr::arange(as_size(node.input(1)) / 2 + 1), DType::Float64), 1);
  const SymbolVar width = opr::max(opr::where(bins < peak, peak - corner(0), corner(2) - peak), 1);
  return Cast::make(opr::relu(1 - opr::abs(bins - peak) / width), dtype);
}

// How often each row of `grams` occurs in each row of `tokens`, with its items `stride` apart.
SymbolVar count_grams(SymbolVar tokens, const HostTensorND& grams, int64_t stride) {
  const SymbolVar items = opr::integers(tokens.graph(), axis_range(0, grams.shape(1))) * stride;
  const SymbolVar starts = opr::arange(size_of_axis(tokens, 1) - element_at(items, -1));
  const SymbolVar seen = opr::Gather::make(tokens, with_trailing_axes(starts, 2) + items, 1);
  const SymbolVar matches =
      opr::reduce_min(opr::equal(seen, opr::ImmutableTensor::make(tokens.graph(), grams)), {3});
  return opr::reduce_sum(Cast::make(matches, DType::Float32), {1});
}

SymbolVar tf_idf(OnnxNode& node) {
  constexpr int64_t most_skips = 256;
  if (node.has("pool_strings")) node.unsupported("with strings");
  const auto [counts, weighs] = node.choice<std::pair<bool, bool>>(
      "mode", {{"TF", {true, false}}, {"IDF", {false, true}}, {"TFIDF", {true, true}}});
  const int64_t shortest = std::max<int64_t>(node.integer("min_gram_length"), 1);
  const int64_t longest = node.integer("max_gram_length");
  const int64_t skips = node.integer("max_skip_count");
  if (skips > most_skips) node.unsupported(cat("with more than ", most_skips, " skips"));
  const std::vector<int64_t> pool = node.integers("pool_int64s");
  const std::vector<int64_t> columns = node.integers("ngram_indexes");
  const std::vector<float> weights = node.reals("weights");
  std::vector<int64_t> bounds = node.integers("ngram_counts");
  bounds.push_back(std::ssize(pool));
  GRAFT_CHECK(!columns.empty() && bounds[0] >= 0 && std::ranges::is_sorted(bounds),
              "expected ngram_indexes, and ngram_counts that rise within the pool, got ", bounds);
  const SymbolVar tokens = as_matrix(Cast::make(node.input(0), DType::Int64), -1);
  const SymbolVar width = opr::integers(node.graph(), {std::ranges::max(columns)}) + 1;
  SymbolVar y = opr::scalar(node.graph(), 0)
                    .broadcast(size_list(node.graph(), {size_of_axis(tokens, 0), width}));
  for (int64_t n = 1, first = 0; n < std::ssize(bounds) && n <= longest; ++n) {
    const int64_t count = (bounds[n] - bounds[n - 1]) / n;
    const auto grams = HostTensorND::of<int64_t>(
        {count, n}, {pool.begin() + bounds[n - 1], pool.begin() + bounds[n]});
    const SymbolVar places = opr::Slice::make(opr::integers(node.graph(), columns),
                                              {{.start = first, .end = first + count}});
    for (int64_t skip = 0; n >= shortest && count > 0 && skip <= (n == 1 ? 0 : skips); ++skip) {
      y = opr::ScatterElements::make(y, places, count_grams(tokens, grams, skip + 1),
                                     {1, dnn::ScatterMode::Add});
    }
    first += count;
  }
  if (!counts) y = opr::min(y, 1);
  if (weighs && !weights.empty())
    y = y * opr::ImmutableTensor::make(node.graph(), HostTensorND::of({weights.size()}, weights));
  return reshape_to(y, {sizes_of(node.input(0), 0, -1), width});
}

}  // namespace

void add_signals(ConverterTable& table) {
  table.add("DFT", dft);
  table.add("MelWeightMatrix", mel_weight_matrix);
  table.add("STFT", stft);
  table.add("TfIdfVectorizer", tf_idf);
}

}  // namespace graft::serialization::onnx
