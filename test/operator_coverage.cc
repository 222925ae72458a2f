// Linked into a test program, this exports each `AutoOprChecker` case to ONNX and runs it from
// there. Once all tests have run, it fails the program if a registered operator has had no case, no
// check of its gradient or no export, unless its test exempts it.
//
// The operators that gradients are made of are registered too, so derivatives of any order follow.

#include "graft/test/operator_coverage.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <ranges>

#include "graft/graph/comparison.h"
#include "graft/graph/transient_operators.h"
#include "graft/serialization/onnx/export.h"
#include "graft/serialization/onnx/import.h"
#include "graft/test/graph_variants.h"
#include "graft/test/network_runner.h"
#include "graft/test/operator_checker.h"

namespace graft::detail {
namespace {

using Reasons = std::map<std::string, std::string_view, std::less<>>;

Reasons& exempt_from(Exemption::Check check) {
  static std::map<Exemption::Check, Reasons> reasons;
  return reasons[check];
}

// Values of attributes that ONNX cannot express, as the errors name them.
constexpr std::string_view refused_forms[] = {"rounds ties only", "cannot interpolate integers"};

Network through_onnx(const Network& network) {
  std::vector<uint8_t> bytes;
  serialization::export_onnx(network, *serialization::OutputFile::make_vector_proxy(&bytes));
  return serialization::import_onnx(std::as_bytes(std::span(bytes)));
}

// Without those that matter only for their shapes, which an export may leave out.
std::set<const OperatorNode*> computed_nodes(const Network& network) {
  std::set<const OperatorNode*> computed;
  for (const SymbolVar output : network.output_vars()) computed.insert(&output.owner());
  const std::vector<const OperatorNode*> nodes = network.nodes();
  for (const OperatorNode* node : nodes | std::views::reverse) {
    if (!computed.contains(node)) continue;
    for (size_t i = 0; i < node->inputs().size(); ++i) {
      if (node->op().use(i) != Use::Shape) computed.insert(&node->input(i).owner());
    }
  }
  return computed;
}

class OperatorCoverage final : public testing::Environment, public CaseAuditor {
  void SetUp() override { installed = this; }

  void ran(const Network& network, const Tensors& inputs, const Tensors& outputs,
           std::span<const std::string> titles) override {
    const std::vector<const OperatorNode*> nodes = network.nodes();
    const auto is_listed = [](const OperatorNode* node) {
      return exempt_from(Exemption::Check::Export).contains(node->type_name());
    };
    std::vector<Network> imported;
    try {
      imported.push_back(through_onnx(with_fixed_shapes(network, inputs)));
    } catch (const UnsupportedError& error) {
      const auto is_named = [&](std::string_view form) {
        return std::string_view(error.what()).find(form) != std::string_view::npos;
      };
      if (std::ranges::any_of(nodes, is_listed) || std::ranges::any_of(refused_forms, is_named)) {
        return;
      }
      throw;
    }
    try {
      imported.push_back(through_onnx(with_fixed_ranks(network, inputs)));
    } catch (const UnsupportedError&) {  // NOLINT(bugprone-empty-catch): some need fixed sizes.
    }
    for (const Network& variant : imported)
      expect_same(NetworkRunner(variant, 0)(inputs), outputs, titles);
    for (const OperatorNode* node : computed_nodes(network)) exported_.emplace(node->type_name());
  }

  static void expect_same(const Tensors& actual, const Tensors& expected,
                          std::span<const std::string> titles) {
    for (size_t i = 0; i < expected.size(); ++i) {
      const Tolerance tolerance{.absolute = 1e-6,
                                .of_largest = is_half(expected[i].dtype()) ? 0x1p-7 : 1e-4};
      const Comparison comparison = compare(expected[i], actual[i], tolerance);
      GRAFT_CHECK(titles[i].empty() || !comparison.mismatch, titles[i],
                  " changes in an ONNX export: ", *comparison.mismatch);
    }
  }

  void differentiated(const SymbolVarArray& outputs, const SymbolVarArray& wrts) override {
    std::set<const VarNode*> reached;
    for (const SymbolVar wrt : wrts) reached.insert(wrt.node());
    for (const OperatorNode* node : topological_order(outputs)) {
      for (size_t i = 0; i < node->inputs().size(); ++i) {
        if (node->op().use(i) != Use::Data || !reached.contains(node->input(i).node())) continue;
        for (const SymbolVar output : node->outputs()) {
          if (!is_floating(output.dtype())) continue;
          reached.insert(output.node());
          differentiated_.emplace(node->type_name());
        }
      }
    }
  }

  static std::vector<std::string> missing(const std::set<std::string>& found,
                                          const Reasons& listed) {
    std::vector<std::string> names;
    for (const auto& entries : {registered_operators(), transient_operators()}) {
      for (const RegisteredOperator* entry : entries) {
        const std::string name(entry->signature.name);
        if (!found.contains(name) && !listed.contains(name)) names.push_back(name);
      }
    }
    return names;
  }

  void TearDown() override {
    installed = nullptr;
    const testing::UnitTest& tests = *testing::UnitTest::GetInstance();
    // A filter or a shard leaves cases out.
    if (tests.test_to_run_count() + tests.disabled_test_count() < tests.total_test_count()) return;
    const std::vector<std::string> none;
    EXPECT_EQ(missing(checked_operators(), {}), none) << "these have no AutoOprChecker case";
    EXPECT_EQ(missing(differentiated_, exempt_from(Exemption::Check::Gradient)), none)
        << "no case checks their gradients";
    EXPECT_EQ(missing(exported_, exempt_from(Exemption::Check::Export)), none)
        << "no case of these could be exported";
    for (const auto& [name, reason] : exempt_from(Exemption::Check::Export)) {
      EXPECT_FALSE(exported_.contains(name)) << name << " was exported, although " << reason;
    }
  }

  std::set<std::string> differentiated_;
  std::set<std::string> exported_;
};

// GoogleTest deletes it.
[[maybe_unused]] const auto* const coverage =
    testing::AddGlobalTestEnvironment(new OperatorCoverage);

}  // namespace
}  // namespace graft::detail

namespace graft {

Exemptions::Exemptions(std::initializer_list<Exemption> list) {
  for (const auto& [check, name, reason] : list) detail::exempt_from(check).emplace(name, reason);
}

}  // namespace graft
