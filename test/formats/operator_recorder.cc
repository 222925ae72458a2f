// Linked into the operators' tests, this writes the file that GRAFT_OPERATORS_FILE names, if that
// is set. The file holds the smallest case of each operator, and of each value of its flags and
// enumerations that has one, beside the results of the case's reference.

#include <gtest/gtest.h>

#include <algorithm>
#include <iostream>
#include <map>
#include <set>
#include <sstream>

#include "graft/graph/comparison.h"
#include "graft/graph/registry.h"
#include "graft/opr/io.h"
#include "graft/serialization/graft_file.h"
#include "graft/test/graph_variants.h"
#include "graft/test/network_runner.h"

namespace graft::detail {
namespace {

// Tests give their own operators names with a dot, or do not register them.
bool is_built_in(std::string_view name) {
  return find_operator(name) != nullptr && name.find('.') == std::string_view::npos;
}

// The values of each "Operator/attribute" that is an enumeration, with spaces between them.
const std::map<std::string, std::string>& enumerations() {
  static const auto all = [] {
    std::map<std::string, std::string> found;
    for (const RegisteredOperator* entry : registered_operators()) {
      if (!entry->attributes || !is_built_in(entry->signature.name)) continue;
      for (const AttributeSpec& spec : entry->attributes()) {
        for (const std::string& choice : spec.choices) {
          found[cat(entry->signature.name, '/', spec.attribute.name)] += choice + ' ';
        }
      }
    }
    return found;
  }();
  return all;
}

std::set<std::string> features_of(const Network& network) {
  std::set<std::string> features;
  for (const OperatorNode* node : network.nodes()) {
    features.emplace(node->type_name());
    if (node->op().source() != nullptr) continue;
    for (const Attribute& attribute : node->op().attributes()) {
      if (std::holds_alternative<bool>(attribute.value) ||
          enumerations().contains(cat(node->type_name(), '/', attribute.name))) {
        features.insert(cat(node->type_name(), ' ', attribute));
      }
    }
  }
  return features;
}

// Copies the nodes of `network` into `graph`, without names, and gives its outputs there.
SymbolVarArray copy_into(ComputingGraph& graph, const Network& network, const Tensors& inputs) {
  std::map<const VarNode*, SymbolVar> copies;
  for (size_t i = 0; i < inputs.size(); ++i) {
    copies[network.inputs[i].node()] = opr::ImmutableTensor::make(graph, inputs[i]);
  }
  const auto copies_of = [&](SymbolVarArray vars) {
    for (SymbolVar& var : vars) var = copies.at(var.node());
    return vars;
  };
  for (const OperatorNode* node : network.nodes()) {
    if (copies.contains(node->output(0).node())) continue;
    const OperatorNode& copy = graph.insert(node->shared_op(), copies_of(node->inputs()));
    for (const SymbolVar var : node->outputs()) copies[var.node()] = copy.output(var->index());
  }
  return copies_of(network.output_vars());
}

// With constants for its inputs, and after each output one that holds the expected result.
Network closed(const Network& network, const Tensors& inputs, const Tensors& expected) {
  Network result{ComputingGraph::make()};
  const SymbolVarArray computed = copy_into(*result.graph, network, inputs);
  for (size_t i = 0; i < computed.size(); ++i) {
    result.outputs.push_back({cat("computed ", i), computed[i]});
    result.outputs.push_back(
        {cat("expected ", i), opr::ImmutableTensor::make(*result.graph, expected[i])});
  }
  return dumped_and_loaded(result);
}

// Ten times as close as formats_test asks, which leaves room for other processors.
bool is_reproducible(const Network& network) {
  for (const int level : {0, 2}) {
    const Tensors outputs = NetworkRunner(dumped_and_loaded(network), level)({});
    for (size_t i = 0; i < outputs.size(); i += 2) {
      if (compare(outputs[i + 1], outputs[i], {.mixed = 1e-5}).mismatch) return false;
    }
  }
  return true;
}

// Results that are all alike would hide most changes of meaning, so they come last.
size_t cost_of(const Network& network, const Tensors& inputs, const Tensors& expected) {
  size_t cost = 256 * network.nodes().size();
  for (const Tensors* tensors : {&inputs, &expected}) {
    for (const HostTensorND& tensor : *tensors) cost += tensor.bytes();
  }
  const auto values = expected[0].to_vector<double>();
  const bool is_plain =
      values.size() < 4 || std::ranges::count(values, values[0]) == std::ssize(values);
  return cost + (is_plain ? 1 << 14 : 0) + (values.empty() ? 1 << 24 : 0);
}

// The stored names of these are tested, but no stored result would show a change of their meaning.
void report_missing_values(const std::set<std::string>& covered) {
  for (const auto& [key, choices] : enumerations()) {
    const size_t slash = key.find('/');
    std::istringstream words(choices);
    std::vector<std::string> missing;
    for (std::string choice; words >> choice;) {
      const Attribute attribute{key.substr(slash + 1), choice};
      if (!covered.contains(cat(key.substr(0, slash), ' ', attribute))) missing.push_back(choice);
    }
    if (!missing.empty()) std::cout << cat("no stored result for ", key, ' ', missing, '\n');
  }
}

class OperatorRecorder final : public testing::Environment {
  struct Case {
    std::string test;
    Network network;
    size_t cost;
  };

  void SetUp() override {
    if (path_ == nullptr) return;
    reference_listener = [this](const Network& network, const Tensors& inputs,
                                const Tensors& expected) { consider(network, inputs, expected); };
  }

  void consider(const Network& network, const Tensors& inputs, const Tensors& expected) {
    const auto is_storable = [](const OperatorNode* node) {
      return is_built_in(node->type_name());
    };
    if (expected.empty() || !std::ranges::all_of(network.nodes(), is_storable)) return;
    const size_t cost = cost_of(network, inputs, expected);
    std::set<std::string> features = features_of(network);
    std::erase_if(features, [&](const std::string& feature) {
      return best_.contains(feature) && best_[feature]->cost <= cost;
    });
    if (features.empty()) return;
    const testing::TestInfo& test = *testing::UnitTest::GetInstance()->current_test_info();
    const auto found = std::make_shared<Case>(cat(test.test_suite_name(), '.', test.name()),
                                              closed(network, inputs, expected), cost);
    if (!is_reproducible(found->network)) return;
    for (const std::string& feature : features) best_[feature] = found;
  }

  static void append(const Case& part, Network& all) {
    for (const SymbolVar output : copy_into(*all.graph, part.network, {})) {
      const size_t place = all.outputs.size();
      all.outputs.push_back({cat(place, place % 2 == 0 ? ' ' + part.test : ""), output});
    }
  }

  void TearDown() override {
    if (path_ == nullptr) return;
    reference_listener = nullptr;
    Network all{ComputingGraph::make()};
    // The other stored files have inputs.
    std::set<std::string> covered = {std::string(opr::Host2DeviceCopy::signature.name)};
    for (const auto& [feature, found] : best_) {
      if (covered.contains(feature)) continue;
      append(*found, all);
      covered.merge(features_of(found->network));
    }
    for (const RegisteredOperator* entry : registered_operators()) {
      const std::string name(entry->signature.name);
      EXPECT_TRUE(covered.contains(name) || !is_built_in(name)) << name << " has no case to store";
    }
    report_missing_values(covered);
    all.metadata = enumerations();
    serialization::save_graft(all, path_);
  }

  const char* path_ = std::getenv("GRAFT_OPERATORS_FILE");
  std::map<std::string, std::shared_ptr<const Case>> best_;
};

// GoogleTest deletes it.
[[maybe_unused]] const auto* const recorder =
    testing::AddGlobalTestEnvironment(new OperatorRecorder);

}  // namespace
}  // namespace graft::detail
