// Files that pass the limits of docs/limits.md, and files whose weights have changed.

#include "graft/serialization/limits.h"

#include <sys/resource.h>

#include "graft/graft.h"
#include "graft/serialization/graft_container.h"
#include "graft/serialization/graft_generated.h"
#include "graft/test/fuzz/seeds.h"
#include "graft/test/serialization/onnx/model_builder.h"
#include "graft/test/train/small_classifier.h"

namespace graft::fuzz {
namespace {

using onnx_test::bytes_field;
using onnx_test::number_field;
using serialization::max_attributes;
using serialization::max_nesting;
using serialization::max_nodes;
namespace stored = serialization::stored;

// Each test runs in 4 GiB of address space, except under a sanitizer, which needs terabytes.
class Limits : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_EQ(getrlimit(RLIMIT_AS, &before_), 0);
    const rlimit capped{std::min<rlim_t>(rlim_t{4} << 30, before_.rlim_max), before_.rlim_max};
    ASSERT_TRUE(is_sanitized() || setrlimit(RLIMIT_AS, &capped) == 0);
  }
  void TearDown() override { setrlimit(RLIMIT_AS, &before_); }

  static bool is_sanitized() { return std::stoull(read_file("/proc/self/statm")) > (1U << 28); }

  static auto running(std::string file) {
    return [file = std::move(file)] {
      Model model = Model::open(std::as_bytes(std::span(file)), {.reading = {.warn = nullptr}});
      model.run({});
    };
  }

  static std::string repeated(std::string_view piece, size_t count) {
    std::string whole(piece);
    while (whole.size() < piece.size() * count) whole += whole;
    whole.resize(piece.size() * count);
    return whole;
  }

  // Graph i has `width` nodes, each with `nr_attributes` that hold graph i - 1.
  static std::string nested_graft(size_t depth, size_t width, size_t nr_attributes = 1) {
    flatbuffers::FlatBufferBuilder builder;
    std::vector<flatbuffers::Offset<stored::Graph>> graphs;
    const std::vector<flatbuffers::Offset<stored::Variable>> no_variables;
    const std::vector<flatbuffers::Offset<stored::Output>> no_outputs;
    const std::vector<flatbuffers::Offset<stored::Entry>> no_entries;
    const std::vector<flatbuffers::Offset<stored::Tensor>> no_tensors;
    const std::vector<uint32_t> no_inputs;
    for (uint32_t i = 0; i < depth; ++i) {
      const auto body = stored::CreateGraphIndex(builder, i - 1).Union();
      std::vector<flatbuffers::Offset<stored::Attribute>> attributes(nr_attributes);
      for (auto& attribute : attributes) {
        attribute = stored::CreateAttributeDirect(builder, "body", stored::Value::GraphIndex, body);
      }
      std::vector<flatbuffers::Offset<stored::Node>> nodes(width);
      for (auto& node : nodes) {
        node = stored::CreateNodeDirect(builder, "Composite", 1, &attributes, nullptr, nullptr,
                                        &no_variables);
      }
      graphs.push_back(
          stored::CreateGraphDirect(builder, &nodes, &no_inputs, &no_outputs, &no_entries));
    }
    builder.Finish(stored::CreateModelDirect(builder, &no_tensors, &graphs));
    return graft_file(builder);
  }

  // Its graphs list `counts` nodes, none of which is there.
  static std::string graft_with_lists(const std::vector<size_t>& counts) {
    flatbuffers::FlatBufferBuilder builder;
    std::vector<flatbuffers::Offset<stored::Graph>> graphs;
    for (const size_t count : counts) {
      uint32_t* offsets = nullptr;
      const auto nodes = builder.CreateUninitializedVector(count, &offsets);
      std::memset(offsets, 0x7f, count * sizeof(uint32_t));
      const flatbuffers::uoffset_t empty = builder.CreateVector(std::vector<uint32_t>()).o;
      graphs.push_back(stored::CreateGraph(builder, nodes.o, empty, empty, empty));
    }
    const std::vector<flatbuffers::Offset<stored::Tensor>> no_tensors;
    builder.Finish(stored::CreateModelDirect(builder, &no_tensors, &graphs));
    return graft_file(builder);
  }

  static std::string graft_file(const flatbuffers::FlatBufferBuilder& builder) {
    const std::span graph(builder.GetBufferPointer(), builder.GetSize());
    const auto header = serialization::container::Header::of(std::as_bytes(graph), 0);
    std::string file(reinterpret_cast<const char*>(&header), sizeof header);
    file.append(graph.begin(), graph.end()).resize(header.file_bytes);
    return file;
  }

  static std::string json_program(const std::string& operators) {
    return R"({"base_code":{"version":1},"program":{"regions":[{"blocks":[{"ops":[)" + operators +
           "]}]}]}}";
  }

  const std::string too_many_nodes = cat("more than ", max_nodes, " nodes");
  const std::string too_deep = cat("nested more than ", max_nesting, " deep");

 private:
  rlimit before_{};
};

TEST_F(Limits, ARankAboveTwelveIsRefused) {
  for (const char* line :
       {"Relu f[1,1,1,1,1,1,1,1,1,1,1,1,1]", "Unsqueeze F[1] I{0,1,2,3,4,5,6,7,8,9,10,11}",
        "ConstantOfShape I[13]"}) {
    EXPECT_THAT(running(onnx_model(line)), fails_with<Error>("at most 12")) << line;
  }
}

TEST_F(Limits, TooManyElementsAreRefusedEvenWhereOtherSizesAreOpen) {
  for (const char* line : {"Relu f[4294967296,4294967296]", "Relu f[n,0,9223372036854775807]"}) {
    EXPECT_THAT(running(onnx_model(line)), fails_with<Error>("too many elements")) << line;
  }
}

TEST_F(Limits, TooManyOnnxNodesAreRefused) {
  const std::string file = onnx_test::model(repeated(bytes_field(1, ""), max_nodes + 1));
  EXPECT_THAT(running(file), fails_with(too_many_nodes));
}

TEST_F(Limits, TooManyGraftNodesAreRefusedWithEachUseOfASubgraphCounted) {
  // 1448 + 1448 * 1449 nodes are just too many.
  EXPECT_THAT(running(nested_graft(2, 1448)), fails_with<Error>(too_many_nodes));
  EXPECT_THAT(running(nested_graft(2, 1447)),
              fails_with<Error>("expected one of the first 0 graphs"));
  EXPECT_THAT(running(nested_graft(30, 2)), fails_with<Error>(too_many_nodes));
}

TEST_F(Limits, TooManyGraftNodesAreRefusedBeforeAnyIsRead) {
  EXPECT_THAT(running(graft_with_lists({max_nodes + 1})), fails_with<Error>(too_many_nodes));
  EXPECT_THAT(running(graft_with_lists({max_nodes - 1, 2})), fails_with<Error>(too_many_nodes));
  EXPECT_THAT(running(graft_with_lists({max_nodes})), fails_with<Error>("not a valid FlatBuffer"));
}

TEST_F(Limits, ALargeGraftGraphIsRefusedByItsHeader) {
  serialization::container::Header header = serialization::container::Header::of({}, 0);
  header.graph_bytes = serialization::max_graph_bytes + 1;
  header.file_bytes = header.weights_offset();
  EXPECT_THAT(running(std::string(reinterpret_cast<const char*>(&header), sizeof header)),
              fails_with<Error>("the limit is 1073741824"));
}

TEST_F(Limits, TooManyPaddleOperatorsAreRefused) {
  const std::string block =
      number_field(1, 0) + number_field(2, 0) + repeated(bytes_field(4, ""), max_nodes + 1);
  EXPECT_THAT(running(bytes_field(1, block)), fails_with(too_many_nodes));
  EXPECT_THAT(running(json_program(repeated("{},", max_nodes) + "{}")), fails_with(too_many_nodes));
}

TEST_F(Limits, TooManyAttributesAreRefused) {
  const std::string message = cat("more than ", max_attributes, " attributes");
  const std::string attributes = repeated(" a=1", max_attributes + 1);
  EXPECT_THAT(running(onnx_model("Relu F[1]" + attributes)), fails_with(message));
  EXPECT_THAT(running(nested_graft(1, 1, max_attributes + 1)), fails_with<Error>(message));
}

TEST_F(Limits, DeepNestingIsRefused) {
  const auto branches = [](size_t depth) {
    return onnx_model("take x:F[1] c:b[] ; " +
                      repeated("If c else_branch=( Neg x ) then_branch=( ", depth) + "Neg x" +
                      repeated(" )", depth));
  };
  EXPECT_THAT(running(branches(Subgraph::max_depth + 1)),
              fails_with<Error>("nest at most 32 deep"));
  EXPECT_THAT(running(branches(max_nesting + 1)), fails_with(too_deep));
  EXPECT_THAT(running(json_program(repeated("[", 1'000'000))), fails_with(too_deep));
}

TEST_F(Limits, AGraphThatAFunctionPassesToItselfEnds) {
  using onnx_test::node;
  const std::string twice = onnx_test::reference_attribute("then_branch", "g") +
                            onnx_test::reference_attribute("else_branch", "g");
  const std::string body =
      node("If", {"a"}, {"p"}, twice) + node("If", {"a"}, {"q"}, twice) + onnx_test::output("q");
  // After an unknown operator, the importer passes over errors to list all that it lacks.
  const std::string graph =
      onnx_test::input("x", {}, onnx_test::Bool) + node("Unknown", {"x"}, {"u"}) +
      node("F", {"x"}, {"y"},
           onnx_test::in_domain("local") + onnx_test::graph_attribute("g", body)) +
      onnx_test::output("y");
  const std::string function = onnx_test::function(
      "F", {onnx_test::node_proto("If", {"a"}, {"b"}, twice)}, bytes_field(6, "g"));
  EXPECT_THAT(running(onnx_test::model(graph) + function), fails_with<UnsupportedError>("Unknown"));
}

TEST_F(Limits, ASparseTensorCannotAskForMuch) {
  const std::string values = onnx_test::tensor_proto("w", HostTensorND());
  const std::string sparse = bytes_field(1, values) + number_field(3, int64_t{1} << 29);
  EXPECT_THAT(running(onnx_test::model(bytes_field(15, sparse) + onnx_test::output("w"))),
              fails_with("expected sparse tensors of at most"));
}

TEST_F(Limits, ATensorThatCannotFitIsRefusedBeforeAKernelIsPreparedForIt) {
  // The first would fit into many machines, and its transform's tables would not.
  const char* size = is_sanitized() ? "100000000000" : "1000000000";
  for (const std::string& line :
       {cat("ConstantOfShape I{1,", size, ",2} ; DFT $"),
        cat("Range I[]{0} I[]{", size, "} I[]{1}"),
        cat("ConstantOfShape I{1,1,", size, "0} ; MaxPool $ kernel_shape=[1]")}) {
    EXPECT_THAT(running(onnx_model(line)), fails_with<OutOfMemoryError>("bytes are needed"))
        << line;
  }
}

TEST(Checksums, AChangedWeightIsNoticedOnEveryPath) {
  // Small ones are used in place, large ones are deferred, and parameters are copied.
  const auto filled = [](int64_t count, float value) { return HostTensorND::full({count}, value); };
  ComputingGraph inner;
  const SymbolVar a = opr::Host2DeviceCopy::make(inner, {DType::Float32, {1}});
  const Subgraph body(Network::of({a + opr::ImmutableTensor::make(inner, filled(1, 4.25))}));
  ComputingGraph graph;
  const SymbolVar small = opr::ImmutableTensor::make(graph, filled(1, 1.25));
  const std::string whole =
      graft_file(Network::of({opr::Composite::make({small}, {"", body})[0] +
                              opr::ImmutableTensor::make(graph, filled(400'000, 2.25)) +
                              opr::SharedDeviceTensor::make(graph, filled(1, 3.25))}));
  const ScratchFolder folder;
  EXPECT_EQ(Model::open(folder.write("whole.graft", whole)).run({})[0].ptr<float>()[0], 11);
  for (const float value : {1.25F, 2.25F, 3.25F, 4.25F}) {
    std::string changed = whole;
    changed.at(changed.rfind(std::string_view(reinterpret_cast<const char*>(&value), 4))) ^= 1;
    const auto path = folder.write("changed.graft", changed);
    const auto mismatch = fails_with("does not match its checksum");
    EXPECT_THAT([&] { Model::open(path); }, mismatch);
    EXPECT_THAT([&] { Model::open(std::as_bytes(std::span(changed))); }, mismatch);
    EXPECT_THAT([&] { serialization::GraphLoader(serialization::InputFile::make_fs(path)).load(); },
                mismatch);
  }
}

TEST(Checksums, AChangedCheckpointIsRefusedAndChangesNothing) {
  const ScratchFolder folder;
  train::Trainer trainer(train::small_classifier());
  trainer.save_checkpoint(folder / "whole");
  trainer.step(train::batch_of(0));
  const std::vector<float> weights = train::all_weights(trainer.network());
  const std::string whole = read_file(folder / "whole");
  for (size_t place = 16; place < whole.size(); place += 61) {
    std::string changed = whole;
    changed[place] ^= 4;
    EXPECT_THROW(trainer.load_checkpoint(folder.write("changed", changed)), FileError) << place;
  }
  EXPECT_EQ(train::all_weights(trainer.network()), weights);
  EXPECT_EQ(trainer.nr_steps(), 1);
}

}  // namespace
}  // namespace graft::fuzz
