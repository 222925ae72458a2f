// The operators that quantized graphs run on.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "graft/opr/dynamic_quantize.h"
#include "test/opr/cases.h"

namespace graft::test {
namespace {

using namespace opr;

Arrays quantize_dynamically(const Array& x, bool per_row) {
  const TensorShape shape = per_row ? with(x.shape, -1, 1) : TensorShape{};
  Arrays results(3, Array(shape, [](const Index&) { return 0.0; }));
  results[0] = x;
  const size_t length = x.values.size() / shape.total_nr_elems();
  for (size_t row = 0; row < shape.total_nr_elems(); ++row) {
    const auto values = std::span(results[0].values).subspan(row * length, length);
    const auto low = static_cast<float>(std::min(0.0, std::ranges::min(values)));
    const auto high = static_cast<float>(std::max(0.0, std::ranges::max(values)));
    const float scale = (high - low) / 255;
    const float zero = std::nearbyint(-low / scale);
    for (double& value : values) {
      value = std::clamp(std::nearbyint(static_cast<float>(value) / scale) + zero, 0.0F, 255.0F);
    }
    results[1].values[row] = scale;
    results[2].values[row] = zero;
  }
  return results;
}

TEST(DynamicQuantize, SpansTheRangeOfTheTensorOrOfEachRow) {
  for (const bool per_row : {false, true}) {
    const auto build = [=](Vars in) {
      const auto [bytes, scale, zero] = DynamicQuantize::make(in[0], {per_row});
      return SymbolVarArray{bytes, scale, zero};
    };
    check_all<1, 3>(build, [=](Numbers in) { return quantize_dynamically(in[0], per_row); })
        .disable_grad_check()
        .run({TensorShape{2, 3, 37}})
        .run({TensorShape{5}})
        .run({TensorShape{4, 1}});
  }
}

}  // namespace
}  // namespace graft::test
