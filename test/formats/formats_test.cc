// Files that earlier versions wrote must keep their meaning. Never write a stored file anew to make
// one of these pass: docs/file-format.md says how a format or an operator may change.

#include <cmath>
#include <set>
#include <sstream>

#include "graft/graph/choice_file.h"
#include "graft/serialization/graft_container.h"
#include "graft/test/formats/regression.h"
#include "graft/test/scratch_folder.h"

namespace graft {
namespace {

namespace fs = std::filesystem;
using testing::DoubleNear;
using testing::ElementsAre;
using testing::Pointwise;

std::vector<fs::path> stored_folders() {
  return {fs::directory_iterator("test/formats/data"), fs::directory_iterator()};
}

class StoredFiles : public testing::TestWithParam<fs::path> {
 protected:
  static Network stored(const char* name) { return read_network(GetParam() / name); }

  // A copy, since a run that resumes writes to it.
  fs::path checkpoint(const char* name) const {
    return folder.write(name, read_file(GetParam() / name));
  }

  ScratchFolder folder;
  HostTensorND pairs = HostTensorND::of<float>({3, 2}, {1, 2, -3, 0, 4, -5});
};

INSTANTIATE_TEST_SUITE_P(EachVersion, StoredFiles, testing::ValuesIn(stored_folders()));

TEST_P(StoredFiles, ControlFlowAndOpenSizes) {
  for (const int level : {0, 2}) {
    Model model(stored("control_flow.graft"), {.graph_opt_level = level});
    const auto run = [&](const HostTensorND& x, double steps) {
      return model.run({{"x", x}, {"steps", HostTensorND::full({}, steps, DType::Int64)}});
    };
    const NamedTensors twice = run(pairs, 2);
    EXPECT_EQ(twice["y"].shape(), TensorShape({2, 3}));
    EXPECT_THAT(twice["y"].to_vector<float>(), ElementsAre(7, 22, -9, 4, 19, -41));
    EXPECT_THAT(twice["sums"].to_vector<float>(), ElementsAre(1, 2));
    EXPECT_THAT(run(HostTensorND::full({1, 2}, -2), 1)["y"].to_vector<float>(), ElementsAre(3, 5));
  }
}

TEST_P(StoredFiles, NamesParametersAndMetadata) {
  const Network network = stored("control_flow.graft");
  EXPECT_EQ(cat(network.inputs[0].type()), "float32[batch, 2]");
  EXPECT_TRUE(network.find("last").owner().same_type<opr::Loop>());
  EXPECT_TRUE(network.find("w").owner().same_type<opr::SharedDeviceTensor>());
  EXPECT_EQ(network.metadata.at("größe"), "klein");
}

TEST_P(StoredFiles, AnUnnamedInputOfAnyShapeHalfFloatsAndADiscardedUpdate) {
  const Network network = stored("unnamed.graft");
  const NamedTensors outputs = Model(network).run({{"Host2DeviceCopy_0", pairs}});
  ASSERT_EQ(outputs.size(), 1);
  EXPECT_THAT(outputs["y"].to_vector<float>(), ElementsAre(4, 8, 0, 4, 7, -6));
  const Weight& sum =
      network.find("sum").owner().cast_final_safe<opr::SharedDeviceTensor>().weight();
  EXPECT_THAT(sum.value().to_vector<float>(), ElementsAre(-1));
}

// No stored tensor is large enough to show it.
TEST(StoredLayout, HasAChecksumForEachMebibyte) {
  EXPECT_EQ(serialization::container::block_bytes, 1'048'576);
}

TEST(StoredOperators, IncludeEveryBuiltInOne) {
  std::set<std::string> names;
  for (const fs::path& folder : stored_folders()) {
    for (const char* file : {"operators.graft", "unnamed.graft"}) {
      const Network network = read_network(folder / file);
      for (const OperatorNode* node : network.nodes()) names.emplace(node->type_name());
    }
  }
  for (const RegisteredOperator* entry : registered_operators()) {
    const std::string name(entry->signature.name);
    EXPECT_TRUE(names.contains(name) || name.find('.') != std::string::npos)
        << "no stored file holds " << name << ": run test/formats/write_files.sh";
  }
}

TEST_P(StoredFiles, AQuantizedModelRunsOnIntegers) {
  Model model(stored("quantized.graft"));
  bool ran_int8 = false;
  model.context().set_observer(
      [&](const StepReport& step) { ran_int8 = ran_int8 || step.is_int8; });
  // Half a step of x for each unit of a column of w, and half a step of w for each unit of x.
  const double bound = 8.0 / 255 * 4 + 1.5 / 127 * 9;
  EXPECT_THAT(model.run({{"x", pairs}})[0].to_vector<double>(),
              Pointwise(DoubleNear(bound), std::vector<double>{7, 2, -5, -3, -6, 3, -11, 8, 6}));
  EXPECT_TRUE(ran_int8);
}

TEST_P(StoredFiles, ACustomOperatorOfAnEarlierVersion) {
  [[maybe_unused]] static const CustomOperator scale =
      OperatorDefinition("formats.scale")
          .version(2,
                   [](Attributes& attributes, int /*version*/) {
                     const auto percent = std::get<int64_t>(*find_attribute(attributes, "percent"));
                     attributes = {{"factor", static_cast<double>(percent) / 100}};
                   })
          .argument("x")
          .attribute("factor", 1.0)
          .composition([](const SymbolVarArray& in, const AttributeReader& node) {
            return SymbolVarArray{in[0] * node.attribute<double>("factor")};
          })
          .define();
  EXPECT_THAT(Model(stored("custom.graft")).run({{"x", pairs}})[0].to_vector<float>(),
              ElementsAre(2.5, 5, -7.5, 0, 10, -12.5));
}

// Its outputs come in pairs: what some operators compute, and what their test's reference gave.
TEST_P(StoredFiles, EveryOperatorComputesWhatItDid) {
  for (const int level : {0, 2}) {
    const NamedTensors outputs =
        Model(stored("operators.graft"), {.graph_opt_level = level}).run({});
    ASSERT_GT(outputs.size(), 200);
    for (auto actual = outputs.begin(); actual != outputs.end(); actual += 2) {
      EXPECT_EQ(compare(actual[1].tensor, actual->tensor, {.mixed = 1e-4}).mismatch, std::nullopt)
          << actual->name << " at level " << level;
    }
  }
}

// Its metadata lists the values of each "Operator/attribute" that is an enumeration.
TEST_P(StoredFiles, EveryEnumerationKeepsItsNames) {
  const Network network = stored("operators.graft");
  ASSERT_GT(network.metadata.size(), 30);
  std::map<std::string, std::vector<std::string>> present;
  for (const RegisteredOperator* entry : registered_operators()) {
    if (!entry->attributes) continue;
    for (const AttributeSpec& spec : entry->attributes()) {
      present[cat(entry->signature.name, '/', spec.attribute.name)] = spec.choices;
    }
  }
  for (const auto& [key, text] : network.metadata) {
    std::istringstream names(text);
    for (std::string name; names >> name;)
      EXPECT_THAT(present[key], testing::Contains(name)) << key;
  }
}

// Of (2 w - 10)^2. The stored runs took one step from w = 1.
double slope_at(double w) { return 4 * (2 * w - 10); }

TEST_P(StoredFiles, SgdResumesWithItsMomentum) {
  const double first = 1 - regression_rate * slope_at(1);
  const double second = first - regression_rate * (0.9 * slope_at(1) + slope_at(first));
  EXPECT_NEAR(fit_regression(train::Optimizer::Rule::Sgd, 0, 2, checkpoint("sgd.checkpoint")),
              second, 1e-5);
}

TEST_P(StoredFiles, AdamResumesWithItsMoments) {
  double w = 1;
  double mean = 0;
  double square = 0;
  for (const int step : {1, 2}) {
    mean = 0.9 * mean + 0.1 * slope_at(w);
    square = 0.999 * square + 0.001 * slope_at(w) * slope_at(w);
    w -= regression_rate * mean / (1 - std::pow(0.9, step)) /
         std::sqrt(square / (1 - std::pow(0.999, step)));
  }
  EXPECT_NEAR(fit_regression(train::Optimizer::Rule::Adam, 0, 2, checkpoint("adam.checkpoint")), w,
              1e-5);
}

TEST_P(StoredFiles, TheFastRunCacheKeepsEachProcessorsChoices) {
  const ChoiceTable expected = {
      {"One (1) AVX2", {{"Convolution a", "gemm"}, {"MatrixMul b", "onednn"}}},
      {"Another (2) SSE4", {{"Convolution a", "winograd2"}}}};
  EXPECT_EQ(read_choices(GetParam() / "fast_run.txt"), expected);
}

}  // namespace
}  // namespace graft
