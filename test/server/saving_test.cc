// It replaces the C library's calls that change files, to disturb each of them in turn.
#include <gtest/gtest.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "graft/graph/choice_file.h"
#include "graft/model/drawing.h"
#include "graft/model/formats.h"
#include "graft/model/model.h"
#include "graft/serialization/npy.h"
#include "graft/serialization/picture.h"
#include "graft/test/scratch_folder.h"
#include "graft/test/server/served_network.h"
#include "graft/test/train/small_classifier.h"

namespace {

enum class Mishap : uint8_t { FullDisk, Kill };

Mishap mishap = Mishap::FullDisk;
// The call that takes this to 0 meets the mishap, and a full disk stays full.
int64_t calls_left = INT64_MAX;

template <class... Arguments>
long call_system(long number, Arguments... arguments) {
  if (--calls_left > 0) return syscall(number, arguments...);
  if (mishap == Mishap::Kill) raise(SIGKILL);
  errno = ENOSPC;
  return -1;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {
ssize_t write(int file, const void* data, size_t size) {
  return call_system(SYS_write, file, data, size);
}
// No test needs to wait for the disk.
int fdatasync(int file) { return static_cast<int>(call_system(SYS_fadvise64, file, 0, 0, 0)); }
int rename(const char* from, const char* to) noexcept {
  return static_cast<int>(call_system(SYS_rename, from, to));
}
int linkat(int from_folder, const char* from, int to_folder, const char* to, int flags) noexcept {
  return static_cast<int>(call_system(SYS_linkat, from_folder, from, to_folder, to, flags));
}
int link(const char* from, const char* to) noexcept {
  return static_cast<int>(call_system(SYS_link, from, to));
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

namespace graft::server {
namespace {

namespace fs = std::filesystem;

struct Format {
  std::string file;
  // Writes version 0 or 1.
  std::function<void(const fs::path&, int version)> save;
  std::function<std::string(const fs::path&)> read = read_file;
  int nr_files = 1;
};

std::string result_of(Model model) {
  const HostTensorND y = model.run({{"x", request(1)}})[0];
  return {static_cast<const char*>(y.raw_ptr()), y.bytes()};
}

std::string result_of_file(const fs::path& path) { return result_of(Model::open(path)); }

void save_model(const fs::path& path, int version) { write_network(served_network(version), path); }

void save_checkpoint(const fs::path& path, int version) {
  train::Trainer(train::small_classifier()).save_checkpoint(path, {{"version", cat(version)}});
}

std::vector<Format> all_formats() {
  return {{"a.graft", save_model},
          {"a.onnx", save_model},
          {"pair.onnx",
           [](const auto& path, int v) {
             write_network(served_network(v), path, {.external_data = true});
           },
           result_of_file, 2},
          {"a.npy", [](const auto& path, int v) { serialization::save_npy(noise({99}, v), path); }},
          {"a.png",
           [](const auto& path, int v) {
             serialization::save_png(HostTensorND::full({4, 4, 3}, v, DType::Uint8), path);
           }},
          {"a.dot", [](const auto& path, int v) { draw(endless_network(v == 1), path); }},
          {"checkpoint", save_checkpoint},
          {"choices",
           [](const auto& path, int v) { add_choices(path, "cpu", {{"problem", cat(v)}}); }}};
}

enum Outcome : uint8_t { Undisturbed, Refused, Survived, Killed };

// Saves version 1 in a child, whose `count`th call meets the mishap.
Outcome save_with(Mishap kind, int count, const Format& format, const fs::path& path) {
  const pid_t child = fork();
  if (child == 0) {
    mishap = kind;
    calls_left = count;
    try {
      format.save(path, 1);
    } catch (const FileError& error) {
      _exit(std::string_view(error.what()).ends_with("the disk is full") ? Refused : 99);
    }
    _exit(calls_left > 0 ? Undisturbed : Survived);
  }
  int status = 0;
  waitpid(child, &status, 0);
  if (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL) return Killed;
  EXPECT_TRUE(WIFEXITED(status) && WEXITSTATUS(status) < Killed) << status;
  return static_cast<Outcome>(WEXITSTATUS(status));
}

void disturb_each_call(Mishap kind, const Format& format) {
  const auto content_of = [&](int version) {
    const ScratchFolder folder;
    format.save(folder / format.file, version);
    return format.read(folder / format.file);
  };
  const std::array contents = {content_of(0), content_of(1)};
  ASSERT_NE(contents[0], contents[1]);
  int count = 0;
  for (Outcome outcome = Killed; outcome != Undisturbed;) {
    const ScratchFolder folder;
    format.save(folder / format.file, 0);
    outcome = save_with(kind, ++count, format, folder / format.file);
    SCOPED_TRACE(cat(format.file, " at call ", count));
    const std::string found = format.read(folder / format.file);
    if (outcome == Killed) {
      EXPECT_TRUE(found == contents[0] || found == contents[1]);
    } else {
      EXPECT_TRUE(found == contents[outcome == Refused ? 0 : 1]);
      EXPECT_EQ(folder.entry_count(), format.nr_files);
    }
  }
  EXPECT_GT(count, 3) << format.file;
}

TEST(Saving, OnAFullDiskLeavesTheOldFileAndNothingElse) {
  for (const Format& format : all_formats()) disturb_each_call(Mishap::FullDisk, format);
}

TEST(Saving, ThatIsKilledLeavesTheOldFileOrTheNew) {
  for (const Format& format : all_formats()) disturb_each_call(Mishap::Kill, format);
}

TEST(Saving, FollowsLinksToAFileThatIsNotThereYet) {
  const ScratchFolder folder;
  fs::create_directory(folder / "store");
  fs::create_symlink("store/latest", folder / "a.graft");
  fs::create_symlink("1.graft", folder / "store/latest");
  save_model(folder / "a.graft", 0);
  EXPECT_TRUE(fs::is_symlink(folder / "a.graft"));
  EXPECT_TRUE(fs::is_regular_file(folder / "store/1.graft"));

  fs::create_symlink("loop.graft", folder / "loop.graft");
  EXPECT_THAT([&] { save_model(folder / "loop.graft", 0); }, fails_with("symbolic links"));
}

// A server must still be able to read the model that an administrator has replaced.
TEST(Saving, KeepsTheOwnerAndThePermissions) {
  for (const Format& format : all_formats()) {
    const ScratchFolder folder;
    format.save(folder / format.file, 0);
    for (const fs::path& path : fs::directory_iterator(folder.path())) {
      ASSERT_EQ(chmod(path.c_str(), 0640), 0);
      if (chown(path.c_str(), 1234, 5678) != 0) GTEST_SKIP() << "it cannot give a file away";
    }
    format.save(folder / format.file, 1);
    for (const fs::path& path : fs::directory_iterator(folder.path())) {
      struct stat found{};
      ASSERT_EQ(stat(path.c_str(), &found), 0);
      EXPECT_THAT((std::array{found.st_uid, found.st_gid, found.st_mode & ACCESSPERMS}),
                  testing::ElementsAre(1234, 5678, 0640))
          << path;
    }
  }
}

TEST(Saving, OverTheFileOfAnOpenModelSpoilsNeither) {
  const std::vector<Format> formats = all_formats();
  for (const Format& format : std::span(formats).first(3)) {
    const ScratchFolder folder;
    const fs::path path = folder / format.file;
    format.save(path, 0);
    const std::string expected = result_of_file(path);
    // Neither has read its large weights yet.
    const Model first = Model::open(path);
    const Model second = Model::open(path);
    write_network(first.network(), path, {.external_data = format.nr_files == 2});
    EXPECT_EQ(result_of_file(path), expected) << format.file;
    format.save(path, 1);
    EXPECT_NE(result_of_file(path), expected) << format.file;
    EXPECT_EQ(result_of(second.clone()), expected) << format.file;
    EXPECT_EQ(fs::exists(folder / "pair.onnx.data"), format.nr_files == 2);
  }
}

}  // namespace
}  // namespace graft::server
