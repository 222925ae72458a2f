// Where models and tensors are read from and written to: a file, or the caller's memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "graft/dnn/error.h"
#include "graft/graph/tensor.h"

namespace graft::serialization {

/// The read-only bytes of a file.
class InputFile {
 public:
  /// Maps the file; a pipe is read to its end instead. Either way the bytes are 64-byte aligned.
  /// Throws `FileError` if it is missing, unreadable, a folder or empty.
  static std::unique_ptr<InputFile> make_fs(const std::filesystem::path& path);

  /// Borrows `size` bytes at any alignment. Throws `FileError` if there are none.
  static std::unique_ptr<InputFile> make_mem_proxy(const void* data, size_t size);
  /// Shares the bytes instead, so that what is loaded from them can keep them alive.
  static std::unique_ptr<InputFile> make_mem_proxy(std::shared_ptr<const void> data, size_t size);

  std::span<const std::byte> bytes() const { return bytes_; }
  /// The same bytes as characters.
  std::string_view text() const {
    return {reinterpret_cast<const char*>(bytes_.data()), bytes_.size()};
  }

  /// For messages, as it stands: the path in quotes, or "the data in memory".
  const std::string& name() const { return name_; }

  /// The path and its folder, absolute, with links not resolved. Empty for memory.
  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path folder() const { return path_.parent_path(); }

  /// Internal. Keeps the bytes valid after this object is gone. Null for borrowed memory, from
  /// which a reader must copy whatever it keeps.
  const std::shared_ptr<const void>& owner() const { return owner_; }

  /// Internal. The read-only tensor whose elements are `part` of the bytes, at any alignment. It
  /// outlives this object. A large one in a mapped file is deferred, and takes memory only while it
  /// is in use.
  HostTensorND tensor(std::span<const std::byte> part, const TensorLayout& layout) const;

  /// Internal. Gives back the memory of `part` of a mapped file, which a reader has copied. It
  /// stays readable.
  void release(std::span<const std::byte> part) const;

  /// Internal. Throws a `FileError` of this file's name followed by the pieces: `reject("is cut
  /// short")`.
  template <class... Pieces>
  [[noreturn]] void reject(const Pieces&... pieces) const {
    fail<FileError>(name_, ' ', pieces...);
  }

 private:
  InputFile() = default;

  std::span<const std::byte> bytes_;
  std::string name_;
  std::filesystem::path path_;
  std::shared_ptr<const void> owner_;
  bool is_mapped_ = false;
};

/// A destination that is written from front to back. Failures throw `FileError`.
class OutputFile {
 public:
  /// Writes to a temporary name, which `commit` renames to `path`. Until then an earlier file at
  /// `path` is untouched, and an object that is destroyed leaves nothing behind. A symbolic link is
  /// followed, and a device or a pipe is written directly.
  static std::unique_ptr<OutputFile> make_fs(const std::filesystem::path& path);

  /// Appends to `*buffer` on each `write`.
  static std::unique_ptr<OutputFile> make_vector_proxy(std::vector<uint8_t>* buffer);

  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  virtual ~OutputFile() = default;

  /// Not buffered: gather small pieces first.
  void write(const void* data, size_t size);
  void write(std::string_view text) { write(text.data(), text.size()); }

  /// The number of bytes written so far.
  uint64_t tell() const { return position_; }

  /// Makes what was written the file's content. A second call does nothing.
  virtual void commit() = 0;

 protected:
  OutputFile() = default;

 private:
  virtual void append(std::span<const uint8_t> bytes) = 0;

  uint64_t position_ = 0;
};

}  // namespace graft::serialization
