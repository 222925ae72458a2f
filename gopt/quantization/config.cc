#include "graft/gopt/quantization/config.h"

#include "graft/dnn/error.h"

namespace graft {

void QuantizeConfig::check() const {
  for (const auto& [name, bits] :
       {std::pair("activation_bits", activation_bits), std::pair("weight_bits", weight_bits)}) {
    GRAFT_CHECK(bits >= 2 && bits <= 8, "expected ", name, " from 2 to 8, got ", bits);
  }
  GRAFT_CHECK(global_scale >= 1e-12 && global_scale <= 1e12,
              "expected a global_scale from 1e-12 to 1e12, got ", global_scale);
  GRAFT_CHECK(percentile > 50 && percentile <= 100,
              "expected a percentile above 50 and at most 100, got ", percentile);
  GRAFT_CHECK(error_budget.value_or(0) >= 0, "expected an error_budget of 0 or more, got ",
              error_budget.value_or(0));
  GRAFT_CHECK(measured_samples > 0, "expected measured_samples of 1 or more, got 0");
  if (!dynamic) return;
  GRAFT_CHECK(activation_bits == 8, "dynamic quantization needs activation_bits of 8, got ",
              activation_bits);
  GRAFT_CHECK(rounding == dnn::Rounding::Even,
              "dynamic quantization takes ties to even, so its rounding cannot be upward");
  GRAFT_CHECK(calibrate_mode == CalibrateMode::MinMax,
              "dynamic quantization finds its ranges as it runs, so its calibrate_mode cannot be ",
              calibrate_mode);
}

}  // namespace graft
