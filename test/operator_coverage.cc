// Linked into a test program, this fails it if a registered operator has had no `AutoOprChecker`
// case by the time that all its tests have run.

#include <gtest/gtest.h>

#include "graft/graph/registry.h"
#include "graft/test/operator_checker.h"

namespace graft {
namespace {

class OperatorCoverage final : public testing::Environment {
  void TearDown() override {
    const testing::UnitTest& tests = *testing::UnitTest::GetInstance();
    // A filter or a shard leaves cases out.
    if (tests.test_to_run_count() + tests.disabled_test_count() < tests.total_test_count()) return;
    const std::set<std::string> checked = checked_operators();
    std::vector<std::string> missing;
    for (const RegisteredOperator* entry : registered_operators()) {
      const std::string name(entry->signature.name);
      if (!checked.contains(name)) missing.push_back(name);
    }
    EXPECT_TRUE(missing.empty()) << cat("these operators have no AutoOprChecker case: ", missing);
  }
};

// GoogleTest deletes it.
[[maybe_unused]] const auto* const coverage =
    testing::AddGlobalTestEnvironment(new OperatorCoverage);

}  // namespace
}  // namespace graft
