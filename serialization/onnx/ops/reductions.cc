// The Reduce family, ArgMax and ArgMin, and running sums and products.
#include <cmath>

#include "graft/opr/arg_reduce.h"
#include "graft/opr/arithmetic.h"
#include "graft/opr/cast.h"
#include "graft/opr/concat.h"
#include "graft/opr/cumulate.h"
#include "graft/opr/gather.h"
#include "graft/opr/io.h"
#include "graft/opr/reduce.h"
#include "graft/opr/reshape.h"
#include "graft/serialization/onnx/ops/families.h"
#include "graft/serialization/onnx/ops/operands.h"
#include "graft/serialization/onnx/ops/sizes.h"

namespace graft::serialization::onnx {
namespace {

using opr::Cast;

// The axes of one Reduce node.
class Reduction {
 public:
  explicit Reduction(OnnxNode& node) : node_(node), keep_dims_(node.flag("keepdims", true)) {
    const bool empty_means_none = node.flag("noop_with_empty_axes");
    const SymbolVar axes = integer_list(node, "axes", 1);
    if (is_absent(axes)) {
      does_nothing_ = empty_means_none;
    } else if (const auto known = known_value(axes)) {
      axes_ = known->to_vector<int64_t>();
    } else {
      if (!axes.type().shape.is_known()) node.unsupported("with a number of axes that varies");
      varying_axes_ = axes.flatten();
    }
  }

  SymbolVar operator()(opr::Reduce::Mode mode, SymbolVar x) const {
    return reduce(mode, x, keep_dims_);
  }

  SymbolVar reduce(opr::Reduce::Mode mode, SymbolVar x, bool keep_dims) const {
    if (does_nothing_) return mode == opr::Reduce::Mode::SumSquare ? x * x : x;
    if (!varying_axes_) return opr::Reduce::make(x, {mode, axes_, keep_dims});
    const SymbolVar y = reduce_varying(mode, x);
    return keep_dims ? y : opr::Squeeze::make(y, varying_axes_);
  }

 private:
  // Each axis becomes two, of which the second is reduced: (size, 1) or (1, size).
  SymbolVar reduce_varying(opr::Reduce::Mode mode, SymbolVar x) const {
    const int rank = required_rank(node_, x);
    if (2 * rank > max_rank)
      node_.unsupported(cat("with axes that vary, above rank ", max_rank / 2));
    const SymbolVar all = opr::integers(x.graph(), axis_range(0, rank));
    const SymbolVar listed = opr::Gather::make(all, varying_axes_);
    const SymbolVar is_reduced =
        opr::reduce_max(opr::equal(with_trailing_axes(all, 1), listed), {1}, true);
    const SymbolVar sizes = with_trailing_axes(x.symshape(), 1);
    const SymbolVar one = sizes.make_scalar(1);
    const SymbolVar pairs = opr::Concat::make(
        {opr::where(is_reduced, one, sizes), opr::where(is_reduced, sizes, one)}, 1);
    std::vector<int64_t> seconds;
    for (int i = 0; i < rank; ++i) seconds.push_back(2 * i + 1);
    return opr::Reduce::make(x.reshape(pairs.flatten()), {mode, seconds, false});
  }

  const OnnxNode& node_;
  bool keep_dims_;
  bool does_nothing_ = false;
  std::vector<int64_t> axes_;
  SymbolVar varying_axes_;
};

SymbolVar norm(const Reduction& reduction, SymbolVar x) {
  return opr::sqrt(reduction(opr::Reduce::Mode::SumSquare, x));
}

SymbolVar log_sum(const Reduction& reduction, SymbolVar x) {
  return opr::log(reduction(opr::Reduce::Mode::Sum, x));
}

// Subtracting the maximum avoids overflow, except that an infinite one would give NaN.
SymbolVar log_sum_exp(const Reduction& reduction, SymbolVar x) {
  const SymbolVar largest = reduction.reduce(opr::Reduce::Mode::Max, x, true);
  const SymbolVar shift = opr::where(opr::abs(largest) < INFINITY, largest, x.make_scalar(0));
  const SymbolVar shifted = log_sum(reduction, opr::exp(x - shift));
  return shifted + opr::reshape_like(shift, shifted);
}

// For the reductions that are defined on integers through real numbers.
auto in_floats(SymbolVar (*function)(const Reduction&, SymbolVar)) {
  return [function](OnnxNode& node) {
    const Reduction reduction(node);
    const SymbolVar x = node.input(0);
    const SymbolVar real = is_floating(x.dtype()) ? widened(x) : Cast::make(x, DType::Float64);
    return Cast::make(function(reduction, real), x.dtype());
  };
}

SymbolVar arg_reduce(OnnxNode& node, bool largest) {
  return opr::ArgReduce::make(node.input(0),
                              {node.integer("axis", 0), largest, node.flag("select_last_index"),
                               node.flag("keepdims", true)});
}

SymbolVar cumulate(OnnxNode& node, bool product) {
  const opr::Cumulate::Param param{product, node.flag("exclusive"), node.flag("reverse")};
  return opr::Cumulate::make(node.input(0), node.input(1), param);
}

}  // namespace

void add_reductions(ConverterTable& table) {
  constexpr std::pair<std::string_view, opr::Reduce::Mode> plain[] = {
      {"ReduceMax", opr::Reduce::Mode::Max}, {"ReduceMean", opr::Reduce::Mode::Mean},
      {"ReduceMin", opr::Reduce::Mode::Min}, {"ReduceProd", opr::Reduce::Mode::Product},
      {"ReduceSum", opr::Reduce::Mode::Sum}, {"ReduceSumSquare", opr::Reduce::Mode::SumSquare},
  };
  for (const auto& [name, mode] : plain) {
    table.add(name, [mode](OnnxNode& node) { return Reduction(node)(mode, node.input(0)); });
  }
  table.add("ReduceL1", [](OnnxNode& node) {
    return Reduction(node)(opr::Reduce::Mode::Sum, opr::abs(node.input(0)));
  });
  table.add("ReduceL2", in_floats(norm));
  table.add("ReduceLogSum", in_floats(log_sum));
  table.add("ReduceLogSumExp", in_floats(log_sum_exp));
  table.add("ArgMax", [](OnnxNode& node) { return arg_reduce(node, true); });
  table.add("ArgMin", [](OnnxNode& node) { return arg_reduce(node, false); });
  table.add("CumProd", [](OnnxNode& node) { return cumulate(node, true); });
  table.add("CumSum", [](OnnxNode& node) { return cumulate(node, false); });
}

}  // namespace graft::serialization::onnx
