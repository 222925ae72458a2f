// What calibration keeps of the values that a tensor takes, in memory that does not grow.
#pragma once

#include <span>
#include <vector>

#include "graft/gopt/quantization/config.h"

namespace graft::gopt {

/// It always holds 0, which padding needs to be exact.
struct Range {
  double low = 0;
  double high = 0;
};

/// The extremes, and a histogram of the magnitudes. Its bins are the leading bits of a float, so it
/// needs no range in advance, the order of the samples does not matter, and an outlier costs the
/// other values no precision.
class Distribution {
 public:
  /// Keeps what `config.calibrate_mode` needs.
  explicit Distribution(const QuantizeConfig& config);

  /// Returns false, and adds nothing, if a value is not finite.
  bool add(std::span<const float> values);

  /// The range that the mode chooses.
  Range range() const;

 private:
  struct Bin {
    double begin;
    double end;
    double count;
  };

  /// The bins that are not empty, from the smallest magnitude. Zeros are not among them.
  std::vector<Bin> bins() const;
  double percentile_limit() const;
  double kl_limit() const;

  CalibrateMode mode_;
  double percentile_;
  int bits_;
  Range extremes_;
  uint64_t count_ = 0;
  // By exponent, and then, for those that occur, by the first bits of the mantissa.
  std::vector<std::vector<uint64_t>> octaves_;
};

}  // namespace graft::gopt
