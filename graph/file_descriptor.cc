#include "graft/graph/file_descriptor.h"

#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <utility>

#include "graft/dnn/error.h"

namespace graft {

bool FileDescriptor::reset(int number) {
  const int old = std::exchange(number_, number);
  return old < 0 || close(old) == 0;
}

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

void cannot(std::string_view verb, const std::filesystem::path& path, std::string_view cause) {
  fail<FileError>("cannot ", verb, ' ', quote(path.native()), ": ", cause);
}

}  // namespace graft
