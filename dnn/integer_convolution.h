#pragma once

#include "graft/dnn/convolution.h"
#include "graft/dnn/requantization.h"

namespace graft::dnn {

/// The convolution of (x - zero) with (filter - zero), exact on every processor until int32 wraps,
/// and then an epilogue, which lists the inputs. x and the filter have 8 bits, and each zero point
/// its operand's type. x has one, and the filter one in all or one for each output channel.
struct IntegerConvolution {
  static constexpr std::string_view name = "IntegerConvolution";

  struct Param {
    Convolution::Param conv;
    IntegerEpilogue epilogue;

    void fields(auto&& field) {
      conv.fields(field);
      epilogue.fields(field);
    }
  };

  static std::span<const Algorithm<Param>> algorithms();
};

}  // namespace graft::dnn
