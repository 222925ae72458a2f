#include <dlfcn.h>

#include <cmath>

#include "graft/graft.h"
#include "graft/test/program.h"

namespace graft {
namespace {

using Words = std::vector<std::string>;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

std::string path_in(const char* variable) {
  const char* const path = std::getenv(variable);
  GRAFT_CHECK(path != nullptr, "expected a path in ", variable);
  return std::filesystem::absolute(path);
}

auto loading(const std::filesystem::path& path) {
  return [path] { load_plugin(path); };
}

class Plugin : public testing::Test {
 protected:
  Outcome graft(const Words& words, int status = 0) const {
    Outcome outcome = run_program("GRAFT", folder.path(), words);
    EXPECT_EQ(outcome.status, status) << cat(words) << outcome.err;
    return outcome;
  }

  ScratchFolder folder;
  std::string model = path_in("MODEL");
  std::string example = path_in("EXAMPLE_PLUGIN");
  std::string faulty = path_in("FAULTY_PLUGIN");
  std::string clashing = path_in("CLASHING_PLUGIN");
};

// What make_model.py describes.
HostTensorND expected_scores(const HostTensorND& image) {
  std::vector<double> scores(8);
  double sum = 0;
  for (int k = 0; k < 8; ++k) {
    for (int i = 0; i < 3 * 64; ++i)
      scores[k] += 3 * std::sin(3 * k + i / 64) * image.ptr<float>()[i] / 64;
    sum += scores[k] = std::exp(scores[k]);
  }
  for (double& score : scores) score /= sum;
  return HostTensorND::of({1, 8}, scores).astype(DType::Float32);
}

TEST_F(Plugin, TheStoryEndsInAFileThatTheCommandRunsOnlyWithThePlugin) {
  const Outcome story = run_program("STORY", folder.path(), {model, "."});
  ASSERT_EQ(story.status, 0) << story.err;
  EXPECT_THAT(story.out, AllOf(HasSubstr("{axis=3}"), HasSubstr("{order=[0, 2, 3, 1]}"),
                               HasSubstr("float32[1, 8] = example.softmax_transpose_reshape2d(")));
  EXPECT_THAT(story.out.substr(story.out.find("in int8")),
              AllOf(HasSubstr("uint8[1, 3, 8, 8] = Quantize("), HasSubstr("int8[8, 3, 1, 1]"),
                    HasSubstr("float32[1, 8] = example.softmax_transpose_reshape2d(")));
  EXPECT_THAT(read_file(folder / "before.svg"),
              AllOf(HasSubstr("Reshape"), Not(HasSubstr("example."))));
  EXPECT_THAT(read_file(folder / "after.svg"),
              AllOf(Not(HasSubstr("Reshape")), HasSubstr("example.softmax_transpose_reshape2d")));

  // Lying beside the file does not get it loaded.
  std::filesystem::copy_file(example, folder / "libhere.so");
  EXPECT_THAT(graft({"run", "fused.graft", "--input", "image.npy"}, 1).err,
              AllOf(HasSubstr("'example.softmax_transpose_reshape2d'"), HasSubstr("--plugin")));
  graft({"run", "fused.graft", "--input", "image.npy", "--plugin", "libhere.so", "--output-dir",
         "."});
  EXPECT_EQ(compare(expected_scores(load_tensor(folder / "image.npy")),
                    load_tensor(folder / "output_0.npy"), {.relative = 1e-5})
                .mismatch,
            std::nullopt);

  for (Words words :
       std::vector<Words>{{"bench", "--seconds", "0"}, {"check"}, {"inspect"}, {"viz"}}) {
    words.insert(words.end(), {"fused.graft", "--plugin", example, "--plugin", example});
    graft(words);
  }
  graft({"convert", "fused.graft", "again.graft", "--plugin", example});
}

TEST_F(Plugin, BringsAPassThatIsListedRunsAndCanBeDisabled) {
  EXPECT_THAT(graft({"list", "passes"}).out,
              AllOf(HasSubstr("fuse_softmax"), Not(HasSubstr("example."))));
  EXPECT_THAT(graft({"list", "passes", "--plugin", example}).out,
              HasSubstr("example.fuse_softmax"));
  EXPECT_THAT(graft({"list", "operators", "--plugin", example}).out, HasSubstr("reshape2d(x)"));
  EXPECT_THAT(graft({"list", "onnx", "--json", "--plugin", example}).out, HasSubstr("com.example"));
  EXPECT_THAT(graft({"list", "pases"}, 2).err, HasSubstr("'passes'"));

  Words words = {"inspect", model, "--text", "--optimized", "--plugin", example};
  EXPECT_THAT(graft(words).out, HasSubstr("example.softmax_transpose_reshape2d"));
  words.insert(words.end(), {"--disable-pass", "example.fuse_softmax"});
  EXPECT_THAT(graft(words).out, Not(HasSubstr("example.")));
  graft({"check", model, "--plugin", example});
}

TEST_F(Plugin, CheckNamesThePassAndTheNodeOfAWrongRewrite) {
  EXPECT_THAT(
      graft({"check", model, "--plugin", faulty}, 1).out,
      HasSubstr("the pass 'softmax_to_sigmoid' changes the result, first at Sigmoid 'softmax'"));
  graft({"check", model, "--plugin", faulty, "--disable-pass", "softmax_to_sigmoid"});
}

TEST_F(Plugin, TheCommandShowsTheGraphAfterPasses) {
  const Outcome outcome = graft({"inspect", model, "--text", "--plugin", faulty, "--print-after",
                                 "wrap_convolutions", "--dump-passes", "passes"});
  EXPECT_THAT(outcome.err, AllOf(testing::StartsWith("# after wrap_convolutions\n"),
                                 HasSubstr("wrapped("), Not(HasSubstr("Sigmoid"))));
  EXPECT_EQ(read_file(folder / "passes/00_start.txt"), outcome.out);
  EXPECT_THAT(read_file(folder / "passes/01_wrap_convolutions.txt"), HasSubstr("wrapped("));
  EXPECT_THAT(graft({"inspect", model, "--print-after", "all"}).err,
              HasSubstr("# after fuse_softmax\n"));
  EXPECT_THAT(graft({"inspect", model, "--print-after", "fuse_sofmax"}, 2).err,
              HasSubstr("did you mean 'fuse_softmax'"));
}

TEST_F(Plugin, TheCommandSaysWhyARewriteWasDeclined) {
  ComputingGraph graph;
  const SymbolVar x =
      opr::Host2DeviceCopy::make(graph, TensorType{DType::Float32, {1, 4, 2, 1}}, "x");
  const SymbolVar y = opr::Softmax::make(x.reshape({1, 1, 1, 8}), {.axis = 3}).reshape({1, 8});
  write_network(Network::of({y.rename("y")}), folder / "m.graft");
  EXPECT_THAT(graft({"inspect", "m.graft", "--plugin", example, "--log-declined"}).err,
              HasSubstr("the input is [1, 4, 2, 1], not [1, C, 1, 1]"));
}

TEST_F(Plugin, LoadsIntoAProgramOnceUnderAnySpellingOfItsPath) {
  load_plugin(example);
  std::filesystem::create_symlink(example, folder / "link.so");
  load_plugin(folder / "link.so");
  const Network network = Executable::make(read_network(model))->network();
  EXPECT_EQ(network.outputs[0].var.owner().type_name(), "example.softmax_transpose_reshape2d");

  std::filesystem::copy_file(example, folder / "copy.so");
  EXPECT_THAT(loading(folder / "copy.so"), fails_with<Error>("is registered already"));
}

TEST_F(Plugin, ADuplicateNameIsAnErrorEachTimeAndNothingIsRegistered) {
  for (int attempt = 0; attempt < 2; ++attempt) {
    EXPECT_THAT(loading(clashing),
                fails_with<Error>("libclashing.so': an operator named 'Softmax'"));
  }
  EXPECT_EQ(find_operator("clashing.innocent"), nullptr);
  EXPECT_THAT(graft({"list", "operators", "--plugin", clashing}, 1).err, HasSubstr("'Softmax'"));
}

TEST_F(Plugin, RefusesWhatIsNotAPluginForThisGraft) {
  EXPECT_THAT(loading(folder / "none.so"), fails_with("none.so"));
  EXPECT_THAT(loading(model), fails_with("is not a shared library"));
  Dl_info standard_library;
  ASSERT_NE(dladdr(dlsym(RTLD_DEFAULT, "cos"), &standard_library), 0);
  EXPECT_THAT(loading(standard_library.dli_fname), fails_with("not a graft plug-in"));

  const std::string bytes = read_file(faulty);
  for (const size_t size : {10, 100, 5000}) {
    EXPECT_THAT(loading(folder.write("short.so", bytes.substr(0, size))),
                fails_with("is cut short"));
  }
  const auto with = [&](std::string_view from, std::string_view to) {
    std::string changed = bytes;
    return folder.write(cat(to, ".so"), changed.replace(bytes.find(from), from.size(), to));
  };
  EXPECT_THAT(loading(with(": interface ", ": INTERFACE ")),
              fails_with("was built for 'INTERFACE "));
  EXPECT_THAT(loading(with("5graft9partition", "5graft9partitiom")),
              fails_with("built for another graft"));
}

}  // namespace
}  // namespace graft
