// One case for each kind of fault that the fuzzers, or a search for its siblings, have found.

#include "graft/graft.h"
#include "graft/graph/arena_guards.h"
#include "graft/test/fuzz/seeds.h"
#include "graft/test/scratch_folder.h"

namespace graft::fuzz {
namespace {

Model opened(std::string_view line, int level = 2) {
  const std::string file = onnx_model(line);
  return Model::open(std::as_bytes(std::span(file)),
                     {.reading = {.warn = nullptr}, .compile = {.graph_opt_level = level}});
}

// For a model without inputs.
void expect_refusal(const std::string& line, const std::string& message) {
  for (const int level : {0, 2}) {
    EXPECT_THAT([&] { opened(line, level).run({}); }, fails_with<Error>(message)) << line;
  }
}

TEST(Findings, NoKernelWalksTheHugeAxisOfAnEmptyTensor) {
  const std::string empty = "ConstantOfShape I{1099511627776,1,0} ; ";
  expect_refusal(empty + "Unique $ axis=0", "out of memory");
  expect_refusal(empty + "BatchNormalization $ s:F[1] s s s training_mode=1 -> y m v",
                 "out of memory");
}

TEST(Findings, AnEmptyTensorIsReducedWithoutAnAddress) {
  Model model = opened("ConstantOfShape I{0,2} ; Cast $ to=7 ; ReduceSum $ I{0}");
  EXPECT_EQ(model.run({})[0].to_vector<int64_t>(), (std::vector<int64_t>{0, 0}));
}

TEST(Findings, NoPassAllocatesByADeclaredSize) {
  EXPECT_NO_THROW(opened("Conv f[1,1,1,1] f[1099511627776,1,1,1] ; Mul $ F[]"));
}

TEST(Findings, AnOrderOfNoAxesDoesNotFuseWithAttention) {
  ComputingGraph graph;
  const SymbolVar x = opr::Host2DeviceCopy::make(graph, {DType::Float32, Shape::unknown()});
  Context context(
      Executable::make(Network::of({opr::Transpose::make(opr::Attention::make(x, x, x), {})})));
  context.set_input(0, HostTensorND::zeros({2, 2}));
  EXPECT_THAT([&] { context.run(); }, fails_with<Error>("to have rank 0"));
}

TEST(Findings, ASequenceThatGrowsLongKeepsItsItems) {
  std::string line = "SequenceConstruct first:I{7} x:I{8} last:I{9}";
  for (int i = 0; i < 4093; ++i) line += " x";
  Model model =
      opened(line +
                 " ; SequenceInsert $ last ; SequenceInsert $ x I[]{0} -> s ; "
                 "SequenceAt s I[]{1} -> a ; SequenceAt s I[]{-1} -> b ; Concat a b axis=0",
             0);
  EXPECT_EQ(model.run({})[0].to_vector<int64_t>(), (std::vector<int64_t>{7, 9}));
}

// Writes one element more than its output has.
class Overrun final : public OperatorOf<Overrun> {
 public:
  static constexpr Signature signature{"test.Overrun", "x", ""};
  using OperatorOf::insert;
  using OperatorOf::OperatorOf;

 private:
  std::vector<TensorType> infer(const Inference& inputs) const override { return {inputs.type(0)}; }
  Implementation bind(const Binder& binder) const override {
    return dnn::Kernel{[count = binder.output().total_nr_elems()](const dnn::KernelArgs& args) {
      std::fill_n(args.output<float>(0), count + 1, 0.0F);
    }};
  }
};

TEST(ArenaGuardsDeathTest, ShowAnOverrunInsideTheArena) {
  if (!is_address_sanitized) GTEST_SKIP() << "needs --config=asan";
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  ComputingGraph graph;
  const SymbolVar x =
      opr::Host2DeviceCopy::make(graph, std::make_shared<HostTensorND>(TensorShape{5}));
  const SymbolVar y = opr::reduce_sum(Overrun::insert({x}, {}, {}).output());
  Context context(Executable::make(Network::of({y})));
  EXPECT_DEATH(context.run(), "use-after-poison");
}

}  // namespace
}  // namespace graft::fuzz
