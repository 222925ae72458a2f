#include "graft/serialization/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstring>
#include <system_error>
#include <utility>

#include "graft/graph/memory.h"

namespace graft::serialization {
namespace {

namespace fs = std::filesystem;

// A pipe may never end. No protobuf message is larger than this.
constexpr size_t largest_stream = size_t{2} << 30;

std::string cause_of(int error) {
  switch (error) {
    case ENOENT:
      return "it does not exist";
    case EISDIR:
      return "it is a folder, not a file";
    case ENOTDIR:
      return "its path leads through a file, not a folder";
    case EACCES:
    case EPERM:
      return "permission is denied";
    case ENOSPC:
    case EDQUOT:
      return "the disk is full";
    default:
      return std::generic_category().message(error);
  }
}

[[noreturn]] void cannot(std::string_view verb, const fs::path& path, std::string_view cause) {
  fail<FileError>("cannot ", verb, ' ', quote(path.native()), ": ", cause);
}

class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() { reset(); }

  int get() const { return number_; }
  bool is_open() const { return number_ >= 0; }

  // Returns false if closing the old descriptor reported an error.
  bool reset(int number = -1) {
    const int old = std::exchange(number_, number);
    return old < 0 || close(old) == 0;
  }

 private:
  int number_;
};

std::shared_ptr<const void> map(const Descriptor& file, size_t size, const fs::path& path) {
  void* address = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.get(), 0);
  if (address == MAP_FAILED) cannot("read", path, cause_of(errno));
  return {address, [size](void* mapping) { munmap(mapping, size); }};
}

std::shared_ptr<const void> drain(const Descriptor& pipe, size_t& size, const fs::path& path) {
  size_t capacity = size_t{1} << 16;
  std::shared_ptr<std::byte> data = allocate(capacity);
  for (size = 0;;) {
    if (size == capacity) {
      if (size >= largest_stream) cannot("read", path, "a pipe must deliver less than 2 GiB");
      capacity *= 2;
      const std::shared_ptr<std::byte> full = std::exchange(data, allocate(capacity));
      std::memcpy(data.get(), full.get(), size);
    }
    const ssize_t count = read(pipe.get(), data.get() + size, capacity - size);
    if (count == 0) return data;
    if (count < 0 && errno != EINTR) cannot("read", path, cause_of(errno));
    if (count > 0) size += count;
  }
}

class DiskOutput final : public OutputFile {
 public:
  explicit DiskOutput(fs::path path) : path_(std::move(path)) {
    if (path_.empty()) cannot("write", path_, "the name is empty");
    struct stat old{};
    const bool exists = stat(path_.c_str(), &old) == 0;
    if (exists && !S_ISREG(old.st_mode)) {
      file_.reset(open(path_.c_str(), O_WRONLY | O_CLOEXEC));
      check(file_.is_open());
      return;
    }
    // Renaming would replace a file that its owner has protected.
    check(!exists || access(path_.c_str(), W_OK) == 0);
    std::error_code error;
    target_ = exists ? fs::canonical(path_, error) : path_;
    if (error) cannot("write", path_, cause_of(error.value()));
    create_temporary();
    if (exists) fchmod(file_.get(), old.st_mode & ACCESSPERMS);
  }

  ~DiskOutput() override {
    if (!temporary_.empty()) unlink(temporary_.c_str());
  }

  void commit() override {
    if (broken_) cannot("write", path_, "an earlier write failed");
    if (!file_.is_open()) return;
    // Unless the content is on the disk first, a crash could leave the new name on an empty file.
    check(temporary_.empty() || fdatasync(file_.get()) == 0 || errno == EINVAL);
    check(file_.reset());
    check(temporary_.empty() || rename(temporary_.c_str(), target_.c_str()) == 0);
    temporary_.clear();
  }

 private:
  void create_temporary() {
    static std::atomic<unsigned> serial;
    do {
      temporary_ = target_.parent_path() / cat(".graft-", getpid(), '-', serial++, ".tmp");
      file_.reset(open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, DEFFILEMODE));
    } while (!file_.is_open() && errno == EEXIST);
    if (!file_.is_open() && errno == ENOENT) cannot("write", path_, "its folder does not exist");
    check(file_.is_open());
  }

  void append(std::span<const uint8_t> bytes) override {
    if (!file_.is_open()) cannot("write", path_, "it is committed already");
    while (!bytes.empty()) {
      const ssize_t count = ::write(file_.get(), bytes.data(), bytes.size());
      check(count >= 0 || errno == EINTR);
      if (count > 0) bytes = bytes.subspan(count);
    }
  }

  void check(bool succeeded) {
    if (succeeded) return;
    broken_ = true;
    cannot("write", path_, cause_of(errno));
  }

  fs::path path_;
  fs::path target_;
  fs::path temporary_;
  Descriptor file_;
  bool broken_ = false;
};

class VectorOutput final : public OutputFile {
 public:
  explicit VectorOutput(std::vector<uint8_t>& buffer) : buffer_(buffer) {}

  void commit() override {}

 private:
  void append(std::span<const uint8_t> bytes) override {
    buffer_.insert(buffer_.end(), bytes.begin(), bytes.end());
  }

  std::vector<uint8_t>& buffer_;
};

}  // namespace

std::unique_ptr<InputFile> InputFile::make_fs(const fs::path& path) {
  const Descriptor descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status{};
  if (!descriptor.is_open() || fstat(descriptor.get(), &status) != 0) {
    cannot("read", path, cause_of(errno));
  }
  if (S_ISDIR(status.st_mode)) cannot("read", path, cause_of(EISDIR));

  std::shared_ptr<const void> data;
  size_t size = status.st_size;
  if (S_ISFIFO(status.st_mode)) {
    data = drain(descriptor, size, path);
  } else if (!S_ISREG(status.st_mode)) {
    cannot("read", path, "it is a device, not a file");
  } else if (size > 0) {
    data = map(descriptor, size, path);
  }
  if (size == 0) cannot("read", path, "it is empty");

  auto file = make_mem_proxy(std::move(data), size);
  file->name_ = quote(path.native());
  file->is_mapped_ = S_ISREG(status.st_mode);
  std::error_code ignored;
  file->path_ = fs::absolute(path, ignored);
  return file;
}

std::unique_ptr<InputFile> InputFile::make_mem_proxy(const void* data, size_t size) {
  std::unique_ptr<InputFile> file(new InputFile);
  file->name_ = "the data in memory";
  if (data == nullptr || size == 0) file->reject("is empty");
  file->bytes_ = {static_cast<const std::byte*>(data), size};
  return file;
}

std::unique_ptr<InputFile> InputFile::make_mem_proxy(std::shared_ptr<const void> data,
                                                     size_t size) {
  auto file = make_mem_proxy(data.get(), size);
  file->owner_ = std::move(data);
  return file;
}

void InputFile::release(std::span<const std::byte> part) const {
  static const size_t page = sysconf(_SC_PAGESIZE);
  void* start = const_cast<std::byte*>(part.data());
  size_t size = part.size();
  if (is_mapped_ && std::align(page, page, start, size) != nullptr) {
    madvise(start, size / page * page, MADV_DONTNEED);
  }
}

HostTensorND InputFile::tensor(std::span<const std::byte> part, const TensorLayout& layout) const {
  constexpr size_t smallest_deferred_bytes = 16384;
  if (part.size() != layout.bytes()) {
    fail<FileError>("expected ", layout.bytes(), " bytes for ", layout, ", got ", part.size());
  }
  const auto read = [part, layout](const InputFile& file,
                                   const std::shared_ptr<const void>& owner) {
    if (owner != nullptr && reinterpret_cast<uintptr_t>(part.data()) % size_of(layout.dtype) == 0) {
      return HostTensorND::borrow(const_cast<std::byte*>(part.data()), part.size(), layout,
                                  layout.dtype, owner);
    }
    HostTensorND copy(layout, layout.dtype);
    std::ranges::copy(part, static_cast<std::byte*>(copy.raw_ptr()));
    file.release(part);
    return copy;
  };
  if (!is_mapped_ || part.size() < smallest_deferred_bytes) return read(*this, owner_);
  return HostTensorND::deferred(
      layout, {}, [=, file = std::make_shared<InputFile>(*this)](const auto& /*sources*/) {
        return read(*file,
                    {part.data(), [file, part](const void* /*data*/) { file->release(part); }});
      });
}

std::unique_ptr<OutputFile> OutputFile::make_fs(const fs::path& path) {
  return std::make_unique<DiskOutput>(path);
}

std::unique_ptr<OutputFile> OutputFile::make_vector_proxy(std::vector<uint8_t>* buffer) {
  GRAFT_CHECK(buffer != nullptr, "expected a vector to write to, got a null pointer");
  return std::make_unique<VectorOutput>(*buffer);
}

void OutputFile::write(const void* data, size_t size) {
  append({static_cast<const uint8_t*>(data), size});
  position_ += size;
}

}  // namespace graft::serialization
