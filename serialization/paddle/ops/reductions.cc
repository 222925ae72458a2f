// Reductions, running sums and sorting.
#include <cmath>

#include "graft/opr/arg_reduce.h"
#include "graft/opr/arithmetic.h"
#include "graft/opr/cast.h"
#include "graft/opr/cumulate.h"
#include "graft/opr/reduce.h"
#include "graft/opr/reshape.h"
#include "graft/opr/selection.h"
#include "graft/serialization/importing/sizes.h"
#include "graft/serialization/paddle/ops/families.h"

namespace graft::serialization::paddle {
namespace {

using opr::Cast;
using opr::Reduce;

Reduce::Param reduction(Node& node, Reduce::Mode mode) {
  Reduce::Param param{mode, node.integers("axis"), node.flag("keepdim")};
  if (node.flag("reduce_all") || node.flag("asvector") || node.input().type().shape == Shape{})
    param.axes.clear();
  return param;
}

SymbolVar sum(Node& node) {
  const DType dtype = node.input().dtype();
  const bool widens = dtype == DType::Bool || dtype == DType::Int32;
  return Reduce::make(
      Cast::make(node.input(), node.dtype("out_dtype", widens ? DType::Int64 : dtype)),
      reduction(node, Reduce::Mode::Sum));
}

// Subtracting the maximum avoids overflow, except that an infinite one would give NaN.
SymbolVar log_sum_exp(Node& node) {
  const Reduce::Param param = reduction(node, Reduce::Mode::Sum);
  const SymbolVar x = node.input();
  const SymbolVar largest = opr::reduce_max(x, param.axes, true);
  const SymbolVar shift = opr::where(opr::abs(largest) < INFINITY, largest, x.make_scalar(0));
  const SymbolVar shifted = opr::log(Reduce::make(opr::exp(x - shift), param));
  return shifted + opr::reshape_like(shift, shifted);
}

SymbolVar norm(Node& node) {
  const double order = node.real("porder", 2);
  const SymbolVar x = node.input();
  const auto reduce = [&](Reduce::Mode mode, SymbolVar terms) {
    return Reduce::make(terms, reduction(node, mode));
  };
  if (order == 2) return opr::sqrt(reduce(Reduce::Mode::SumSquare, x));
  if (order == 0)
    return reduce(Reduce::Mode::Sum, Cast::make(Cast::make(x, DType::Bool), x.dtype()));
  if (std::isinf(order))
    return reduce(order > 0 ? Reduce::Mode::Max : Reduce::Mode::Min, opr::abs(x));
  return opr::pow(reduce(Reduce::Mode::Sum, opr::pow(opr::abs(x), order)), 1 / order);
}

SymbolVar arg_reduce(Node& node, bool largest) {
  const SymbolVar x = node.input();
  const int64_t axis = node.integer("axis", -1);
  const bool keeps = node.flag("keepdims");
  const bool flattens = node.flag("flatten") || node.rank(x) == 0;
  SymbolVar y = opr::ArgReduce::make(
      flattens ? x.flatten() : x,
      {.axis = flattens ? 0 : axis, .largest = largest, .keep_dims = keeps && !flattens});
  if (flattens && keeps) y = with_trailing_axes(y, node.rank(x));
  return Cast::make(y, node.dtype("dtype", DType::Int64));
}

SymbolVar running_sum(Node& node) {
  const SymbolVar x = node.flag("flatten") ? node.input().flatten() : node.input();
  return opr::Cumulate::make(
      x, node.number("axis", DType::Int64, -1),
      {.exclusive = node.flag("exclusive"), .reverse = node.flag("reverse")});
}

void select_best(Node& node, SymbolVar count, bool largest) {
  const SymbolVarArray best =
      opr::TopK::make(node.input(), count, {node.integer("axis", -1), largest});
  node.set("Out", {best[0]});
  node.set("Indices", {best[1]});
}

}  // namespace

void add_reductions(ConverterTable& table) {
  constexpr std::pair<std::string_view, Reduce::Mode> plain[] = {
      {"reduce_amax", Reduce::Mode::Max}, {"reduce_amin", Reduce::Mode::Min},
      {"reduce_max", Reduce::Mode::Max},  {"reduce_mean", Reduce::Mode::Mean},
      {"reduce_min", Reduce::Mode::Min},  {"reduce_prod", Reduce::Mode::Product}};
  for (const auto& [name, mode] : plain) {
    table.add(name,
              [mode](Node& node) { return Reduce::make(node.input(), reduction(node, mode)); });
  }
  for (const auto& [name, mode] :
       {std::pair("reduce_all", Reduce::Mode::Min), std::pair("reduce_any", Reduce::Mode::Max)}) {
    table.add(name, [mode](Node& node) {
      return Reduce::make(Cast::make(node.input(), DType::Bool), reduction(node, mode));
    });
  }
  table.add("arg_max", [](Node& node) { return arg_reduce(node, true); });
  table.add("arg_min", [](Node& node) { return arg_reduce(node, false); });
  table.add("cumsum", running_sum);
  table.add("logsumexp", log_sum_exp);
  table.add("mean", [](Node& node) { return opr::reduce_mean(node.input()); });
  table.add("p_norm", norm);
  table.add("reduce_sum", sum);
  table.entries["argsort"] = [](Node& node) {
    select_best(node, size_of_axis(node.input(), node.integer("axis", -1)),
                node.flag("descending"));
  };
  table.entries["top_k"] = table.entries["top_k_v2"] = [](Node& node) {
    select_best(node, node.number("k", DType::Int64, 1), node.flag("largest", true));
  };
}

}  // namespace graft::serialization::paddle
