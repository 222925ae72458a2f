#include <nlohmann/json.hpp>

#include "graft/model/formats.h"
#include "graft/opr/control_flow.h"
#include "graft/opr/reduce.h"
#include "graft/serialization/npy.h"
#include "graft/serialization/picture.h"
#include "graft/test/model/small_network.h"
#include "graft/test/program.h"
#include "graft/test/shared_models.h"
#include "graft/version.h"

namespace graft {
namespace {

using Json = nlohmann::json;
using Words = std::vector<std::string>;
using serialization::save_npy;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

class Command : public testing::Test {
 protected:
  Command() {
    write_network(small_network(), folder / "m.graft");
    save_npy(small_x(), folder / "x.npy");
    save_npy(small_b(), folder / "b.npy");
  }

  Outcome graft(const Words& words) const { return run_program("GRAFT", folder.path(), words); }

  std::string output_of(const Words& words) const {
    const Outcome outcome = graft(words);
    EXPECT_EQ(outcome.status, 0) << cat(words) << outcome.err;
    return outcome.out;
  }

  std::vector<float> written(const std::string& name) const {
    return serialization::load_npy(folder / name).to_vector<float>();
  }

  void expect_refusal(const Words& words, int status, const std::string& message) const {
    const Outcome outcome = graft(words);
    EXPECT_EQ(outcome.status, status) << cat(words);
    EXPECT_EQ(outcome.out, "") << cat(words);
    EXPECT_THAT(outcome.err, HasSubstr(message)) << cat(words);
  }

  void write_case(const std::string& name, const std::vector<float>& y) const {
    const auto data = folder / name / "test_data_set_0";
    create_directories(data);
    copy_file(folder / "m.graft", folder / name / "model.graft");
    save_npy(small_x(), data / "input_0.npy");
    save_npy(small_b(), data / "input_1.npy");
    save_npy(HostTensorND::of<float>({1, 3}, y), data / "output_0.npy");
    save_npy(HostTensorND::of<float>({3}, {1, 2, 3}), data / "output_1.npy");
  }

  ScratchFolder folder;
};

TEST_F(Command, RunPrintsAndWritesOutputsInOrder) {
  EXPECT_EQ(
      output_of({"run", "m.graft", "--input", "x.npy", "--input=b.npy", "--output-dir", "a/b"}),
      "y     float32[1, 3]  min 6, max 9 at 2, mean 7.66667\n"
      "root  float32[3]     min 1, max 3 at 2, mean 2\n");
  EXPECT_THAT(written("a/b/output_0.npy"), ElementsAre(8, 6, 9));
  EXPECT_THAT(written("a/b/output_1.npy"), ElementsAre(1, 2, 3));
}

TEST_F(Command, UnnamedFilesFillTheInputsThatAreLeft) {
  save_npy(small_b(), folder / "lr=0.1 é.npy");
  const Json json = Json::parse(
      output_of({"run", "--input", "lr=0.1 é.npy", "--input", "x=x.npy", ".", "--json"}));
  EXPECT_EQ(json["outputs"][0]["shape"], Json({1, 3}));
  EXPECT_EQ(json["outputs"][1]["max"], 3);
}

TEST_F(Command, RunFetchesAndFeedsInnerTensors) {
  output_of({"run", "m.graft", "--input=x.npy", "--output=product", "--output-dir=."});
  EXPECT_THAT(written("output_0.npy"), ElementsAre(7, 2, -5));
  output_of({"run", "m.graft", "--input=hidden=output_0.npy", "--input=b.npy", "--output-dir=."});
  EXPECT_THAT(written("output_0.npy"), ElementsAre(8, 6, 4));
}

TEST_F(Command, AMeanLeavesSeveralArraysAlone) {
  const Outcome outcome =
      graft({"run", "m.graft", "--input=x.npy", "--input=b.npy", "--mean=5", "--output-dir=."});
  EXPECT_THAT(outcome.err, HasSubstr("holds no pixels"));
  EXPECT_THAT(written("output_0.npy"), ElementsAre(8, 6, 9));
}

TEST_F(Command, CheckTellsOfAnAlgorithmThatNeverRan) {
  write_case("case", {8, 6, 9});
  for (const char* path : {"m.graft", "case"}) {
    EXPECT_THAT(graft({"check", path, "--algorithm=onedn"}).err,
                HasSubstr("did you mean 'onednn'"));
  }
}

TEST_F(Command, RunNormalizesPicturesAndKeepsNamesAsText) {
  ComputingGraph graph;
  const SymbolVar x = opr::Host2DeviceCopy::make(graph, TensorType{DType::Float32, {1, 3, 1, 1}});
  write_network(Network::of({opr::reduce_sum(x, {0, 2, 3}).rename("\x1b[2J\"\xff")}),
                folder / "sum.graft");
  serialization::save_png(HostTensorND::of<float>({3, 1, 1}, {1, 1, 0}), folder / "yellow.png");
  Words words = {"run",    "sum.graft", "--input", "yellow.png",    "--mean",
                 "1,2, 3", "--std=0.5", "--bgr",   "--output-dir=."};
  EXPECT_THAT(output_of(words), Not(HasSubstr("\x1b")));
  EXPECT_THAT(written("output_0.npy"), ElementsAre(-2, -2, -4));
  words.emplace_back("--json");
  EXPECT_EQ(Json::parse(output_of(words))["outputs"][0]["name"], "\x1b[2J\"\uFFFD");
}

TEST_F(Command, BenchReportsFiguresAProfileAndATrace) {
  const Json json = Json::parse(
      output_of({"bench", "m.graft", "--seconds", "0.01", "--threads", "1", "--shape", "x=5x2",
                 "--opt-level", "0", "--profile", "--trace", "trace.json", "--json"}));
  for (const char* key : {"median_ms", "load_ms", "compile_ms", "first_result_ms", "added_mib"})
    EXPECT_GT(json[key], 0) << key;
  EXPECT_EQ(json["threads"], 1);
  EXPECT_EQ(json["profile"]["nodes"][0]["shape"], Json({5, 3}));
  EXPECT_GT(json["profile"]["nodes"][0]["share_of_limit"], 0);
  EXPECT_GT(json["profile"]["limits"]["gflops_per_second"], 0);
  const Json events = Json::parse(read_file(folder / "trace.json"))["traceEvents"];
  EXPECT_EQ(events.size(), 4);
  EXPECT_EQ(events[0]["name"], "dense");
  EXPECT_THAT(output_of({"bench", "m.graft", "--seconds=0", "--profile"}), HasSubstr("MatrixMul"));
}

TEST_F(Command, AlgorithmsCanBeChosenAndAnUnusedOneIsReported) {
  const Outcome chosen =
      graft({"bench", "m.graft", "--seconds=0", "--profile", "--algorithm=onednn"});
  EXPECT_THAT(chosen.out, HasSubstr("onednn"));
  EXPECT_THAT(chosen.err, Not(HasSubstr("warning")));
  EXPECT_THAT(graft({"bench", "m.graft", "--seconds=0", "--algorithm=onedn"}).err,
              HasSubstr("no kernel ran with the algorithm 'onedn'"));
}

TEST_F(Command, CheckGoesThroughAllCasesAndFailsIfOneDoes) {
  write_case("good", {8, 6, 9});
  write_case("wrong", {8, 6.02F, 9});
  write_case("short", {8, 6, 9});
  remove(folder / "short/test_data_set_0/output_1.npy");
  EXPECT_THAT(output_of({"check", "good", "m.graft"}), HasSubstr("2 passed, 0 failed"));
  output_of({"check", "wrong", "--atol", "0.03"});

  const Outcome outcome = graft({"check", "short", "wrong", "good"});
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.out, HasSubstr("output 'y': at index [0, 1] expected 6.02, got 6"));
  EXPECT_THAT(outcome.out, HasSubstr("1 passed, 2 failed"));
  EXPECT_THAT(outcome.err, HasSubstr("expected output_1.pb or .npy for the output 'root'"));
  EXPECT_EQ(Json::parse(graft({"check", "wrong", "absent", "--json"}).out)["failed"], 2);
}

TEST_F(Command, InspectDescribesAModel) {
  const Json json = Json::parse(output_of({"inspect", "m.graft", "--json"}));
  EXPECT_EQ(json["inputs"][0]["shape"], Json::array({"batch", 2}));
  EXPECT_EQ(json["operators"]["MatrixMul"], 1);
  EXPECT_EQ(json["weight_bytes"], 24);
  EXPECT_GE(json["flops"], 12);
  EXPECT_GE(json["arena_bytes"], json["live_bytes_bound"]);
  EXPECT_THAT(output_of({"inspect", "m.graft", "--text"}), HasSubstr("MatrixMul("));
  for (const char* shape :
       {"x=7x2", "x=7,2", "x=[7, 2]", "x=(7, 2,)", "x=7X2", "x=7 × 2", "7,2", "[7, 2]"}) {
    EXPECT_THAT(output_of({"inspect", "m.graft", "--shape", shape}), HasSubstr("float32[7, 3]"));
  }
}

TEST_F(Command, ConvertKeepsACutEvenOverItsOwnSource) {
  output_of({"convert", "m.graft", "m.graft", "--output", "hidden"});
  output_of({"run", "m.graft", "--input", "x.npy", "--output-dir", "."});
  EXPECT_THAT(written("output_0.npy"), ElementsAre(7, 2, 0));
}

TEST_F(Command, TakesOnnxModelsAndTensors) {
  const auto mnist = shared_model("onnx-mnist-8");
  if (!exists(mnist)) GTEST_SKIP() << mnist << " is absent";
  output_of({"check", mnist});
  output_of({"convert", mnist, "mnist.graft"});
  const std::string input = mnist / "test_data_set_0/input_0.pb";
  EXPECT_EQ(output_of({"run", "mnist.graft", "--input", input}),
            output_of({"run", mnist, "--input", input}));
  folder.write("cut.onnx", read_file(mnist / "model.onnx").substr(0, 9000));
  expect_refusal({"inspect", "cut.onnx"}, 1, "'cut.onnx'");
}

TEST_F(Command, OutputFoldersLoseWhatAnEarlierRunLeftAndNothingElse) {
  const Words others = {"output_07.npy", "output_1.npy.old", "my_1.npy", "01_notes.txt"};
  for (const std::string& name : others) folder.write("out/" + name, "");
  const Words run = {"run",           "m.graft",          "--input=x.npy",
                     "--input=b.npy", "--output-dir=out", "--dump-passes=out"};
  output_of(run);
  folder.write("out/output_12.npy", "");
  Words fewer = run;
  fewer.insert(fewer.end(), {"--output=y", "--opt-level=0"});
  output_of(fewer);
  Words left;
  for (const auto& entry : std::filesystem::directory_iterator(folder / "out")) {
    left.push_back(entry.path().filename());
  }
  Words expected = others;
  expected.insert(expected.end(), {"output_0.npy", "00_start.txt"});
  EXPECT_THAT(left, testing::UnorderedElementsAreArray(expected));
}

TEST_F(Command, LimitsEndAnEndlessLoopAndAHugeBatch) {
  ComputingGraph graph;
  const SymbolVar yes = opr::scalar(graph, 1, DType::Bool);
  const SymbolVar x = opr::Host2DeviceCopy::make(graph, TensorType{DType::Float32, {1, 2}});
  const Subgraph body = opr::make_subgraph(
      {{DType::Int64, {}}, x.type()},
      [](const SymbolVarArray& in) { return SymbolVarArray{in[0] >= 0, in[1] + 1}; });
  const SymbolVar count = opr::scalar(graph, 0x1p62, DType::Int64);
  write_network(Network::of(opr::Loop::make(count, yes, {x}, {body, 1})), folder / "endless.graft");
  expect_refusal({"run", "endless.graft", "--input=x.npy", "--timeout=0.1"}, 1, "deadline");

  Words bench = {"bench", "m.graft", "--seconds=0", "--timeout=600", "--memory-limit=2"};
  output_of(bench);
  bench.emplace_back("--shape=x=200000x2");
  expect_refusal(bench, 1, "limit");

  // Sizes that were only guessed excuse a model's refusal, but not a limit that was reached.
  const SymbolVar open =
      opr::Host2DeviceCopy::make(graph, TensorType{DType::Float32, Shape::of_rank(4)}, "open");
  write_network(Network::of({opr::reduce_sum(open)}), folder / "open.graft");
  const Outcome inspected = graft({"inspect", "open.graft", "--memory-limit=1"});
  EXPECT_EQ(inspected.status, 1);
  EXPECT_THAT(inspected.err, HasSubstr("limit"));
}

TEST_F(Command, PrintsItsVersion) {
  EXPECT_EQ(output_of({"--version"}), cat("graft ", version, '\n'));
}

TEST_F(Command, BadFilesAndInputsEndWith1) {
  const std::string model = read_file(folder / "m.graft");
  folder.write("cut.graft", model.substr(0, model.size() / 2));
  folder.write("page.onnx", "<!DOCTYPE html><html></html>");
  folder.write("pointer.onnx", "version https://git-lfs.github.com/spec/v1\n");
  save_npy(HostTensorND::full({1, 2}, 1e300, DType::Float64), folder / "huge.npy");
  save_npy(HostTensorND::full({3}, -1), folder / "negative.npy");
  const int64_t nr_files = folder.entry_count();

  expect_refusal({"run", "absent.onnx"}, 1, "'absent.onnx'");
  expect_refusal({"bench", "cut.graft", "--trace", "trace.json"}, 1, "'cut.graft'");
  expect_refusal({"inspect", "page.onnx"}, 1,
                 "expected .graft, ONNX or Paddle, got a file that starts with");
  expect_refusal({"convert", "pointer.onnx", "out.graft"}, 1, "Git LFS pointer");
  expect_refusal({"convert", "m.graft", "absent/out.graft"}, 1, "absent/out.graft");
  expect_refusal({"bench", "m.graft", "--shape=xx=1x2"}, 1, "did you mean 'x'?");
  expect_refusal({"bench", "m.graft", "--shape=x=99999999999999x2"}, 1, "graft: ");

  const auto run = [&](Words words, const std::string& message) {
    words.insert(words.begin(), {"run", "m.graft", "--input=b=b.npy"});
    expect_refusal(words, 1, message);
  };
  run({}, "expected float32[batch, 2] for the input 'x', got nothing");
  run({"--input=b.npy"}, "float32[batch, 2], got float32[3]");
  run({"--input=huge.npy"}, "which float32 cannot hold");
  run({"--input=X=x.npy"}, "did you mean 'x'?");
  run({"--input=x.npy", "--input=x.npy"}, "model's 2 inputs, got 'x.npy' too");
  run({"--input=page.onnx"}, "expected .npy, .pb, PNG or JPEG");
  run({"--input=x.npy", "--output=hiden"}, "did you mean 'hidden'?");
  run({"--input=x.npy", "--output-dir=x.npy"}, "cannot create the folder");
  expect_refusal({"run", "m.graft", "--input=x.npy", "--input=negative.npy", "--stop-at-nan"}, 1,
                 "the first NaN comes from");
  EXPECT_EQ(folder.entry_count(), nr_files);
}

TEST_F(Command, MalformedLinesEndWith2) {
  expect_refusal({}, 2, "usage: graft");
  expect_refusal({"inspcet", "m.graft"}, 2, "did you mean 'inspect'?");
  expect_refusal({"run"}, 2, "MODEL");
  expect_refusal({"convert", "m.graft"}, 2, "OUT");
  expect_refusal({"run", "m.graft", "x.npy"}, 2, "unexpected argument 'x.npy'");
  expect_refusal({"run", "--thread", "2", "m.graft"}, 2, "did you mean '--threads'?");
  expect_refusal({"convert", "m.graft", "out.txt"}, 2, "ends in .graft");
  expect_refusal({"convert", "m.graft", "out.graft", "--fast-run"}, 2, "unknown option");
  expect_refusal({"run", "m.graft", "--input"}, 2, "--input");
  for (const char* word :
       {"--threads=-1", "--threads=two", "--opt-level=3", "--seconds=nan", "--seconds=0,5",
        "--shape==1x2", "--shape=x=1xx2", "--shape=x=-1x2", "--shape=x=", "--mean=a", "--timeout=0",
        "--memory-limit=1G", "--input=x="}) {
    expect_refusal({"bench", "m.graft", word}, 2, "expected");
  }
  EXPECT_THAT(output_of({"--help"}), HasSubstr("inspect"));
  EXPECT_THAT(output_of({"bench", "--help"}), HasSubstr("--seconds"));
}

}  // namespace
}  // namespace graft
