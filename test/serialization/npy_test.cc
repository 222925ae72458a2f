#include "graft/serialization/npy.h"

#include "graft/graph/tensor_generator.h"
#include "graft/test/scratch_folder.h"

namespace graft::serialization {
namespace {

using namespace std::string_literals;

std::string npy(const std::string& header, const std::string& elements, char version = 1) {
  return cat("\x93NUMPY", version, '\0', static_cast<char>(header.size()),
             std::string(version == 1 ? 1 : 3, '\0'), header, elements);
}

std::string header(const std::string& type, const std::string& shape, bool fortran = false) {
  return cat("{'descr': ", type, ", 'fortran_order': ", fortran ? "True" : "False",
             ", 'shape': ", shape, ", }");
}

HostTensorND load(const std::string& bytes) {
  return load_npy(*InputFile::make_mem_proxy(bytes.data(), bytes.size()));
}

std::string saved(const HostTensorND& tensor) {
  std::vector<uint8_t> bytes;
  save_npy(tensor, *OutputFile::make_vector_proxy(&bytes));
  return {bytes.begin(), bytes.end()};
}

TEST(Npy, WritesTheBytesThatNumPyDoes) {
  EXPECT_EQ(saved(HostTensorND::of<int16_t>({2}, {1, -2})),
            npy(header("'<i2'", "(2,)") + std::string(60, ' ') + '\n', "\1\0\xfe\xff"s));
}

TEST(Npy, EveryTypeAndRankSurvivesAFile) {
  const ScratchFolder folder;
  Random random(1);
  for (size_t type = 0; type < enum_names(DType{}).size(); ++type) {
    for (const TensorShape& shape : {TensorShape{}, {3}, {2, 0}, {2, 3, 4}}) {
      HostTensorND tensor(shape, static_cast<DType>(type));
      random.fill_uniform(tensor, 0, 100);
      EXPECT_TRUE(load(saved(tensor)).identical_to(tensor)) << tensor.to_string();
    }
  }
  save_npy(HostTensorND::full({2}, 7), folder / "a.npy");
  EXPECT_THAT(load_npy(folder / "a.npy").to_vector<float>(), testing::ElementsAre(7, 7));
}

TEST(Npy, ReadsEveryVersionAndSpelling) {
  for (const char version : {'\1', '\2', '\3'}) {
    EXPECT_EQ(load(npy(header("'|u1'", "(1L, 2L)"), "\5\6", version)).to_string(),
              "uint8[1, 2] {5, 6}");
  }
  EXPECT_EQ(load(npy(R"({"shape":(),"fortran_order":False,"descr":"i1"})", "\xff")).to_string(),
            "int8[] {-1}");
}

TEST(Npy, ReadsBigEndianAndFortranOrder) {
  EXPECT_EQ(load(npy(header("'>f4'", "(1,)"), "\x3f\xc0\0\0"s)).to_string(), "float32[1] {1.5}");
  EXPECT_EQ(load(npy(header("'>u2'", "(2, 3)", true), "\0\1\0\4\0\2\0\5\0\3\0\6"s)).to_string(),
            "uint16[2, 3] {1, 2, 3, 4, 5, 6}");
}

TEST(Npy, AnyNonZeroByteIsTrue) {
  EXPECT_TRUE(load(npy(header("'|b1'", "(2,)"), "\0\7"s))
                  .identical_to(HostTensorND::of<bool>({2}, {false, true})));
}

TEST(Npy, SaysWhatIsWrongWithAFile) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"1,2,3", "is not a .npy file"},
      {npy(header("'<f4'", "(3,)"), "1234"), "expected 12 bytes of float32[3], got 4"},
      {npy(header("'<f4'", "(100000, 100000)"), ""), "cut short"},
      {npy(header("'<f4'", "(4294967296, 4294967296)"), ""), "too many elements"},
      {npy(header("'<f4'", "(-1,)"), ""), "expected a size"},
      {npy(header("'<c8'", "()"), ""), "got the type '<c8'"},
      {npy(header("'|O'", "()"), ""), "Python objects"},
      {npy(header("[('a', '<f4')]", "()"), ""), "named fields"},
      {npy("{'descr': '<f4'}", ""), "no 'shape'"},
      {npy("{}", "", 4), "version 1, 2 or 3, got 4"},
  };
  for (const auto& bad : cases) EXPECT_THAT([&] { load(bad.first); }, fails_with(bad.second));
}

TEST(Npy, EveryCutFileIsRefused) {
  const std::string whole = saved(HostTensorND::zeros({2, 2}));
  for (size_t size = 0; size < whole.size(); ++size) {
    EXPECT_THROW(load(whole.substr(0, size)), FileError) << size;
  }
}

}  // namespace
}  // namespace graft::serialization
