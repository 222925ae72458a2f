// The one way in which graft writes a file.
#pragma once

#include "graft/graph/file_descriptor.h"

namespace graft {

/// Gives `to` the permissions, the owner and the group of `from`, as far as this process may.
void copy_access(const std::filesystem::path& from, const FileDescriptor& to);

/// A file that takes the place of `path` when it is complete. Until then an earlier file is
/// untouched, whatever becomes of the process or the disk. A symbolic link is followed, and a
/// device or a pipe is written directly. Failures throw `FileError`.
class ReplacingFile {
 public:
  explicit ReplacingFile(std::filesystem::path path);
  ~ReplacingFile();
  ReplacingFile(const ReplacingFile&) = delete;
  ReplacingFile& operator=(const ReplacingFile&) = delete;

  void write(std::string_view bytes);
  /// A second call does nothing.
  void commit();

 private:
  void create();
  /// Finds a free temporary name, for which `make` returns true.
  template <class Make>
  void name_temporary(const Make& make);
  void check(bool succeeded);

  std::filesystem::path path_;
  // Empty for a device or a pipe.
  std::filesystem::path target_;
  // Empty while the file has no name, which a killed process therefore cannot leave behind.
  std::filesystem::path temporary_;
  FileDescriptor file_;
  bool is_broken_ = false;
};

}  // namespace graft
