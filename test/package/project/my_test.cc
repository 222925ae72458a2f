// What passes between the installed libraries and a program from another compiler.
#include <gtest/gtest-spi.h>

#include <cstdlib>
#include <iomanip>
#include <sstream>

#include "graft/testing.h"

using namespace graft;

namespace {

void check_sum(float offset) {
  using Checker = AutoOprChecker<2, 1>;
  const auto build = [](const Checker::SymInpArray& in) -> Checker::SymOutArray {
    return {in[0] + in[1]};
  };
  const auto reference = [&](Checker::NumOutArray& out, const Checker::NumInpArray& in) {
    float* y = out[0].resize(in[0]->shape()).ptr<float>();
    for (size_t i = 0; i < out[0].size(); ++i) {
      y[i] = in[0]->ptr<float>()[i] + in[1]->ptr<float>()[i] + offset;
    }
  };
  Checker checker{build, reference};
  for (const TensorShape& shape : {TensorShape{1}, {2, 3}, {7}}) checker.run({shape, shape});
}

TEST(Installed, TheCheckerReportsToThisProgramsGoogleTest) {
  check_sum(0);
  EXPECT_NONFATAL_FAILURE(check_sum(1), "AutoOprChecker");
}

TEST(Installed, ErrorsArriveAsThemselvesThroughOneRuntime) {
  struct Witness {
    int& in_flight;
    ~Witness() { in_flight = std::uncaught_exceptions(); }
  };
  int in_flight = 0;
  std::exception_ptr kept;
  try {
    const Witness witness{in_flight};
    Model::open("absent.onnx");
  } catch (...) {
    kept = std::current_exception();
  }
  EXPECT_EQ(in_flight, 1);
  EXPECT_EQ(std::uncaught_exceptions(), 0);
  EXPECT_THROW(std::rethrow_exception(kept), FileError);
}

TEST(Installed, OperatorsKeepTheirTypesAndStreamsWork) {
  const auto graph = ComputingGraph::make();
  const SymbolVar x = opr::SharedDeviceTensor::make(*graph, HostTensorND::zeros({2, 3}));
  const SymbolVar y = opr::Add::make(x, x, {.m = 3});
  EXPECT_TRUE(y.owner().same_type<opr::Add>());
  EXPECT_FALSE(x.owner().same_type<opr::Add>());

  HostTensorND result;
  graph->compile({make_callback_copy(y, result)})->execute();
  std::ostringstream stream;
  stream << cat(result.shape()) << std::setw(6) << std::showpoint << std::setprecision(3)
         << result.ptr<float>()[5];
  EXPECT_EQ(stream.str(), "[2, 3]  3.00");
}

TEST(Installed, APluginRunsAndItsExceptionsBecomeErrors) {
  load_plugin(std::getenv("PLUGIN"));
  Model model = Model::open(std::getenv("PLUGIN_MODEL"));
  const auto run = [&](float value) {
    return model.run({{"x", HostTensorND::of<float>({2}, {1, value})}})[0].to_vector<float>();
  };
  EXPECT_EQ(run(4), (std::vector<float>{2, 8}));
  try {
    run(-4);
    ADD_FAILURE() << "nothing was thrown";
  } catch (const Error& error) {
    EXPECT_PRED_FORMAT2(testing::IsSubstring, "a negative number", error.what());
  }
}

}  // namespace
