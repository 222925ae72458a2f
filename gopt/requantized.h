// The nodes that end in a `dnn::Requantization`, as the pass `lower_quantized` grows them.
#pragma once

#include "graft/graph/pattern.h"
#include "graft/opr/integer_products.h"
#include "graft/opr/quantized_elemwise.h"

namespace graft::gopt {

/// The one constant scale and zero point of a Quantize or a Dequantize between float32 and 8 bits.
struct Grid {
  /// Nothing for any other node, for ties that go upward, and for a scale that is not an ordinary
  /// positive number.
  static std::optional<Grid> of(const OperatorNode& node);
  /// The same, only if a Dequantize gives `var`.
  static std::optional<Grid> under(SymbolVar var);

  friend bool operator==(const Grid&, const Grid&) = default;

  float scale;
  int64_t zero;
  DType dtype;
};

/// Such a node taken apart, to take in what follows it and be built again. The functions that do so
/// need a float32 output. They return false where they cannot, and may have spoiled the object.
class Requantized {
 public:
  /// Matches any of the four operators.
  static Pattern pattern();
  /// `result` comes from one of them, or from a bare integer product, or from a Dequantize with a
  /// `Grid`. The last two become a node that gives the same values in float32.
  explicit Requantized(SymbolVar result);

  /// Takes the name and the place of the original.
  SymbolVar build() const;

  bool multiply(SymbolVar factor);
  /// Adds int32 to the sums.
  bool offset(SymbolVar addend);
  bool add(SymbolVar addend);
  /// For values of rank 1, one for each channel.
  void add_bias(SymbolVar values);
  void scale_channels(SymbolVar values);
  /// For one value, or one for each row of a matrix.
  bool scale_rows(SymbolVar values);
  bool activate(dnn::Activation activation, float alpha, float beta);
  void quantize(const Grid& grid);
  /// This one needs an 8-bit output.
  bool dequantize(const Grid& grid);

 private:
  bool is_product() const { return operands_.size() > 1; }
  bool is_plain() const;
  bool is_per_channel(SymbolVar operand) const;
  SymbolVar channel_values(SymbolVar operand) const;
  // Gives what is left to add in float32, or null.
  SymbolVar take_quantized_bias(SymbolVar values);

  SymbolVar original_;
  // x, and for a product the weights and the two zero points.
  SymbolVarArray operands_;
  SymbolVar scales_;
  SymbolVar offsets_;
  SymbolVar bias_;
  SymbolVar row_scales_;
  SymbolVar residual_;
  std::optional<dnn::Convolution::Param> convolution_;
  std::optional<dnn::Pooling::Param> pooling_;
  // A product uses only its `output`.
  dnn::QuantizedElemwise::Param tail_;
};

/// The most that the sum of a product can be, whose weights have `channels` outputs.
double largest_sum(SymbolVar weights, int64_t channels);

}  // namespace graft::gopt
