// Finding a model's files, and what is said of bad ones.
#include <random>

#include "graft/model/formats.h"
#include "test/serialization/paddle/program_builder.h"

namespace graft::paddle_test {
namespace {

using serialization::import_paddle;
using testing::ElementsAre;

// x * w2 + w10, whose weights are stored in the other order.
class PaddleFiles : public testing::Test {
 protected:
  PaddleFiles() {
    builder.input("x", {2}).weight("w2", {2}, {2, 3}).weight("w10", {1}, {10});
    builder.add("elementwise_mul", {{"X", "x"}, {"Y", "w2"}}, {{"Out", "y"}});
    builder.add("elementwise_add", {{"X", "y"}, {"Y", "w10"}}, {{"Out", "y"}}).output("y");
  }

  static void expect_works(const Network& network) {
    EXPECT_THAT(run(network, {HostTensorND::of<float>({2}, {1, 2})})[0].to_vector<float>(),
                ElementsAre(12, 16));
  }

  // Opens the program beside these weights.
  auto opening_with(const std::string& weights) {
    folder.write("m.pdiparams", weights);
    return [path = folder.write("m.pdmodel", builder.program())] { read_network(path); };
  }

  ProgramBuilder builder;
  ScratchFolder folder;
};

TEST_F(PaddleFiles, OpenByFilePrefixOrFolder) {
  folder.write("v1.2.pdmodel", builder.program());
  folder.write("v1.2.pdiparams", builder.weights());
  folder.write("config.json", "{}");
  for (const auto& path : {folder / "v1.2.pdmodel", folder / "v1.2", folder.path()}) {
    expect_works(import_paddle(path));
    expect_works(read_network(path));
  }
}

TEST_F(PaddleFiles, MayHaveUpperCaseExtensions) {
  folder.write("M.PDIPARAMS", builder.weights());
  expect_works(read_network(folder.write("M.PDMODEL", builder.program())));
  expect_works(read_network(folder.path()));
}

TEST_F(PaddleFiles, AJsonProgramOpensByFilePrefixOrFolder) {
  for (const char* name :
       {"products-json/inference.json", "products-json/inference", "products-json"}) {
    EXPECT_EQ(read_network(own_case(name)).inputs.size(), 3);
  }
}

TEST_F(PaddleFiles, OldFoldersHaveOneFileOfWeightsOrOneForEach) {
  folder.write("joined/__model__", builder.program());
  folder.write("joined/__params__", builder.weights());
  expect_works(read_network(folder / "joined"));
  folder.write("apart/__model__", builder.program());
  folder.write("apart/w2", record({2}, {2, 3}));
  EXPECT_THAT([&] { read_network(folder / "apart"); }, fails_with("weight 'w10'"));
  folder.write("apart/w10", record({1}, {10}));
  expect_works(import_paddle(folder / "apart"));
}

TEST_F(PaddleFiles, AWeightsNameCannotLeadOutOfTheFolder) {
  builder.weight("../a", {1}, {1});
  folder.write("a", record({1}, {1}));
  folder.write("m/w2", record({2}, {2, 3}));
  EXPECT_THAT([&] { import_paddle(folder.write("m/__model__", builder.program())); },
              fails_with("'../a' lies outside"));
}

TEST_F(PaddleFiles, WeightsFromMemoryAreCopied) {
  std::string weights = builder.weights();
  const Network network = import_paddle(bytes_of(builder.program()), bytes_of(weights));
  std::ranges::fill(weights, 0);
  expect_works(network);
  EXPECT_THAT([&] { Model::open(bytes_of(builder.program())); },
              fails_with("pass them to import_paddle"));
}

TEST_F(PaddleFiles, MissingWeightsNameTheFileAndAVariable) {
  const auto open = [path = folder.write("m.pdmodel", builder.program())] { read_network(path); };
  EXPECT_THAT(open, fails_with("('w10' and 1 more) are missing: expected " +
                               quote((folder / "m.pdiparams").native())));
}

TEST_F(PaddleFiles, CutWeightsNameTheFileAndTheVariable) {
  const std::string weights = builder.weights();
  for (size_t size = 1; size < weights.size(); ++size) {
    const auto open = opening_with(weights.substr(0, size));
    EXPECT_THAT(open, fails_with("m.pdiparams' is cut short"));
    EXPECT_THAT(open, fails_with(size < record({1}, {10}).size() ? "'w10'" : "'w2'"));
  }
}

TEST_F(PaddleFiles, AnotherModelsWeightsAreRefused) {
  EXPECT_THAT(
      opening_with(record({1}, {0}) + record({3}, {0, 0, 0})),
      fails_with(
          "m.pdiparams' does not fit the program: expected float32[2] for 'w2', got float32[3]"));
  EXPECT_THAT(opening_with(builder.weights() + "abc"),
              fails_with("3 more bytes after the last weight, 'w2'"));
  EXPECT_THAT(opening_with("version https://git-lfs.github.com/spec/v1"), fails_with("Git LFS"));
}

TEST_F(PaddleFiles, ACheckpointIsExplained) {
  const std::string pickle = "\x80\x04\x95 and so on";
  folder.write("best.pdparams", pickle);
  for (const auto& path : {folder / "best.pdparams", folder / "best", folder.path()}) {
    EXPECT_THAT([&] { read_network(path); }, fails_with("paddle.jit.save"));
    EXPECT_THAT([&] { import_paddle(path); },
                fails_with("best.pdparams' is a Paddle training checkpoint"));
  }
  EXPECT_THAT(opening_with(pickle), fails_with("training checkpoint"));
}

TEST_F(PaddleFiles, WeightsAreNotTakenForTheModel) {
  EXPECT_THAT([&] { read_network(folder.write("m.pdiparams", builder.weights())); },
              fails_with("holds only the weights"));
}

TEST_F(PaddleFiles, ACutProgramSaysSo) {
  for (const std::string& whole :
       {builder.program(), read_file(own_case("products-json/inference.json"))}) {
    EXPECT_THAT([&] { read_network(folder.write("cut", whole.substr(0, whole.size() / 2))); },
                fails_with("cut short"));
  }
}

TEST_F(PaddleFiles, ChangedBytesGiveAnErrorOrANetwork) {
  std::mt19937 random(1);
  for (const char* name :
       {"recurrent-json/inference.json", "movement-json/inference.json",
        "convolutions-nhwc-legacy/inference.pdmodel", "movement-legacy/inference.pdmodel"}) {
    const std::string original = read_file(own_case(name));
    const std::string weights = read_file(own_case(name).replace_extension(".pdiparams"));
    const bool is_text = original.starts_with('{');
    int refused = 0;
    for (int round = 0; round < 100; ++round) {
      std::string program = original;
      size_t place = random() % program.size();
      // Changing a digit leaves JSON well-formed.
      if (is_text) place = std::min(program.find_first_of("0123456789", place), program.size() - 1);
      program[place] = static_cast<char>(is_text ? '0' + random() % 10 : random());
      try {
        import_paddle(bytes_of(program), bytes_of(weights)).check_interface();
      } catch (const Error&) {
        ++refused;
      }
    }
    EXPECT_GT(refused, 0) << name;
  }
}

}  // namespace
}  // namespace graft::paddle_test
