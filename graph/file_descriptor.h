// What reading and writing files have in common.
#pragma once

#include <filesystem>
#include <string_view>

namespace graft {

/// An open file, which is closed with the object.
class FileDescriptor {
 public:
  explicit FileDescriptor(int number = -1) : number_(number) {}
  FileDescriptor(const FileDescriptor&) = delete;
  FileDescriptor& operator=(const FileDescriptor&) = delete;
  ~FileDescriptor() { reset(); }

  int get() const { return number_; }
  bool is_open() const { return number_ >= 0; }
  /// Returns false if closing the old descriptor reported an error.
  bool reset(int number = -1);

 private:
  int number_;
};

/// An `errno` in a user's words.
std::string cause_of(int error);

/// Throws the `FileError` "cannot `verb` 'path': `cause`".
[[noreturn]] void cannot(std::string_view verb, const std::filesystem::path& path,
                         std::string_view cause);

}  // namespace graft
