#include "graft/train/weights.h"

#include <fnmatch.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "graft/graph/node_queries.h"
#include "graft/graph/suggestion.h"
#include "graft/opr/batch_norm.h"
#include "graft/opr/cast.h"
#include "graft/opr/composite.h"
#include "graft/opr/concat.h"
#include "graft/opr/control_flow.h"
#include "graft/opr/convolution.h"
#include "graft/opr/elemwise.h"
#include "graft/opr/fake_quantize.h"
#include "graft/opr/fused_products.h"
#include "graft/opr/gather.h"
#include "graft/opr/io.h"
#include "graft/opr/layer_norm.h"
#include "graft/opr/matrix_mul.h"
#include "graft/opr/recurrence.h"
#include "graft/opr/reshape.h"

namespace graft::train {
namespace {

using Mode = opr::Elemwise::Mode;

// How a constant meets the activations. Of several roles, the last here counts.
enum class Role : uint8_t {
  None,
  // A term, a factor or a part, as biases and masks both are.
  Operand,
  Weight,
};

bool has_mode(const OperatorNode& node, std::initializer_list<Mode> modes) {
  const auto* op = node.try_cast_final<opr::Elemwise>();
  return op != nullptr && std::ranges::count(modes, op->param().mode) > 0;
}

bool is_product(const OperatorNode& node) {
  return is_any<opr::Convolution, opr::ConvBias, opr::ConvolutionBackwardData, opr::MatrixMul,
                opr::MatrixMulBias>(node);
}

// A single number that is added to a product of one column or channel is its bias.
bool adds_to_narrow_product(const OperatorNode& node, size_t input) {
  if (!has_mode(node, {Mode::Add})) return false;
  const SymbolVar other = node.input(1 - input);
  const Shape& shape = other.type().shape;
  if (!is_product(other.owner()) || !shape.has_rank() || shape.rank() < 2) return false;
  return shape[1] == Dim(1) || shape[shape.rank() - 1] == Dim(1);
}

// The role of an input of a node that computes activations.
Role role_at(const OperatorNode& node, size_t input) {
  if (is_product(node) || node.same_type<opr::LayerNorm>()) return Role::Weight;
  if (is_any<opr::BatchNorm, opr::BatchNormTraining>(node)) {
    return input == 1 || input == 2 ? Role::Weight : Role::None;
  }
  // Input 2 is the initial state.
  if (node.same_type<opr::Recurrence>()) return input == 2 ? Role::None : Role::Weight;
  if (has_mode(node, {Mode::Prelu}) || adds_to_narrow_product(node, input)) return Role::Weight;
  const bool is_operand =
      has_mode(node, {Mode::Add, Mode::Mul, Mode::MulAdd}) ||
      is_any<opr::Gather, opr::Concat, opr::If, opr::Loop, opr::Composite>(node);
  return is_operand ? Role::Operand : Role::None;
}

// Whether a node among constants hands its role to an input. Roots and sines do not, which keeps
// out spelled-out statistics and tables of positions.
bool hands_on(const OperatorNode& node, size_t input) {
  return node.op().traits().kind == Traits::Kind::Movement ||
         is_any<opr::Cast, opr::FakeQuantize, opr::MatrixMul>(node) ||
         has_mode(node, {Mode::Add, Mode::Mul}) || (has_mode(node, {Mode::Div}) && input == 0);
}

// A factor of a weight may be a fixed scale or a mask for pruning.
Role passed_role(Role role, const OperatorNode& node) {
  return has_mode(node, {Mode::Mul}) ? std::min(role, Role::Operand) : role;
}

// Numbers that drown a score, or a table of both zeros and ones and nothing else.
bool looks_like_mask(const HostTensorND& tensor) {
  const HostTensorND floats = tensor.transient().astype(DType::Float32);
  const std::span values(floats.ptr<float>(), floats.size());
  if (std::ranges::any_of(values, [](float x) { return !(std::abs(x) < 9984); })) return true;
  const auto zeros = static_cast<size_t>(std::ranges::count(values, 0.F));
  const auto ones = static_cast<size_t>(std::ranges::count(values, 1.F));
  return zeros > 0 && ones > 0 && zeros + ones == values.size();
}

// PyTorch's exporter gives such names to a program's literals, and never to its parameters.
bool names_literal(const std::string& name) {
  return fnmatch("*/Constant*_output_0", name.c_str(), 0) == 0;
}

bool is_all_zeros_or_ones(const HostTensorND& tensor) {
  if (tensor.empty()) return false;
  const auto [low, high] = std::ranges::minmax(tensor.to_vector<double>());
  return low == high && (low == 0 || low == 1);
}

// ONNX's normalizations demand a scale and a bias, so PyTorch's exporters make up ones and zeros
// where a layer has none, as between a group normalization's two reshapes. The newer exporter names
// them like the parameters that it has folded.
bool is_filler(const std::string& name, const HostTensorND& tensor) {
  if (!names_literal(name) && fnmatch("val_[0-9]*", name.c_str(), 0) != 0) return false;
  return tensor.shape().ndim == 1 && is_all_zeros_or_ones(tensor);
}

// True for a `LayerNorm`, and for the scaling and shifting that end an instance normalization.
bool ends_normalization(const OperatorNode& node) {
  const OperatorNode* before = &node;
  if (has_mode(*before, {Mode::Add})) before = &before->input(0).owner();
  if (has_mode(*before, {Mode::Mul})) before = &before->input(0).owner();
  if (before->same_type<opr::Reshape>()) before = &before->input(0).owner();
  return before->same_type<opr::LayerNorm>();
}

struct Candidate {
  SymbolVar var;
  Role role = Role::None;
  // Of the nodes where it meets the activations.
  std::set<std::string> readers;
  bool is_statistic = false;
  bool is_of_normalization = false;

  bool is_weight() const {
    if (var.constant() == nullptr) return !is_statistic;
    if (var->names().empty() && var.owner().name().empty()) return false;
    const HostTensorND& value = *var.constant();
    if (is_of_normalization && is_filler(var.name(), value)) return false;
    if (role == Role::Weight) return value.shape().ndim > 0 && !value.empty();
    return role == Role::Operand && value.size() > 1 && !names_literal(var.name()) &&
           !looks_like_mask(value);
  }

  // Layers that share an initial value may be ones that an exporter could not tell apart.
  bool may_be_merged() const {
    return readers.size() > 1 && var.constant() != nullptr && is_all_zeros_or_ones(*var.constant());
  }

  bool is_called(const std::string& name) const {
    return var.name() == name || std::ranges::count(var->names(), name) > 0;
  }

  bool matches(const std::string& glob) const {
    const auto fits = [&](const std::string& name) {
      return name == glob || fnmatch(glob.c_str(), name.c_str(), 0) == 0;
    };
    return fits(var.name()) || std::ranges::any_of(var->names(), fits) ||
           std::ranges::any_of(readers, fits);
  }
};

// The float constants and parameters that the first output's gradient reaches.
std::vector<Candidate> find_candidates(const Network& network) {
  const std::vector<bool> is_activation = find_activations(network);
  const SymbolVar output = network.outputs.front().var;
  std::vector<Candidate> by_id(network.graph->nr_vars());
  by_id[output->id()].var = output;
  std::vector<Candidate> found;
  const std::vector<const OperatorNode*> nodes = topological_order({output});
  for (size_t place = nodes.size(); place-- > 0;) {
    const OperatorNode& node = *nodes[place];
    for (const SymbolVar result : node.outputs()) {
      const Candidate& after = by_id[result->id()];
      if (!after.var) continue;
      if (stored_weight(result) != nullptr) found.push_back(after);
      for (size_t i = 0; i < node.inputs().size(); ++i) {
        const SymbolVar input = node.input(i);
        if (node.op().use(i) != Use::Data || !is_floating(input.dtype())) continue;
        Candidate& before = by_id[input->id()];
        before.var = input;
        if (is_activation[result->id()]) {
          before.role = std::max(before.role, role_at(node, i));
          before.is_statistic |= i > 2 && is_any<opr::BatchNorm, opr::BatchNormTraining>(node);
          before.is_of_normalization |= ends_normalization(node);
          if (!node.name().empty()) before.readers.insert(node.name());
        } else if (hands_on(node, i)) {
          before.role = std::max(before.role, passed_role(after.role, node));
          before.is_of_normalization |= after.is_of_normalization;
          before.readers.insert(after.readers.begin(), after.readers.end());
        }
      }
    }
  }
  std::ranges::reverse(found);
  return found;
}

void check_glob(const std::string& glob, const std::vector<Candidate>& candidates) {
  if (std::ranges::any_of(candidates, [&](const Candidate& c) { return c.matches(glob); })) return;
  std::vector<std::string> names;
  for (const Candidate& candidate : candidates) {
    if (candidate.is_weight()) names.push_back(candidate.var.name());
  }
  std::string hint = suggestion(glob, names);
  if (hint.empty() && !names.empty()) {
    hint = cat("; they go from ", quote(names.front()), " to ", quote(names.back()));
  }
  fail("no weight matches ", quote(glob), hint);
}

}  // namespace

std::vector<bool> find_activations(const Network& network) {
  std::vector<bool> is_activation(network.graph->nr_vars());
  for (const SymbolVar input : network.inputs) is_activation[input->id()] = true;
  for (const OperatorNode* node : network.nodes()) {
    for (size_t i = 0; i < node->inputs().size(); ++i) {
      if (node->op().use(i) == Use::Shape || !is_activation[node->input(i)->id()]) continue;
      for (const SymbolVar output : node->outputs()) is_activation[output->id()] = true;
    }
  }
  return is_activation;
}

SymbolVarArray choose_weights(const Network& network, const TrainOptions& options,
                              const std::vector<std::string>& always) {
  const std::vector<std::string>& trained = options.trained;
  const std::vector<std::string>& frozen = options.frozen;
  const std::vector<Candidate> candidates = find_candidates(network);
  for (const auto* globs : {&trained, &frozen}) {
    for (const std::string& glob : *globs) check_glob(glob, candidates);
  }
  SymbolVarArray chosen;
  const Candidate* merged = nullptr;
  for (const Candidate& candidate : candidates) {
    const auto matches = [&](const std::string& glob) { return candidate.matches(glob); };
    const auto names = [&](const std::string& name) { return candidate.is_called(name); };
    const bool is_asked = trained.empty() || std::ranges::any_of(trained, matches);
    const bool is_wanted =
        std::ranges::any_of(trained, names) || (is_asked && candidate.is_weight());
    if (std::ranges::any_of(always, names) ||
        (is_wanted && std::ranges::none_of(frozen, matches))) {
      chosen.push_back(candidate.var);
      if (merged == nullptr && candidate.may_be_merged()) merged = &candidate;
    }
  }
  GRAFT_CHECK(!chosen.empty(), trained.empty() && frozen.empty()
                                   ? "the model has no floating-point weights to train"
                                   : "every weight is frozen, so there is nothing to train");
  if (merged != nullptr && options.warn) {
    options.warn(
        cat(merged->readers.size(), " nodes read the untrained weight ", quote(merged->var.name()),
            ", so they stay tied. If the exporter merged equal tensors, add a little noise "
            "to the parameters before exporting"));
  }
  return chosen;
}

}  // namespace graft::train
