// Rearranging products by weights: taking reshapes out of their way, merging those of one input,
// and sharing their packed weights with lookups.
#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "graft/gopt/attention_operands.h"
#include "graft/gopt/constants.h"
#include "graft/gopt/movement.h"
#include "graft/gopt/product.h"
#include "graft/graph/facts.h"
#include "graft/graph/node_queries.h"
#include "graft/graph/pass.h"
#include "graft/graph/rewriter.h"
#include "graft/opr/arithmetic.h"
#include "graft/opr/concat.h"
#include "graft/opr/fused_products.h"
#include "graft/opr/gather.h"
#include "graft/opr/io.h"
#include "graft/opr/pattern.h"
#include "graft/opr/reshape.h"
#include "graft/opr/slice.h"
#include "graft/opr/tied_gather.h"

namespace graft::gopt {
namespace {

// The rows of some tensor times a constant matrix, with no residual.
std::optional<Product> as_projection(SymbolVar y) {
  if (!is_any<opr::MatrixMul, opr::MatrixMulBias>(y.owner())) return {};
  Product product(y);
  const HostTensorND* weights = product.weights.constant();
  const bool fits = y.dtype() == DType::Float32 && weights != nullptr &&
                    weights->shape().ndim == 2 && !weights->empty() && !product.residual &&
                    !std::get<opr::MatrixMulParam>(product.param).transpose_a;
  return fits ? std::optional(std::move(product)) : std::nullopt;
}

bool is_transposed(const Product& product) {
  return std::get<opr::MatrixMulParam>(product.param).transpose_b;
}

int64_t depth_of(const Product& product) {
  return product.weights.constant()->shape()[is_transposed(product) ? 1 : 0];
}

// True if a leading size of a Reshape may be a 0 that copies the length of its input's rows. An
// axis length that turns out to be 0 is harmless, since there are then no elements.
bool may_copy_row_length(const OperatorNode& reshape) {
  if (!reshape.cast_final_safe<opr::Reshape>().param().zero_copies) return false;
  const Shape& input = reshape.input(0).type().shape;
  const Values asked = integer_values(reshape.input(1)->facts());
  if (!input.has_rank() || !asked) return true;
  if (std::ssize(*asked) <= input.rank()) return false;
  const Dim& size = (*asked)[input.rank() - 1];
  return size.is_known() ? size == 0 : !size.is_symbol();
}

// ONNX's Gemm takes matrices, so exporters put it between two reshapes. With the second moved to
// its input they cancel, and what follows can join the epilogue.
Rule product_reshape_rule() {
  const Pattern product = Product::pattern();
  const Pattern bias =
      is_constant([](const HostTensorND& value) { return value.shape().ndim == 1; });
  const Pattern sizes = wildcard();
  const auto replace = [=](Rewrite& found) {
    std::optional<Product> moved = as_projection(found[product]);
    const Shape& shape = found.root().type().shape;
    if (!moved || !moved->x.owner().same_type<opr::Reshape>() || !shape.has_rank() ||
        shape.rank() < 2 || shape.dims().back() != moved->channels() ||
        (found[bias] && !moved->is_per_channel(found[bias]))) {
      return SymbolVar();
    }
    if (may_copy_row_length(found.root().owner())) {
      return found.decline("a size of 0 may copy the number of the product's columns");
    }
    ComputingGraph& graph = found.root().graph();
    const SymbolVar leading = folded(opr::Slice::make(found[sizes], {{.end = shape.rank() - 1}}));
    const SymbolVar rows =
        folded(opr::Concat::make({leading, opr::integers(graph, {depth_of(*moved)})}, 0));
    moved->x = insert_node(found.root().owner().shared_op(), {moved->x, rows}).output();
    return found[bias] ? moved->build() + found[bias] : moved->build();
  };
  const Pattern list = sizes.has_dtype(DType::Int64);
  return {"move_product_reshape", is_op<opr::Reshape>()((product + bias) | product, list), replace,
          true};
}

void move_product_reshapes(Network& network, const CompileOptions& options) {
  if (rewrite(network, product_reshape_rule(), RewriteOptions::in_pass(options))) {
    rewrite(network, movement_rules(), RewriteOptions::in_pass(options));
  }
}

bool can_merge(const Product& a, const Product& b) {
  return is_transposed(a) == is_transposed(b) && a.epilogue.activation == b.epilogue.activation &&
         a.epilogue.alpha == b.epilogue.alpha && a.epilogue.beta == b.epilogue.beta;
}

// Products of one input that become one. The merged weights are made only while they are packed.
struct Siblings {
  SymbolVar merge(SymbolVar x) const {
    SymbolVarArray weights;
    SymbolVarArray biases;
    for (const Product& member : members) {
      weights.push_back(member.weights);
      const auto zeros = [&] {
        return opr::ImmutableTensor::adopt(x.graph(),
                                           HostTensorND::zeros({member.channels().value()}));
      };
      biases.push_back(member.bias ? member.bias : zeros());
    }
    Product all = members[0];
    all.x = x;
    all.weights = folded(opr::Concat::make(weights, is_transposed(all) ? 0 : 1));
    if (std::ranges::any_of(members, [](const Product& p) { return static_cast<bool>(p.bias); })) {
      all.bias = folded(opr::Concat::make(biases, 0));
    }
    return all.build();
  }

  void add(const Product& product) {
    const int64_t end = nr_columns + product.channels().value();
    columns[&product.original.owner()] = {std::exchange(nr_columns, end), end};
    members.push_back(product);
  }

  std::vector<Product> members;
  // Where each member's part of the result begins and ends.
  std::unordered_map<const OperatorNode*, std::pair<int64_t, int64_t>> columns;
  int64_t nr_columns = 0;
  SymbolVar merged;
};

// A part of the merged result may have to be copied, which packing the input once must pay for. A
// weight that something else reads would be held twice.
bool is_worth_merging(const Product& product, const Rewriter& readers) {
  return readers.nr_readers(product.original) > 0 && readers.nr_readers(product.weights) == 1 &&
         (!product.bias || product.bias.constant()) &&
         product.channels().value() <= 2 * depth_of(product);
}

void merge_projections(Network& network, const CompileOptions& options) {
  if (!may_hold<opr::MatrixMul, opr::MatrixMulBias>(network)) return;
  Rewriter rewriter(network);
  std::unordered_map<const VarNode*, Siblings> by_input;
  bool has_siblings = false;
  for (const OperatorNode* node : rewriter.nodes()) {
    const std::optional<Product> product = as_projection(node->output());
    if (!product || !is_worth_merging(*product, rewriter)) continue;
    Siblings& siblings = by_input[product->x.node()];
    if (siblings.members.empty() || can_merge(siblings.members[0], *product))
      siblings.add(*product);
    has_siblings = has_siblings || siblings.members.size() > 1;
  }
  if (!has_siblings) return;
  rewriter.run([&](const OperatorNode& node) -> SymbolVarArray {
    const auto found = node.inputs().empty() ? by_input.end() : by_input.find(node.input(0).node());
    if (found == by_input.end() || found->second.members.size() < 2) return {};
    Siblings& siblings = found->second;
    const auto own = siblings.columns.find(&node);
    if (own == siblings.columns.end()) return {};
    if (!siblings.merged) siblings.merged = siblings.merge(rewriter.get(node.input(0)));
    const auto [begin, end] = own->second;
    return {opr::Slice::make(siblings.merged, {{.axis = -1, .start = begin, .end = end}})};
  });
  rewrite(network, attention_operand_rules(), RewriteOptions::in_pass(options));
}

void tie_embeddings(Network& network, const CompileOptions& options) {
  if (!may_hold<opr::Gather>(network)) return;
  std::unordered_set<const VarNode*> tables;
  for (const OperatorNode* node : network.nodes()) {
    const std::optional<Product> product = as_projection(node->output());
    if (product && is_transposed(*product)) tables.insert(product->weights.node());
  }
  if (tables.empty()) return;
  const Pattern table = wildcard().where([&](SymbolVar x) { return tables.contains(x.node()); });
  const Pattern indices = wildcard();
  const Pattern rows = is_op<opr::Gather>(
      [](const auto& param) { return param.axis == 0 || param.axis == -2; })(table, indices);
  const auto replace = [=](Rewrite& found) {
    return opr::TiedGather::make(found[table], found[indices]);
  };
  rewrite(network, Rule{"tie_embedding", rows, replace}, RewriteOptions::in_pass(options));
}

}  // namespace

GRAFT_REGISTER_PASS({"move_product_reshapes",
                     "Cancels the reshapes around a product by a constant matrix.", 2,
                     Pass::fusion + 3, move_product_reshapes});

GRAFT_REGISTER_PASS({"merge_projections",
                     "Makes one product of those that multiply one input by constants.", 2,
                     Pass::fusion + 35, merge_projections});

GRAFT_REGISTER_PASS({"tie_embeddings",
                     "Looks rows up in the packed copy of a table that a product reads too.", 2,
                     Pass::fusion + 36, tie_embeddings});

}  // namespace graft::gopt
