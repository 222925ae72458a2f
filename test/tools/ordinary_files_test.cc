// Files as NumPy and Pillow write them (see make_ordinary_files.py), and words as people type them.

#include "graft/graph/comparison.h"
#include "graft/graph/resource_limits.h"
#include "graft/model/formats.h"
#include "graft/model/inputs.h"
#include "graft/model/samples.h"
#include "graft/opr/convolution.h"
#include "graft/opr/gather.h"
#include "graft/opr/reduce.h"
#include "graft/serialization/npy.h"
#include "graft/test/model/small_network.h"
#include "graft/test/program.h"

namespace graft {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;
using serialization::load_npy;
using serialization::save_npy;
using testing::ElementsAre;
using testing::HasSubstr;

const TensorInfo picture_input{"x", {DType::Float32, {1, 3, 5, 6}}};

// The network from an input "x" and a weight "w", whose elements are all 1.
Network network_of(const TensorType& input, const TensorShape& weight,
                   const std::function<SymbolVar(SymbolVar x, SymbolVar w)>& build) {
  ComputingGraph graph;
  const SymbolVar x = opr::Host2DeviceCopy::make(graph, input, "x");
  const SymbolVar w = opr::ImmutableTensor::make(graph, HostTensorND::full(weight, 1), "w");
  return Network::of({build(x, w).rename("y")}).clone();
}

class OrdinaryFiles : public testing::Test {
 protected:
  OrdinaryFiles() {
    fs::copy(fs::absolute("test/tools/data"), folder / "Größe 1", fs::copy_options::recursive);
    save_npy(HostTensorND::of<int32_t>({2}, {0, 1}), folder / "labels.npy");
    write_model({DType::Float32, {Dim::named("n"), 3}}, {3, 2},
                [](SymbolVar x, SymbolVar w) { return opr::MatrixMul::make(x, w); });
  }

  void write_model(const TensorType& input, const TensorShape& weight,
                   const std::function<SymbolVar(SymbolVar, SymbolVar)>& build) const {
    write_network(network_of(input, weight, build), folder / model);
  }

  // Gives what the command says on standard error.
  std::string graft(const Words& words, int status = 0) const {
    const Outcome outcome = run_program("GRAFT", folder.path(), words);
    EXPECT_EQ(outcome.status, status) << cat(words) << outcome.err;
    return outcome.err;
  }

  HostTensorND result() const { return load_npy(folder / "out ü/output_0.npy"); }

  // Ends with `run`. Gives what each command has said.
  Words every_command_on(const std::string& file) const {
    return {graft({"bench", model, "--input", file, "--seconds=0"}),
            graft({"bench", model, "--input", file, "--seconds=0", "--train"}),
            graft({"check", model, "--input", file}),
            graft({"grad", model, "--input", file, "--wrt", "w"}),
            graft({"train", model, "neu ß.GRAFT", "--input", file, "--labels=labels.npy"}),
            graft({"quantize", model, "klein é.Graft", "--calibration", file, "--no-report"}),
            graft({"run", model, "--input", file, "--output-dir", "out ü"})};
  }

  static std::string array(const std::string& name) { return "Größe 1/arrays/" + name; }

  ScratchFolder folder;
  std::string model = "Netz ä.ONNX";
};

TEST_F(OrdinaryFiles, EveryCommandTakesArraysOfAnyOrderAndVersion) {
  for (const char* name : {"big_endian.npy", "fortran.npy", "version_2.NPY", "version_3.npy"}) {
    EXPECT_THAT(every_command_on(array(name)), Each(Not(HasSubstr("converting")))) << name;
    EXPECT_THAT(result().to_vector<float>(), ElementsAre(3, 3, 12, 12)) << name;
  }
}

TEST_F(OrdinaryFiles, EveryCommandConvertsElementsAndSaysSo) {
  EXPECT_THAT(every_command_on(array("float64.npy")),
              Each(HasSubstr("from float64 to float32 for the input 'x'")));
  EXPECT_THAT(result().to_vector<float>(), ElementsAre(3, 3, 12, 12));

  write_model({DType::Int64, {Dim::named("n"), 3}}, {3, 2}, [](SymbolVar x, SymbolVar w) {
    const auto squares = HostTensorND::of<float>({6}, {0, 1, 4, 9, 16, 25});
    return opr::MatrixMul::make(
        opr::Gather::make(opr::ImmutableTensor::make(x.graph(), squares), x), w);
  });
  EXPECT_THAT(every_command_on(array("int32.npy")), Each(HasSubstr("from int32 to int64")));
  EXPECT_THAT(result().to_vector<float>(), ElementsAre(5, 5, 50, 50));
}

TEST_F(OrdinaryFiles, ACasesInputsAreConvertedAndItsOutputsAreNot) {
  const fs::path data = folder / "case/test_data_set_0";
  create_directories(data);
  copy_file(folder / model, folder / "case" / model);
  copy_file(folder / array("float64.npy"), data / "input_0.NPY");
  const auto y = HostTensorND::of<float>({2, 2}, {3, 3, 12, 12});
  save_npy(y, data / "output_0.npy");
  graft({"check", "case"});
  save_npy(y.astype(DType::Float64), data / "output_0.npy");
  graft({"check", "case"}, 1);
}

TEST_F(OrdinaryFiles, AConversionThatWouldChangeAValueIsRefused) {
  const auto converting = [&](double value, DType from, DType to) {
    return [=, path = folder / "a.npy"] {
      save_npy(HostTensorND::full({1}, value, from), path);
      return load_input(path, {"x", {to, {1}}}, {}, nullptr).to_vector<double>()[0];
    };
  };
  EXPECT_EQ(converting(-7, DType::Float64, DType::Int8)(), -7);
  EXPECT_EQ(converting(0.1, DType::Float64, DType::Float32)(), 0.1F);
  EXPECT_EQ(converting(INFINITY, DType::Float64, DType::Float16)(), INFINITY);
  const auto is_refused = fails_with<Error>("cannot hold");
  EXPECT_THAT(converting(0.5, DType::Float32, DType::Int64), is_refused);
  EXPECT_THAT(converting(NAN, DType::Float32, DType::Int64), is_refused);
  EXPECT_THAT(converting(0x1p31, DType::Int64, DType::Int32), is_refused);
  EXPECT_THAT(converting(0x1p63, DType::Float64, DType::Int64), is_refused);
  EXPECT_THAT(converting(0x1p64, DType::Float32, DType::Uint64), is_refused);
  EXPECT_THAT(converting(-1, DType::Int64, DType::Uint64), is_refused);
  EXPECT_THAT(converting(2, DType::Int32, DType::Bool), is_refused);
  EXPECT_THAT(converting(1e5, DType::Float32, DType::Float16), is_refused);
}

TEST_F(OrdinaryFiles, BytesArePixelsToARunAsTheyAreToTraining) {
  save_npy(HostTensorND::of<uint8_t>({1, 3}, {255, 0, 255}), folder / "bytes.npy");
  EXPECT_THAT(graft({"run", model, "--input=bytes.npy", "--std=0.25", "--output-dir=out ü"}),
              HasSubstr("as pixels whose 255 becomes 1"));
  EXPECT_THAT(result().to_vector<float>(), ElementsAre(8, 8));
}

TEST_F(OrdinaryFiles, FloatsAreNormalizedForARunAsTheyAreForTraining) {
  save_npy(HostTensorND::of<float>({1, 3}, {2, 1, 2}), folder / "floats.npy");
  graft({"run", model, "--input=floats.npy", "--mean=1", "--std=0.25", "--output-dir=out ü"});
  EXPECT_THAT(result().to_vector<float>(), ElementsAre(8, 8));
}

TEST_F(OrdinaryFiles, AFolderTellsOfThePicturesThatItLeavesOut) {
  folder.write("web/b.WEBP", "RIFF");
  folder.write("web/notes.txt", "no picture");
  serialization::save_png(HostTensorND::zeros({4, 4}), folder / "web/a.jfif");
  std::vector<std::string> warnings;
  const auto keep = [&](const std::string& message) { warnings.push_back(message); };
  EXPECT_EQ(Samples::open(folder / "web", picture_input, {}, keep).size(), 1);
  EXPECT_THAT(warnings, ElementsAre(AllOf(HasSubstr(": 1, such as"), HasSubstr("b.WEBP"))));
}

TEST_F(OrdinaryFiles, AMeanInBytesGetsAHint) {
  std::string warnings;
  load_input(folder / "Größe 1/pictures/bilevel.png", picture_input, {.mean = {123}},
             [&](const std::string& message) { warnings += message; });
  EXPECT_THAT(warnings, HasSubstr("set white to 255"));
}

TEST_F(OrdinaryFiles, PicturesOfEveryKindGiveWhatPillowSees) {
  const Samples expected(load_npy(folder / "Größe 1/pictures.npy"));
  const Samples pictures = Samples::open(folder / "Größe 1/pictures", picture_input);
  ASSERT_EQ(pictures.size(), expected.size());
  for (int64_t i = 0; i < expected.size(); ++i) {
    EXPECT_EQ(compare(expected.take(i, 1), pictures.take(i, 1), {.absolute = 1e-6}).mismatch,
              std::nullopt)
        << pictures.files()[i];
  }
}

TEST_F(OrdinaryFiles, AMemoryLimitBindsEveryThreadThatReadsPictures) {
  create_directories(folder / "two");
  serialization::save_png(HostTensorND::zeros({100, 100}), folder / "two/a.png");
  serialization::save_png(HostTensorND::zeros({600, 600}), folder / "two/b.png");
  const Samples pictures = Samples::open(folder / "two", picture_input);
  const LimitScope scope({.memory = MemoryLimit(1 << 20)});
  const std::array<int64_t, 2> small = {0, 0};
  const std::array<int64_t, 2> both = {0, 1};
  for (int i = 0; i < 20; ++i) {
    pictures.take(small, 2);
    ASSERT_THROW(pictures.take(both, 2), OutOfMemoryError);
  }
}

TEST_F(OrdinaryFiles, EveryCommandTakesAPicture) {
  write_model(picture_input.type, {2, 3, 1, 1}, [](SymbolVar x, SymbolVar w) {
    return opr::reduce_sum(opr::Convolution::make(x, w, {}), {2, 3});
  });
  save_npy(HostTensorND::of<int32_t>({1}, {1}), folder / "labels.npy");
  every_command_on("Größe 1/pictures/bilevel.png");
  double sum = 0;
  const Samples expected(load_npy(folder / "Größe 1/pictures.npy"));
  for (const double x : expected.take(0, 1).to_vector<double>()) sum += x;
  EXPECT_THAT(result().to_vector<double>(), ElementsAre(sum, sum));
}

TEST_F(OrdinaryFiles, MistypedNamesGetSuggestions) {
  const auto expect = [&](const Words& words, int status, const std::string& meant) {
    EXPECT_THAT(graft(words, status), HasSubstr(cat("did you mean '", meant, "'?"))) << cat(words);
  };
  expect({"rnu", model}, 2, "run");
  expect({"--verison"}, 2, "--version");
  expect({"run", model, "--inptu", "x.npy"}, 2, "--input");
  expect({"run", model, "--output=Y"}, 1, "y");
  expect({"grad", model, "--wrt=W"}, 1, "w");
  expect({"run", "absent.onnx", "--disable-pass=fuse-chain"}, 2, "fuse_chains");
  expect({"bench", model, "--seconds=0", "--algorithm=winogard4"}, 0, "winograd4");
  expect({"bench", model, "--seconds=0", "--algorithm=Matmul/onednn"}, 0, "MatrixMul/onednn");
  expect({"train", model, "a.graft", "--optimizer=sdg"}, 2, "sgd");
  expect({"train", model, "a.graft", "--loss=CrossEntropy"}, 2, "cross-entropy");
  expect({"quantize", model, "a.graft", "--calibrate-mode=minmax"}, 2, "min-max");
  expect({"list", "pases"}, 2, "passes");
  graft({"quantize", model, "a.graft", "--calibrate-mode=Global_Scale"});
}

}  // namespace
}  // namespace graft
