#include "graft/gopt/movement.h"

#include <algorithm>
#include <array>

#include "graft/gopt/axis_order.h"
#include "graft/gopt/product.h"
#include "graft/graph/pass.h"
#include "graft/opr/concat.h"
#include "graft/opr/io.h"
#include "graft/opr/reshape.h"
#include "graft/opr/slice.h"
#include "graft/opr/transpose.h"

namespace graft::gopt {
namespace {

SymbolVar transposed(SymbolVar x, const Order& order) {
  return std::ranges::is_sorted(order) ? x : opr::Transpose::make(x, order);
}

Pattern reshape_of(const Pattern& x) {
  const Pattern any = is_op<opr::Reshape>() | is_op<opr::Squeeze>() | is_op<opr::Unsqueeze>();
  return any(x, wildcard()) | any(x);
}

// `x` in `shape`, whose unknown sizes must be those of `source`, or else only one. Null otherwise.
SymbolVar reshape_to(SymbolVar x, const Shape& shape, SymbolVar source) {
  if (x.type().shape == shape) return x;
  if (!shape.has_rank() || std::ranges::count(shape.dims(), Dim(0)) > 0) return {};
  std::vector<int64_t> sizes;
  for (const Dim& dim : shape.dims()) sizes.push_back(dim.is_known() ? dim.value() : -1);
  if (std::ranges::count(sizes, -1) <= 1) return x.reshape(opr::integers(x.graph(), sizes));
  if (!source.type().shape.has_rank()) return {};
  const std::vector<Dim>& known = source.type().shape.dims();
  SymbolVarArray parts;
  for (const Dim& dim : shape.dims()) {
    const int64_t axis = std::ranges::find(known, dim) - known.begin();
    if (!dim.is_known() && std::cmp_equal(axis, known.size())) return {};
    parts.push_back(dim.is_known() ? opr::integers(x.graph(), {dim.value()})
                                   : opr::Slice::make(source.symshape(), {{0, axis, axis + 1}}));
  }
  return x.reshape(opr::Concat::make(parts, 0));
}

// Sizes from which two shapes both arise by merging neighbours, and the ones that make up each axis
// of either.
struct Refinement {
  Shape sizes;
  std::array<std::vector<Order>, 2> parts;
};

// The size that the next axis of one shape shares with that of the other.
std::optional<Dim> shared_size(const Dim& a, const Dim& b) {
  const auto divides = [](const Dim& part, const Dim& whole) {
    return part.is_known() && whole / part * part == whole;
  };
  if (a == 0 || b == 0) return std::nullopt;
  if (a == b || divides(a, b)) return a;
  return divides(b, a) ? std::optional(b) : std::nullopt;
}

std::optional<Refinement> refine(const Shape& a, const Shape& b) {
  if (!a.has_rank() || !b.has_rank()) return std::nullopt;
  std::array<std::vector<Dim>, 2> left = {a.dims(), b.dims()};
  Refinement result{.parts = {std::vector<Order>(a.rank()), std::vector<Order>(b.rank())}};
  std::array<size_t, 2> axis = {0, 0};
  while (true) {
    int nr_ended = 0;
    for (const int side : {0, 1}) {
      while (axis[side] < left[side].size() && left[side][axis[side]] == 1) ++axis[side];
      nr_ended += axis[side] == left[side].size() ? 1 : 0;
    }
    if (nr_ended > 0) return nr_ended == 2 ? std::optional(result) : std::nullopt;
    const std::optional<Dim> size = shared_size(left[0][axis[0]], left[1][axis[1]]);
    if (!size || result.sizes.rank() == max_rank) return std::nullopt;
    for (const int side : {0, 1}) {
      Dim& rest = left[side][axis[side]];
      rest = rest == *size ? Dim(1) : rest / *size;
      result.parts[side][axis[side]].push_back(result.sizes.rank());
    }
    result.sizes.push_back(*size);
  }
}

// Transpose, reshape, transpose: one transpose at a finer grain, between two reshapes. A pixel
// shuffle or a channel shuffle has this form once its neighbours have their channels last.
Rule shuffle_rule() {
  const Pattern x = wildcard();
  const Pattern first = is_op<opr::Transpose>()(x);
  const Pattern middle = reshape_of(first);
  const auto replace = [=](Rewrite& found) {
    const auto fine = refine(found[first].type().shape, found[middle].type().shape);
    if (!fine) return found.decline("the reshape is not sure to only split and merge axes");
    const Order& first_order = order_of(found[first]);
    std::vector<Order> source_parts(first_order.size());
    for (size_t i = 0; i < first_order.size(); ++i) {
      source_parts[first_order[i]] = fine->parts[0][i];
    }
    Shape split;
    Order places(fine->sizes.rank());
    for (const Order& parts : source_parts) {
      for (const int64_t part : parts) {
        places[part] = split.rank();
        split.push_back(fine->sizes[part]);
      }
    }
    Order order;
    for (const int64_t axis : order_of(found.root())) {
      for (const int64_t part : fine->parts[1][axis]) order.push_back(places[part]);
    }
    SymbolVar y = reshape_to(found[x], split, found[x]);
    if (y) y = reshape_to(transposed(y, order), found.root().type().shape, found[x]);
    return y ? y : found.decline("too many sizes are unknown");
  };
  return {"merge_shuffle", is_op<opr::Transpose>()(middle), replace, true};
}

Rule transpose_rule() {
  const Pattern x = wildcard();
  const Pattern inner = is_op<opr::Transpose>()(x);
  const auto replace = [=](Rewrite& found) {
    Order order = order_of(found.root());
    if (found[inner]) {
      for (int64_t& axis : order) axis = order_of(found[inner])[axis];
    }
    // On a tensor of unknown rank, even the identity checks something.
    const bool is_needed = !found[x].type().shape.has_rank();
    return is_needed ? opr::Transpose::make(found[x], order) : transposed(found[x], order);
  };
  return {"merge_transposes", is_op<opr::Transpose>()(inner | x), replace};
}

// False for a reshape that may refuse its input, which is a check that must stay.
bool always_fits(SymbolVar reshaped) {
  return reshaped.type().shape.nr_elements() ==
         reshaped.owner().input(0).type().shape.nr_elements();
}

Rule reshape_rule() {
  const Pattern x = wildcard();
  const Pattern inner = reshape_of(x).where(always_fits);
  const auto replace = [=](Rewrite& found) {
    const Shape& shape = found.root().type().shape;
    if (found[x].type().shape == shape) return found[x];
    if (!found[inner]) return SymbolVar();
    const auto* outer = found.root().owner().try_cast_final<opr::Reshape>();
    if (outer && !outer->param().zero_copies) return found[x].reshape(found.new_inputs()[1]);
    const bool is_settled = shape.is_known() && found[x].type().shape.is_known();
    return is_settled ? found[x].reshape(shape.known()) : SymbolVar();
  };
  return {"merge_reshapes", reshape_of(inner | x), replace};
}

bool swaps_matrix_axes(SymbolVar var) {
  if (!var.owner().same_type<opr::Transpose>()) return false;
  return order_of(var).size() >= 2 && order_of(var) == matrix_transposition(var);
}

SymbolVar absorb_transposes(Rewrite& found) {
  Product product(found.root());
  auto* flags = std::get_if<opr::MatrixMulParam>(&product.param);
  if (flags == nullptr) return {};
  const auto absorb = [](SymbolVar& operand, bool& is_transposed) {
    if (!swaps_matrix_axes(operand) || !operand.owner().input(0).type().shape.has_rank()) {
      return false;
    }
    operand = operand.owner().input(0);
    is_transposed = !is_transposed;
    return true;
  };
  const bool left = absorb(product.x, flags->transpose_a);
  const bool right = absorb(product.weights, flags->transpose_b);
  return left || right ? product.build() : SymbolVar();
}

void fuse_matrix_transposes(Network& network, const CompileOptions& options) {
  rewrite(network, Rule{"fuse_matrix_transposes", Product::pattern(), absorb_transposes},
          RewriteOptions::in_pass(options));
}

}  // namespace

// It comes before folding, which would copy a transposed weight.
GRAFT_REGISTER_PASS({"fuse_matrix_transposes",
                     "Lets a matrix product read a transposed operand in place.", 1,
                     Pass::folding + 10, fuse_matrix_transposes});

std::vector<Rule> movement_rules() { return {transpose_rule(), reshape_rule(), shuffle_rule()}; }

}  // namespace graft::gopt
