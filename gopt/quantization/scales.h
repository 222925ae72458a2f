// Choosing scales, and rounding weights to them.
#pragma once

#include "graft/gopt/quantization/distribution.h"
#include "graft/gopt/quantization/layers.h"
#include "graft/opr/fake_quantize.h"

namespace graft::gopt {

/// The floats that integers stand for.
using Grid = opr::FakeQuantize::Param;

/// What `config.global_scale` assumes of `activation`. The scale is a power of two if that is one.
Range assumed_range(SymbolVar activation, const QuantizeConfig& config);

/// Unsigned integers over a range that is not empty.
Grid activation_grid(Range range, const QuantizeConfig& config);

/// Signed integers, symmetric about 0. `least_scales` is empty or has a bound for each channel.
/// Throws if a weight is not finite.
Grid weight_grid(const Layer& layer, std::span<const double> least_scales,
                 const QuantizeConfig& config);

/// The integers of `values`, as int8 or uint8.
HostTensorND round_to_grid(const HostTensorND& values, const Grid& grid);

/// How much rounding the weights to `grid` adds to each output channel, where the channels of the
/// input have the values `means`.
std::vector<double> rounding_shifts(const Layer& layer, const Grid& grid,
                                    std::span<const double> means);

}  // namespace graft::gopt
