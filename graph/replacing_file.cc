#include "graft/graph/replacing_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>

#include "graft/dnn/error.h"

namespace graft {
namespace {

std::atomic<unsigned> nr_temporary_files = 0;

std::string link_to(const FileDescriptor& file) { return cat("/proc/self/fd/", file.get()); }

// Where `path` leads, even if no file is there yet.
std::filesystem::path end_of_links(std::filesystem::path path) {
  constexpr int most_links = 40;
  for (int i = 0; i < most_links; ++i) {
    std::error_code is_no_link;
    const std::filesystem::path next = read_symlink(path, is_no_link);
    if (is_no_link) break;
    path = path.parent_path() / next;
  }
  return path;
}

}  // namespace

void copy_access(const std::filesystem::path& from, const FileDescriptor& to) {
  struct stat old{};
  if (stat(from.c_str(), &old) != 0) return;
  fchmod(to.get(), old.st_mode & ACCESSPERMS);
  // Only a privileged process can give a file away, but any may choose one of its groups.
  for (const uid_t owner : {old.st_uid, static_cast<uid_t>(-1)}) {
    if (fchown(to.get(), owner, old.st_gid) == 0) return;
  }
}

ReplacingFile::ReplacingFile(std::filesystem::path path) : path_(std::move(path)) {
  if (path_.empty()) cannot("write", path_, "the name is empty");
  struct stat old{};
  const bool exists = stat(path_.c_str(), &old) == 0;
  check(exists || errno == ENOENT);
  if (exists && !S_ISREG(old.st_mode)) {
    file_.reset(open(path_.c_str(), O_WRONLY | O_CLOEXEC));
    check(file_.is_open());
    return;
  }
  // Renaming would replace a file that its owner has protected.
  check(!exists || access(path_.c_str(), W_OK) == 0);
  std::error_code error;
  target_ = exists ? canonical(path_, error) : absolute(end_of_links(path_), error);
  if (error) cannot("write", path_, cause_of(error.value()));
  create();
  if (exists) copy_access(target_, file_);
}

ReplacingFile::~ReplacingFile() {
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

template <class Make>
void ReplacingFile::name_temporary(const Make& make) {
  for (;;) {
    std::filesystem::path name =
        target_.parent_path() / cat(".graft-", getpid(), '-', nr_temporary_files++, ".tmp");
    if (make(name.c_str())) {
      temporary_ = std::move(name);
      return;
    }
    if (errno == ENOENT) cannot("write", path_, "its folder does not exist");
    check(errno == EEXIST);
  }
}

void ReplacingFile::create() {
  file_.reset(open(target_.parent_path().c_str(), O_WRONLY | O_TMPFILE | O_CLOEXEC, DEFFILEMODE));
  if (file_.is_open() && access(link_to(file_).c_str(), F_OK) == 0) return;
  // Not every file system has files without names.
  file_.reset();
  name_temporary([&](const char* name) {
    file_.reset(open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, DEFFILEMODE));
    return file_.is_open();
  });
}

void ReplacingFile::write(std::string_view bytes) {
  if (!file_.is_open()) cannot("write", path_, "it is committed already");
  while (!bytes.empty()) {
    const ssize_t count = ::write(file_.get(), bytes.data(), bytes.size());
    check(count >= 0 || errno == EINTR);
    if (count > 0) bytes.remove_prefix(count);
  }
}

void ReplacingFile::commit() {
  if (is_broken_) cannot("write", path_, "an earlier write failed");
  if (!file_.is_open()) return;
  if (target_.empty()) return check(file_.reset());
  // Unless the content is on the disk first, a crash could leave the new name on an empty file.
  check(fdatasync(file_.get()) == 0 || errno == EINVAL);
  if (temporary_.empty()) {
    name_temporary([source = link_to(file_)](const char* name) {
      return linkat(AT_FDCWD, source.c_str(), AT_FDCWD, name, AT_SYMLINK_FOLLOW) == 0;
    });
  }
  check(file_.reset());
  check(::rename(temporary_.c_str(), target_.c_str()) == 0);
  temporary_.clear();
}

void ReplacingFile::check(bool succeeded) {
  if (succeeded) return;
  is_broken_ = true;
  cannot("write", path_, cause_of(errno));
}

}  // namespace graft
