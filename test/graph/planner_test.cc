#include <cmath>

#include "graft/graph/tensor_generator.h"
#include "graft/opr/add_update.h"
#include "graft/opr/cast.h"
#include "graft/opr/concat.h"
#include "graft/opr/reduce.h"
#include "graft/test/graph/probe_operators.h"

namespace graft::probe {
namespace {

class Planner : public testing::Test {
 protected:
  Floats value_of(SymbolVar parameter) {
    const auto& op = parameter.owner().cast_final_safe<opr::SharedDeviceTensor>();
    return op.weight().value().to_vector<float>();
  }

  ComputingGraph graph;
  SymbolVar x = vector_input(graph, "x");
};

TEST_F(Planner, InputsConstantsAndRepeatedVariablesCanBeOutputs) {
  const SymbolVar constant = opr::ImmutableTensor::make(graph, floats({7}));
  const SymbolVar y = x + 1;
  Context context = context_of({x, constant, y, y, y.reshape({1, -1}), y * 2, x});
  run_on(context, {1, 2});
  const std::vector<Floats> expected = {{1, 2}, {7}, {2, 3}, {2, 3}, {2, 3}, {4, 6}, {1, 2}};
  for (size_t i = 0; i < expected.size(); ++i) {
    EXPECT_EQ(context.output(i).to_vector<float>(), expected[i]) << "output " << i;
  }
}

TEST_F(Planner, ShapeArithmeticAndViewsCostNoSteps) {
  const SymbolVar shape = opr::Concat::make({opr::integers(graph, {2}), x.symshape() / 2}, 0);
  Context context = context_of({(x + 1).reshape(shape)}, {.graph_opt_level = 0});
  run_on(context, {1, 2, 3, 4, 5, 6});
  EXPECT_EQ(context.output(0).shape(), (TensorShape{2, 3}));
  EXPECT_EQ(context.statistics().nr_steps, 1U);
  EXPECT_EQ(context.statistics().arena_bytes, 0U);
}

TEST_F(Planner, ANodeThatIsOnlyThereForItsShapeDoesNotRun) {
  Context context = context_of({x.reshape(opr::exp(x).symshape()) + 1}, {.graph_opt_level = 0});
  EXPECT_EQ(run_on(context, {1, 2}), (Floats{2, 3}));
  EXPECT_EQ(context.statistics().nr_steps, 1U);
}

TEST_F(Planner, AnElementwiseChainOverwritesOneBuffer) {
  Context context = context_of({opr::reduce_max(opr::relu(x * 2 + 1) * 3)}, {.graph_opt_level = 1});
  EXPECT_EQ(run_on(context, Floats(1024, 1)), Floats{9});
  EXPECT_LT(context.statistics().arena_bytes, sizeof(float) * 2 * 1024);
}

TEST_F(Planner, AShapeGivenAsAnInputIsPartOfThePlan) {
  const SymbolVar shape = opr::Host2DeviceCopy::make(graph, {DType::Int64, {2}}, "shape");
  Context context = context_of({(x + 1).reshape(shape)});
  context.set_input("x", floats({1, 2, 3, 4, 5, 6}));
  for (const int64_t rows : {2, 3, 2}) {
    context.set_input("shape", HostTensorND::of<int64_t>({2}, {rows, -1}));
    EXPECT_EQ(context.output_layout(0), TensorLayout({rows, 6 / rows}));
    context.run();
    EXPECT_EQ(context.output(0).shape(), (TensorShape{rows, 6 / rows}));
  }
  EXPECT_EQ(context.executable()->nr_plans_made(), 2U);
}

TEST_F(Planner, AShapeComputedFromDataEndsASegment) {
  const SymbolVar doubled = x * 2;
  const SymbolVar size = opr::Cast::make(opr::reduce_max(x, {}, true), DType::Int64);
  const SymbolVar ones = x.make_scalar(1).broadcast(size);
  Context context = context_of({opr::Concat::make({doubled, ones + 1}, 0) + 1});
  EXPECT_EQ(run_on(context, {1, 2}), (Floats{3, 5, 3, 3}));
  EXPECT_EQ(context.output_layout(0), std::nullopt);
  EXPECT_EQ(run_on(context, {3, 0}), (Floats{7, 1, 3, 3, 3}));
  // The arena must grow under the value that it carries.
  const Floats large = run_on(context, {5, 100000});
  EXPECT_EQ(large.size(), 100002U);
  EXPECT_EQ(Floats(large.begin(), large.begin() + 3), (Floats{11, 200001, 3}));
  EXPECT_EQ(run_on(context, {2, 1}), (Floats{5, 3, 3, 3}));
  EXPECT_EQ(context.executable()->nr_plans_made(), 4U);
}

TEST_F(Planner, WhatFollowsADynamicShapeIsPlannedWhenItArrives) {
  const SymbolVar shifted = x - 1;
  const SymbolVar twice = apply<Positives>({apply<Positives>({shifted}) - 1});
  Context context = context_of({opr::Concat::make({twice * 10, shifted}, 0), twice});
  context.set_input(0, floats({1}));
  EXPECT_FALSE(context.statistics().is_complete);
  EXPECT_EQ(run_on(context, {4, 2, 0, 3}), (Floats{20, 10, 3, 1, -1, 2}));
  EXPECT_EQ(context.output(1).to_vector<float>(), (Floats{2, 1}));
  EXPECT_TRUE(context.statistics().is_complete);
  EXPECT_EQ(run_on(context, {0, 0, 0, 0}), (Floats{-1, -1, -1, -1}));
}

TEST_F(Planner, AnUpdateComesAfterEveryReaderOfTheOldValue) {
  const SymbolVar a = opr::SharedDeviceTensor::make(graph, floats({1, 2}));
  const SymbolVar b = opr::SharedDeviceTensor::make(graph, floats({10, 20}));
  const SymbolVar old_a = a.reshape({1, 2});
  const SymbolVar new_a = opr::AddUpdate::make(a, b, {.alpha = 0});
  const SymbolVar new_b = opr::AddUpdate::make(b, a, {.alpha = 0});
  Context context = context_of({new_a - old_a, a, new_b}, {.poison_memory = true});
  context.run();
  EXPECT_EQ(context.output(0).to_vector<float>(), (Floats{9, 18}));
  EXPECT_EQ(context.output(1).to_vector<float>(), (Floats{1, 2}));
  EXPECT_EQ(value_of(a), (Floats{10, 20}));
  EXPECT_EQ(value_of(b), (Floats{1, 2}));
}

TEST_F(Planner, AViewOfAParameterKeepsTheOldValueThroughSegmentsThatDoNotMentionIt) {
  const SymbolVar a = opr::SharedDeviceTensor::make(graph, floats({1, 2}));
  const SymbolVar old_a = a.reshape({1, 2});
  const SymbolVar delta = apply<Positives>({apply<Positives>({apply<Positives>({x}) + 1}) + 1});
  const SymbolVar new_a = opr::AddUpdate::make(a, delta);
  Context context = context_of({apply<Positives>({new_a}) - old_a}, {.graph_opt_level = 0});
  EXPECT_EQ(run_on(context, {10, -1, 20}), (Floats{12, 22}));
  EXPECT_EQ(value_of(a), (Floats{13, 24}));
}

TEST_F(Planner, WhatASegmentEndsOnGivesItsMemoryBack) {
  SymbolVar y = x;
  for (int i = 0; i < 50; ++i) y = apply<Positives>({y + 1});
  Context context = context_of({y});
  EXPECT_EQ(run_on(context, Floats(256, 1)), Floats(256, 51));
  EXPECT_LE(context.statistics().arena_bytes, 2 * 256 * sizeof(float));
}

TEST_F(Planner, PlansGrowLinearlyWhereEveryTensorOutlivesEverySegment) {
  const auto bytes_of_plans = [&](int count) {
    SymbolVarArray kept = {x + 1};
    for (int i = 1; i < count; ++i) kept.push_back(apply<Positives>({kept.back()}) + 1);
    SymbolVar sum = apply<Positives>({kept.back()});
    for (int i = count; i-- > 0;) sum = apply<Positives>({sum + kept[i]});
    Context context = context_of({sum}, {.plan_cache_bytes = SIZE_MAX});
    const int expected = count + count * (count + 1) / 2;
    EXPECT_EQ(run_on(context, Floats(16)), Floats(16, static_cast<float>(expected)));
    EXPECT_LE(context.statistics().arena_bytes, (count + 1) * sizeof(float) * 16);
    return context.executable()->plan_cache_bytes();
  };
  const size_t small = bytes_of_plans(40);
  EXPECT_LT(bytes_of_plans(400), 12 * small);
}

TEST_F(Planner, AConstantIsPackedOnceForAllShapesAndExecutables) {
  const SymbolVar y = apply<AddPacked>({x, opr::ImmutableTensor::make(graph, floats({5}))});
  AddPacked::nr_packings = 0;
  Context first = context_of({y});
  Context second = context_of({y + 1});
  EXPECT_EQ(run_on(first, {1}), Floats{11});
  first.trim();
  EXPECT_EQ(run_on(first, {1, 2}), (Floats{11, 12}));
  EXPECT_EQ(run_on(second, {1}), Floats{12});
  EXPECT_EQ(AddPacked::nr_packings, 1);
}

TEST_F(Planner, ADeferredConstantThatIsOnlyPackedDoesNotStayInMemory) {
  std::weak_ptr<Floats> memory;
  const HostTensorND w = HostTensorND::deferred(TensorShape{1}, {}, [&](const auto& /*none*/) {
    const auto elements = std::make_shared<Floats>(1, 5);
    memory = elements;
    return HostTensorND::borrow(elements->data(), sizeof(float), {1}, DType::Float32, elements);
  });
  const SymbolVar weight = opr::ImmutableTensor::adopt(graph, w, "w");
  Context packing = context_of({apply<AddPacked>({x, weight})});
  EXPECT_EQ(run_on(packing, {1}), Floats{11});
  EXPECT_TRUE(memory.expired());
  Context reading = context_of({x + weight});
  EXPECT_EQ(run_on(reading, {1}), Floats{6});
  EXPECT_FALSE(memory.expired());
}

TEST_F(Planner, AParameterIsPackedAgainOnlyWhenItChanges) {
  const SymbolVar w = opr::SharedDeviceTensor::make(graph, floats({5}));
  Context evaluate = context_of({apply<AddPacked>({x, w})});
  const auto train = graph.compile({{opr::AddUpdate::make(w, w.make_scalar(1)), nullptr}});
  AddPacked::nr_packings = 0;
  EXPECT_EQ(run_on(evaluate, {0}), Floats{10});
  EXPECT_EQ(run_on(evaluate, {0, 1}), (Floats{10, 11}));
  EXPECT_EQ(AddPacked::nr_packings, 1);
  train->execute();
  EXPECT_EQ(run_on(evaluate, {0}), Floats{12});
  EXPECT_EQ(AddPacked::nr_packings, 2);
}

TEST_F(Planner, AParameterInTheUsersStorageIsReadOnEveryRun) {
  const auto storage = std::make_shared<HostTensorND>(floats({5}));
  Context context =
      context_of({apply<AddPacked>({x, opr::SharedDeviceTensor::make(graph, storage)})});
  EXPECT_EQ(run_on(context, {0}), Floats{10});
  storage->ptr<float>()[0] = 6;
  EXPECT_EQ(run_on(context, {0}), Floats{12});
  storage->resize({2});
  EXPECT_THAT([&] { context.run(); }, throws("to stay float32[1], got float32[2]"));
}

TEST_F(Planner, TheCacheOfPlansKeepsToItsBudget) {
  constexpr size_t budget = 50000;
  Context context = context_of({opr::exp(x) * x}, {.plan_cache_bytes = budget});
  const Executable& executable = *context.executable();
  for (int size = 1; size <= 200; ++size) run_on(context, Floats(size));
  EXPECT_GT(executable.plan_cache_bytes(), budget / 2);
  EXPECT_LE(executable.plan_cache_bytes(), budget);
  run_on(context, Floats(199));
  EXPECT_EQ(executable.nr_plans_made(), 200U);
  run_on(context, Floats(1));
  EXPECT_EQ(executable.nr_plans_made(), 201U);
  context.trim();
  EXPECT_EQ(executable.plan_cache_bytes(), 0U);
}

TEST_F(Planner, PoisonShowsAnElementThatWasNeverWritten) {
  Context context = context_of({apply<Forgetful>({x}) + 1}, {.poison_memory = true});
  EXPECT_TRUE(std::isnan(run_on(context, {1, 2})[1]));
}

TEST_F(Planner, AnImpossibleSizeIsAnErrorAndTheContextLivesOn) {
  const SymbolVar size = opr::Cast::make(x, DType::Int64);
  Context context = context_of({opr::reduce_sum(opr::exp(opr::reduce_min(x * 0).broadcast(size)))},
                               {.graph_opt_level = 0});
  EXPECT_THAT([&] { run_on(context, {1e7, 1e7}); }, throws("out of memory"));
  EXPECT_EQ(run_on(context, {2, 3}), Floats{6});
}

TEST_F(Planner, AChainOfAHundredThousandNodesRuns) {
  SymbolVar y = x;
  for (int i = 0; i < 50000; ++i) y = opr::abs(y + 1);
  Context context = context_of({y}, {.graph_opt_level = 1});
  EXPECT_EQ(run_on(context, {0, 5}), (Floats{50000, 50005}));
}

// A variable with the elements that plain arithmetic expects of it.
struct Tracked {
  SymbolVar var;
  Floats values;
};

Floats random_input(Random& random) {
  Floats input(random.integer(1, 40));
  for (float& value : input) value = static_cast<float>(random.integer(-9, 9));
  return input;
}

Tracked random_node(Random& random, const Tracked& a, const Tracked& b) {
  Floats values = a.values;
  const auto size = static_cast<int64_t>(values.size());
  switch (random.integer(0, 5)) {
    case 0:
      return {a.var.reshape({1, -1}).flatten(), values};
    case 1:
      if (size > 600) break;
      values.insert(values.end(), b.values.begin(), b.values.end());
      return {opr::Concat::make({a.var, b.var}, 0), values};
    case 2:
      values.erase(values.begin(), values.begin() + size / 2);
      return {opr::Split::make(a.var, 0, {size / 2, size - size / 2})[1], values};
    case 3:
      if (std::ranges::none_of(values, [](float value) { return value > 0; })) break;
      std::erase_if(values, [](float value) { return value <= 0; });
      return {apply<Positives>({a.var}), values};
    case 4:
      if (a.values.size() != b.values.size()) break;
      for (size_t i = 0; i < values.size(); ++i) values[i] -= b.values[i];
      return {a.var - b.var, values};
    default:
      break;
  }
  for (float& value : values) value = 1 - value;
  return {1 - a.var, values};
}

TEST(PlannerProperty, RandomViewsOverwritesAndSegmentsKeepEveryValue) {
  Random random(3);
  for (int round = 0; round < 300; ++round) {
    ComputingGraph graph;
    const Floats input = random_input(random);
    std::vector<Tracked> all = {{vector_input(graph, "x"), input}};
    const auto recent = [&](int64_t reach) {
      const auto last = static_cast<int64_t>(all.size()) - 1;
      return all[random.integer(std::max<int64_t>(0, last - reach), last)];
    };
    for (int i = 0; i < 25; ++i) all.push_back(random_node(random, recent(2), recent(6)));
    const std::vector<Tracked> outputs = {all.back(), recent(4), recent(25)};
    Context context = context_of({outputs[0].var, outputs[1].var, outputs[2].var},
                                 {.graph_opt_level = round % 3, .poison_memory = round % 2 == 0});
    for (int run = 0; run < 2; ++run) {
      run_on(context, input);
      for (size_t i = 0; i < outputs.size(); ++i) {
        ASSERT_EQ(context.output(i).to_vector<float>(), outputs[i].values) << "round " << round;
      }
    }
  }
}

// Small caches drop the segments that others continue, while contexts still hold them.
TEST(PlannerProperty, LongLivedValuesCrossManySegmentsWhateverTheCacheKeeps) {
  Random random(4);
  for (int round = 0; round < 60; ++round) {
    ComputingGraph graph;
    const Floats input = random_input(random);
    std::vector<Tracked> all = {{vector_input(graph, "x"), input}};
    const auto any = [&] { return all[random.integer(0, std::ssize(all) - 1)]; };
    for (int i = 0; i < 120; ++i) {
      const Tracked first = any();
      all.push_back(random_node(random, first, any()));
    }
    SymbolVarArray outputs;
    for (const Tracked& tracked : all) outputs.push_back(tracked.var * 2);
    Context context = context_of(outputs, {.graph_opt_level = round % 3,
                                           .plan_cache_bytes = size_t{1} << (10 + round % 12),
                                           .poison_memory = round % 5 == 0});
    for (int run = 0; run < 3; ++run) {
      run_on(context, input);
      for (size_t i = 0; i < all.size(); ++i) {
        Floats expected = all[i].values;
        for (float& value : expected) value *= 2;
        ASSERT_EQ(context.output(i).to_vector<float>(), expected) << "round " << round;
      }
      if (run == 1) context = context.clone();
    }
  }
}

}  // namespace
}  // namespace graft::probe
