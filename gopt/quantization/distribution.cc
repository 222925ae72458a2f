#include "graft/gopt/quantization/distribution.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <numeric>

namespace graft::gopt {
namespace {

constexpr uint32_t mantissa_bits = 23;
constexpr uint32_t nr_octaves = 256;
constexpr uint32_t bins_per_octave = 512;
constexpr uint32_t floats_per_bin = (1U << mantissa_bits) / bins_per_octave;
constexpr uint32_t sign_bit = 1U << 31;

// The divergence is taken over this many bins of equal width.
constexpr size_t nr_even_bins = 2048;

double sum_of(std::span<const double> counts) {
  return std::accumulate(counts.begin(), counts.end(), 0.0);
}

// A value that recurs, as on a picture's plain background, diverges from any even spread, and less
// the finer the levels are. It would pull the limit down whatever the other values lose by that.
std::vector<double> without_spikes(const std::vector<double>& counts) {
  constexpr ptrdiff_t reach = 4;
  std::vector<double> lowered = counts;
  for (ptrdiff_t i = 0; i < std::ssize(counts); ++i) {
    std::vector<double> near(counts.begin() + std::max<ptrdiff_t>(i - reach, 0),
                             counts.begin() + std::min(i + reach + 1, std::ssize(counts)));
    const auto median = near.begin() + std::ssize(near) / 2;
    std::ranges::nth_element(near, median);
    lowered[i] = std::min(counts[i], 2 * *median + 1);
  }
  return lowered;
}

// Between the counts clamped to the first `kept` bins, and those bins merged into `levels`, each
// spread evenly over its bins that are not empty. The second lacks the clamped values.
double divergence(std::span<const double> counts, size_t kept, size_t levels) {
  constexpr double least_count = 1e-4;
  std::vector<double> clamped(counts.begin(), counts.begin() + static_cast<ptrdiff_t>(kept));
  clamped.back() += sum_of(counts.subspan(kept));
  double sum = 0;
  for (size_t level = 0; level < levels; ++level) {
    const size_t first = level * kept / levels;
    const size_t size = (level + 1) * kept / levels - first;
    const std::span<const double> own = std::span(clamped).subspan(first, size);
    const auto used = std::ranges::count_if(own, [](double count) { return count > 0; });
    if (used == 0) continue;
    const double merged =
        std::max(sum_of(counts.subspan(first, size)) / static_cast<double>(used), least_count);
    for (const double count : own) sum += count > 0 ? count * std::log(count / merged) : 0;
  }
  return sum;
}

}  // namespace

Distribution::Distribution(const QuantizeConfig& config)
    : mode_(config.calibrate_mode), percentile_(config.percentile), bits_(config.activation_bits) {
  if (mode_ == CalibrateMode::Percentile || mode_ == CalibrateMode::KlDivergence) {
    octaves_.resize(nr_octaves);
  }
}

bool Distribution::add(std::span<const float> values) {
  // As integers, floats of one sign are ordered by magnitude, with infinity and NaN on top.
  int32_t positive = 0;
  uint32_t negative = sign_bit;
  for (const float value : values) {
    positive = std::max(positive, std::bit_cast<int32_t>(value));
    negative = std::max(negative, std::bit_cast<uint32_t>(value));
  }
  const Range seen{std::bit_cast<float>(negative), std::bit_cast<float>(positive)};
  if (!std::isfinite(seen.low) || !std::isfinite(seen.high)) return false;
  extremes_ = {std::min(extremes_.low, seen.low), std::max(extremes_.high, seen.high)};
  count_ += values.size();
  if (octaves_.empty()) return true;
  for (const float value : values) {
    const uint32_t magnitude = std::bit_cast<uint32_t>(value) & ~sign_bit;
    if (magnitude == 0) continue;
    std::vector<uint64_t>& octave = octaves_[magnitude >> mantissa_bits];
    if (octave.empty()) octave.resize(bins_per_octave);
    ++octave[magnitude / floats_per_bin % bins_per_octave];
  }
  return true;
}

Range Distribution::range() const {
  if (octaves_.empty() || extremes_.low == extremes_.high) return extremes_;
  const double limit = mode_ == CalibrateMode::Percentile ? percentile_limit() : kl_limit();
  return {std::max(extremes_.low, -limit), std::min(extremes_.high, limit)};
}

std::vector<Distribution::Bin> Distribution::bins() const {
  std::vector<Bin> used;
  for (uint32_t exponent = 0; exponent < octaves_.size(); ++exponent) {
    for (uint32_t i = 0; i < octaves_[exponent].size(); ++i) {
      if (octaves_[exponent][i] == 0) continue;
      const uint32_t first = (exponent << mantissa_bits) + i * floats_per_bin;
      used.push_back({std::bit_cast<float>(first), std::bit_cast<float>(first + floats_per_bin - 1),
                      static_cast<double>(octaves_[exponent][i])});
    }
  }
  return used;
}

double Distribution::percentile_limit() const {
  const std::vector<Bin> used = bins();
  double spare = static_cast<double>(count_) * (100 - percentile_) / 100;
  for (size_t i = used.size(); i-- > 0;) {
    spare -= used[i].count;
    if (spare < 0) return used[i].end;
  }
  // The percentile itself is zero, which says nothing of the rest.
  return used.back().end;
}

// Zeros are left out: every range holds them exactly, and after a Relu they would drown the rest.
double Distribution::kl_limit() const {
  const double width = std::max(-extremes_.low, extremes_.high) / nr_even_bins;
  std::vector<double> counts(nr_even_bins);
  for (const Bin& bin : bins()) {
    const auto place = [&](double x) {
      return static_cast<size_t>(std::min<double>(x / width, nr_even_bins - 1));
    };
    const size_t first = place(bin.begin);
    const size_t last = place(bin.end);
    for (size_t i = first; i <= last; ++i) {
      const double begin = i == first ? bin.begin : static_cast<double>(i) * width;
      const double end = i == last ? bin.end : static_cast<double>(i + 1) * width;
      counts[i] += bin.count * (end - begin) / (bin.end - bin.begin);
    }
  }
  counts = without_spikes(counts);
  const bool has_both_signs = extremes_.low < 0 && extremes_.high > 0;
  const size_t levels = size_t{1} << (has_both_signs ? bits_ - 1 : bits_);
  constexpr size_t stride = 4;
  size_t best = nr_even_bins;
  double least = std::numeric_limits<double>::infinity();
  for (size_t kept = nr_even_bins; kept >= std::max(levels, stride); kept -= stride) {
    const double found = divergence(counts, kept, levels);
    if (found >= least) continue;
    least = found;
    best = kept;
  }
  return static_cast<double>(best) * width;
}

}  // namespace graft::gopt
