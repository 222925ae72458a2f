#include "graft/graft.h"
#include "graft/test/scratch_folder.h"

namespace graft::serialization {
namespace {

using testing::ElementsAre;

class TestSerializer : public testing::Test {
 protected:
  GraphDumper::DumpResult dump(const SymbolVarArray& outputs, const Metadata& metadata = {}) {
    return GraphDumper::make(OutputFile::make_fs(path_))->dump(outputs, {}, metadata);
  }
  std::unique_ptr<GraphLoader> loader() { return GraphLoader::make(InputFile::make_fs(path_)); }

  SymbolVar input(const TensorShape& shape, const OperatorNodeConfig& config = {}) {
    return opr::Host2DeviceCopy::make(graph_, std::make_shared<HostTensorND>(shape), config);
  }
  SymbolVar parameter(const TensorShape& shape, const std::vector<float>& values) {
    return opr::SharedDeviceTensor::make(graph_, HostTensorND::of(shape, values), "w");
  }

  ScratchFolder folder_;
  std::filesystem::path path_ = folder_ / "model.graft";
  ComputingGraph graph_;
};

std::vector<float> evaluate(const LoadResult& loaded, SymbolVar var) {
  HostTensorND result;
  loaded.graph_compile({make_callback_copy(var, result)})->execute();
  return result.to_vector<float>();
}

TEST_F(TestSerializer, LoadAndRun) {
  const std::string fname = path_;
  const TensorShape shape{2, 3};
  HostTensorGenerator<> gen;
  {
    auto graph = ComputingGraph::make();
    auto x = opr::Host2DeviceCopy::make(*graph, gen(shape), {"x"});
    auto y = opr::Host2DeviceCopy::make(*graph, gen(shape), {"y"});
    auto z = opr::Add::make(x, y, {.m = 3}, {"z"});
    auto dumper =
        GraphDumper::make(OutputFile::make_fs(fname.c_str()), GraphDumpFormat::FLATBUFFERS);
    GraphDumper::DumpConfig config;
    config.keep_param_name = true;
    auto rst = dumper->dump({z}, config);
    EXPECT_EQ(rst.nr_opr, 3);
    EXPECT_THAT(rst.inputs, ElementsAre("x", "y"));
    EXPECT_THAT(rst.outputs, ElementsAre("z"));
  }

  auto loader = GraphLoader::make(InputFile::make_fs(fname.c_str()));
  GraphLoadConfig config;
  GraphLoader::LoadResult network = loader->load(config, false);
  auto xv = network.tensor_map.at("x");
  auto yv = network.tensor_map.at("y");
  ASSERT_EQ(xv->shape(), shape);
  HostTensorND host_z;
  std::unique_ptr<cg::AsyncExecutable> func =
      network.graph_compile({make_callback_copy(network.output_var_map.at("z"), host_z)});
  for (const TensorShape& next : {shape, TensorShape{5}}) {
    *xv = *gen(next);
    yv->copy_from(*gen(next));
    func->execute().wait();
    ASSERT_EQ(host_z.shape(), next);
    for (size_t i = 0; i < next.total_nr_elems(); ++i) {
      EXPECT_EQ(host_z.ptr<float>()[i], xv->ptr<float>()[i] + yv->ptr<float>()[i] + 3);
    }
  }
}

TEST_F(TestSerializer, KeepsAConvolutionsGradientGraph) {
  const SymbolVar x = input({1, 1, 1, 3}, "x");
  const SymbolVar w = parameter({1, 1, 1, 2}, {2, -1});
  const SymbolVar y = opr::Convolution::make(x, w, {}, "conv");
  const GraphDumper::DumpResult dumped = dump(grad(opr::reduce_sum(y * y), {x, w}));
  EXPECT_THAT(dumped.outputs, ElementsAre("conv/grad", "conv/grad#2"));
  EXPECT_THAT(dumped.params, ElementsAre("w"));

  const LoadResult loaded = loader()->load();
  EXPECT_TRUE(loaded.output_var_list[0].owner().same_type<opr::ConvolutionBackwardData>());
  EXPECT_TRUE(loaded.output_var_list[1].owner().same_type<opr::ConvolutionBackwardFilter>());
  // y is [1, 2], so its gradient is [2, 4].
  *loaded.tensor_map.at("x") = HostTensorND::of<float>({1, 1, 1, 3}, {2, 3, 4});
  EXPECT_THAT(evaluate(loaded, loaded.output_var_list[0]), ElementsAre(4, 6, -4));
  EXPECT_THAT(evaluate(loaded, loaded.output_var_map.at("conv/grad#2")), ElementsAre(16, 22));
}

TEST_F(TestSerializer, LoadsOfOneLoaderShareParametersButNotInputs) {
  const SymbolVar w = parameter({2}, {1, 2});
  dump({w * 10, opr::AddUpdate::make(w, input({2}, "step"))}, {{"epoch", "7"}});
  const auto shared = loader();
  const LoadResult first = shared->load();
  const LoadResult second = shared->load();
  EXPECT_NE(first.tensor_map.at("step"), second.tensor_map.at("step"));
  EXPECT_EQ(second.metadata.at("epoch"), "7");

  *first.tensor_map.at("step") = HostTensorND::full({2}, 1);
  first.graph_compile({{first.output_var_list[1], {}}})->execute();
  EXPECT_THAT(evaluate(second, second.output_var_list[0]), ElementsAre(20, 30));
  const LoadResult apart = loader()->load();
  EXPECT_THAT(evaluate(apart, apart.output_var_list[0]), ElementsAre(10, 20));
}

TEST_F(TestSerializer, LoadsIntoAGivenGraphWithFixedShapes) {
  dump({-input({2, 3}, "x")});
  const auto graph = ComputingGraph::make();
  const LoadResult loaded = loader()->load({.const_var_shape = true, .comp_graph = graph});
  EXPECT_EQ(&loaded.output_var_list[0].graph(), graph.get());
  EXPECT_EQ(loaded.output_var_list[0].type().to_string(), "float32[2, 3]");
}

TEST_F(TestSerializer, ReportsTheNamesThatUnnamedVariablesWillHave) {
  input({1}, "left out");
  const GraphDumper::DumpResult dumped = dump({-input({1})});
  const LoadResult loaded = loader()->load();
  EXPECT_TRUE(loaded.tensor_map.contains(dumped.inputs.at(0)));
  EXPECT_TRUE(loaded.output_var_map.contains(dumped.outputs.at(0)));
}

TEST_F(TestSerializer, RefusesInputsOfOneNameAndASecondDump) {
  const SymbolVar x = input({1}, "x");
  EXPECT_THAT([&] { dump({x + input({1}, "x")}); }, fails_with<Error>("two named 'x'"));
  EXPECT_EQ(folder_.entry_count(), 0);
  const auto dumper = GraphDumper::make(OutputFile::make_fs(path_));
  dumper->dump({x});
  EXPECT_THAT([&] { dumper->dump({x}); }, fails_with<Error>("takes one dump"));
  EXPECT_TRUE(GraphLoader::identify_graph_dump_format(*InputFile::make_fs(path_)));
}

}  // namespace
}  // namespace graft::serialization
