#include "graft/serialization/file.h"

#include <sys/resource.h>
#include <sys/stat.h>

#include <csignal>
#include <thread>

#include "graft/test/scratch_folder.h"

namespace graft::serialization {
namespace {

namespace fs = std::filesystem;

TEST(InputFile, OwnerKeepsTheBytesAlive) {
  const ScratchFolder folder;
  auto file = InputFile::make_fs(folder.write("a.bin", "content"));
  EXPECT_EQ(file->folder(), folder.path());
  const std::string_view text = file->text();
  const std::shared_ptr<const void> owner = file->owner();
  file.reset();
  fs::remove(folder / "a.bin");
  EXPECT_EQ(text, "content");
}

TEST(InputFile, ErrorsNameTheFileAndTheCause) {
  const ScratchFolder folder;
  const auto opening = [](const fs::path& path) { return [path] { InputFile::make_fs(path); }; };
  EXPECT_THAT(opening(folder / "no\nne"), fails_with("no\\x0ane': it does not exist"));
  EXPECT_THAT(opening(folder.path()), fails_with("it is a folder"));
  EXPECT_THAT(opening(folder.write("zero", "")), fails_with("zero': it is empty"));
  EXPECT_THAT(opening(folder / "zero/below"), fails_with("leads through a file"));
}

TEST(InputFile, ReadsAPipeToItsEnd) {
  const ScratchFolder folder;
  ASSERT_EQ(mkfifo((folder / "pipe").c_str(), 0600), 0);
  const std::string content = std::string(200000, 'x') + "end";
  const std::jthread writer([&] { folder.write("pipe", content); });
  EXPECT_TRUE(InputFile::make_fs(folder / "pipe")->text() == content);
}

TEST(InputFile, BorrowedMemoryHasNoOwnerOrFolder) {
  const std::string content = "abc";
  const auto file = InputFile::make_mem_proxy(content.data(), 3);
  EXPECT_EQ(file->text().data(), content.data());
  EXPECT_EQ(file->owner(), nullptr);
  EXPECT_TRUE(file->folder().empty());
  EXPECT_THAT([&] { InputFile::make_mem_proxy(content.data(), 0); }, fails_with("is empty"));
}

TEST(OutputFile, ReplacesAFileOnlyOnCommit) {
  const ScratchFolder folder;
  const fs::path path = folder.write("a", "old");
  OutputFile::make_fs(path)->write("abandoned");
  EXPECT_EQ(folder.entry_count(), 1);

  const auto reader = InputFile::make_fs(path);
  const auto file = OutputFile::make_fs(path);
  file->write("new");
  EXPECT_EQ(read_file(path), "old");
  file->commit();
  EXPECT_EQ(read_file(path), "new");
  EXPECT_EQ(reader->text(), "old");
  EXPECT_EQ(folder.entry_count(), 1);
}

TEST(OutputFile, KeepsALinkAndThePermissions) {
  const ScratchFolder folder;
  const fs::perms secret = fs::perms::owner_read | fs::perms::owner_write;
  fs::permissions(folder.write("a", "old"), secret);
  fs::create_symlink("a", folder / "link");
  const auto file = OutputFile::make_fs(folder / "link");
  file->write("new");
  file->commit();
  EXPECT_EQ(read_file(folder / "a"), "new");
  EXPECT_EQ(fs::status(folder / "a").permissions(), secret);
}

TEST(OutputFile, ErrorsNameTheFileAndTheCause) {
  const ScratchFolder folder;
  EXPECT_THAT([&] { OutputFile::make_fs(folder / "none/a"); },
              fails_with("none/a': its folder does not exist"));
  EXPECT_THAT([&] { OutputFile::make_fs(folder.path()); }, fails_with("it is a folder"));
}

TEST(OutputFile, AFailedWriteCannotBeCommitted) {
  const ScratchFolder folder;
  auto file = OutputFile::make_fs(folder / "a");
  rlimit limit{};
  getrlimit(RLIMIT_FSIZE, &limit);
  const rlimit small{.rlim_cur = 100000, .rlim_max = limit.rlim_max};
  std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &small);
  EXPECT_THAT([&] { file->write(std::string(200000, 'x')); }, fails_with("cannot write"));
  setrlimit(RLIMIT_FSIZE, &limit);
  EXPECT_THAT([&] { file->commit(); }, fails_with("an earlier write failed"));
  file.reset();
  EXPECT_EQ(folder.entry_count(), 0);
}

TEST(InputFile, GivesTensorsAtAnyAlignmentThatOutliveIt) {
  const ScratchFolder folder;
  std::vector<int32_t> values(20000);
  for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<int32_t>(i * i);
  for (const size_t offset : {0, 3}) {
    const auto output = OutputFile::make_fs(folder / "a");
    output->write(std::string(offset, 'x'));
    output->write(values.data(), values.size() * sizeof(int32_t));
    output->commit();
    auto file = InputFile::make_fs(folder / "a");
    const TensorLayout layout({values.size()}, DType::Int32);
    const HostTensorND tensor = file->tensor(file->bytes().subspan(offset), layout);
    EXPECT_THAT([&] { file->tensor(file->bytes().first(8), layout); }, fails_with("got 8"));
    file.reset();
    EXPECT_EQ(tensor.transient().to_vector<int32_t>(), values);
    EXPECT_EQ(tensor.to_vector<int32_t>(), values);
  }
}

TEST(OutputFile, AppendsToAVector) {
  std::vector<uint8_t> buffer = {1};
  const auto file = OutputFile::make_vector_proxy(&buffer);
  file->write("\2\3");
  EXPECT_EQ(file->tell(), 2);
  EXPECT_THAT(buffer, testing::ElementsAre(1, 2, 3));
}

}  // namespace
}  // namespace graft::serialization
