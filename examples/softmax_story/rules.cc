#include "graft/examples/softmax_story/rules.h"

using namespace graft;

namespace examples {

Rule softmax_over_channels() {
  const Pattern x = wildcard();
  const Pattern row = is_op("Reshape")(x, wildcard());
  const Pattern softmax = is_op("Softmax")(row).has_attr("log", false);
  const Pattern last_axis = softmax.has_attr("axis", 3) | softmax.has_attr("axis", -1);
  const auto replace = [=](Rewrite& found) {
    const Shape& input = found[x].type().shape;
    const Dim channels = input.has_rank() && input.rank() == 4 ? input[1] : Dim();
    if (input != Shape{1, channels, 1, 1}) {
      return found.decline("the input is ", input, ", not [1, C, 1, 1]");
    }
    if (found[row].type().shape != Shape{1, 1, 1, channels}) {
      return found.decline("the first reshape gives ", found[row].type(), ", not [1, 1, 1, C]");
    }
    if (found.root().type().shape != Shape{1, channels}) {
      return found.decline("the second reshape gives ", found.root().type(), ", not [1, C]");
    }
    const SymbolVar shares = opr::Softmax::make(found[x], {.axis = 1});
    return opr::Transpose::make(shares, {0, 2, 3, 1}).reshape({1, -1});
  };
  return {"example.softmax_over_channels", is_op("Reshape")(last_axis, wildcard()), replace};
}

Rule fuse_into_custom_operator() {
  const Pattern x = wildcard().has_dtype(DType::Float32);
  const Pattern softmax = is_op("Softmax")(x).has_attr("log", false).has_attr("axis", 1);
  const Pattern moved = is_op("Transpose")(softmax).has_attr("order", {0, 2, 3, 1});
  const auto replace = [=](Rewrite& found) {
    const Shape& flat = found.root().type().shape;
    const Dim images = found[moved].type().shape[0];
    if (!flat.has_rank() || flat.rank() != 2 || flat[0] != images || images == 0) {
      return found.decline("the shape ", flat, " may not have one row for each image");
    }
    return apply_operator("example.softmax_transpose_reshape2d", {found[x]})[0];
  };
  return {.name = "example.fuse",
          .pattern = is_op("Reshape")(moved, wildcard()),
          .replace = replace,
          .is_fusion = true};
}

}  // namespace examples
