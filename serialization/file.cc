#include "graft/serialization/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <system_error>
#include <utility>

#include "graft/graph/memory.h"
#include "graft/graph/replacing_file.h"

namespace graft::serialization {
namespace {

namespace fs = std::filesystem;

// A pipe may never end. No protobuf message is larger than this.
constexpr size_t largest_stream = size_t{2} << 30;

std::shared_ptr<const void> map(const FileDescriptor& file, size_t size, const fs::path& path) {
  void* address = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.get(), 0);
  if (address == MAP_FAILED) cannot("read", path, cause_of(errno));
  return {address, [size](void* mapping) { munmap(mapping, size); }};
}

std::shared_ptr<const void> drain(const FileDescriptor& pipe, size_t& size, const fs::path& path) {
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
  explicit DiskOutput(const fs::path& path) : file_(path) {}

  void commit() override { file_.commit(); }

 private:
  void append(std::span<const uint8_t> bytes) override {
    file_.write({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
  }

  ReplacingFile file_;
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
  const FileDescriptor descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC));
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
  const size_t page = getpagesize();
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
