// A little of what the fuzzers do, from fixed seeds and without feedback from coverage.

#include <gtest/gtest.h>

#include <map>
#include <set>

#include "graft/graph/registry.h"
#include "graft/serialization/graft_file.h"
#include "graft/serialization/onnx/converter.h"
#include "graft/test/fuzz/mutator.h"
#include "graft/test/fuzz/seeds.h"
#include "graft/test/fuzz/targets.h"

namespace graft::fuzz {
namespace {

const Seeds& seeds_of(const Target& target) {
  static std::map<std::string_view, Seeds> made;
  Seeds& seeds = made[target.name];
  if (seeds.empty()) seeds = target.make_seeds();
  return seeds;
}

void erase_labels(const Tree& tree, std::set<std::string>& names) {
  if (tree.is_label) names.erase(tree.text);
  for (const Tree& child : tree.children) erase_labels(child, names);
}

// A new operator need not come with a seed, but the seeds must not fall far behind.
void expect_in_seeds(std::string_view name, std::set<std::string> operators) {
  const size_t most_missing = operators.size() / 20;
  const Target& target = target_named(name);
  for (const std::string& seed : seeds_of(target))
    erase_labels(target.syntax.decode(seed), operators);
  testing::Test::RecordProperty("missing", cat(operators));
  EXPECT_LE(operators.size(), most_missing) << "no seed holds " << cat(operators);
}

TEST(Seeds, HoldNearlyEveryOperator) {
  std::set<std::string> operators;
  for (const RegisteredOperator* entry : registered_operators())
    operators.emplace(entry->signature.name);
  expect_in_seeds("graft", operators);
}

TEST(Seeds, HoldNearlyEveryOnnxOperator) {
  std::set<std::string> operators;
  for (const auto& [domain, type] : serialization::supported_onnx_operators())
    operators.insert(type);
  expect_in_seeds("onnx", operators);
}

class Mutation : public testing::TestWithParam<const Target*> {};

TEST_P(Mutation, SeedsRunAfterATripThroughTheirTree) {
  const Target& target = *GetParam();
  const Seeds& seeds = seeds_of(target);
  size_t nr_ran = 0;
  size_t nr_tried = 0;
  for (size_t i = 0; i < seeds.size(); i += 1 + seeds.size() / 60, ++nr_tried) {
    const Stage stage = target.exercise(target.syntax.encode(target.syntax.decode(seeds[i])));
    EXPECT_NE(stage, Stage::Refused) << "seed " << i;
    nr_ran += stage == Stage::Ran ? 1 : 0;
  }
  // Invented inputs do not suit every model.
  EXPECT_GE(nr_ran, nr_tried * 3 / 4);
}

TEST_P(Mutation, ChangedFilesRunOrGiveAnError) {
  const Target& target = *GetParam();
  const Seeds& seeds = seeds_of(target);
  const Mutator mutator(target.syntax, seeds);
  const int nr_trials = target.name == "fast_run" ? 40 : 500;
  std::map<Stage, int> counts;
  for (int trial = 0; trial < nr_trials; ++trial) {
    Random random(trial);
    const std::string file =
        mutator.mutated(seeds[random.integer(0, std::ssize(seeds) - 1)], random);
    ASSERT_NO_THROW(++counts[target.exercise(file)]) << "trial " << trial;
  }
  // The changes both matter and get past the syntax.
  EXPECT_GT(counts[Stage::Refused], nr_trials / 20);
  EXPECT_GT(counts[Stage::Ran], nr_trials / 20);
}

std::vector<const Target*> every_target() {
  std::vector<const Target*> all;
  for (const Target& target : targets()) all.push_back(&target);
  return all;
}

INSTANTIATE_TEST_SUITE_P(Every, Mutation, testing::ValuesIn(every_target()),
                         [](const auto& entry) { return std::string(entry.param->name); });

}  // namespace
}  // namespace graft::fuzz
