#include "graft/serialization/foreign_file.h"

#include <algorithm>

namespace graft::serialization {
namespace {

using namespace std::string_view_literals;

struct Mark {
  size_t offset;
  std::string_view bytes;
  std::string_view description;
};

constexpr std::string_view git_lfs_mark = "version https://git-lfs";

constexpr Mark marks[] = {
    {0, git_lfs_mark, "a Git LFS pointer (`git lfs pull` fetches the file that it stands for)"},
    {0, "PK\x03\x04", "a ZIP archive, such as a PyTorch checkpoint or NumPy's .npz"},
    {0, "\x80\x02\x8a\x0a", "a pickled PyTorch checkpoint"},
    {0, "\x1f\x8b", "a gzip archive"},
    {257, "ustar", "a tar archive"},
    {0, "\x89HDF", "an HDF5 file, such as a Keras model"},
    {4, "TFL3", "a TensorFlow Lite model"},
    {4, "ORTM", "a model in ONNX Runtime's own format"},
    {0, "GGUF", "a GGUF model"},
    {5, "\0\0\0{\""sv, "a safetensors file, which holds weights and no graph"},
    {0, "\x93NUMPY", "a NumPy array"},
    {0, "\x89PNG", "a PNG picture"},
    {0, "\xff\xd8\xff", "a JPEG picture"},
    {0, "GIF8", "a GIF picture"},
    {8, "WEBPVP8", "a WebP picture"},
    {0, "II*\0"sv, "a TIFF picture"},
    {0, "MM\0*"sv, "a TIFF picture"},
    {4, "ftypheic", "a HEIC picture"},
    {4, "ftypavif", "an AVIF picture"},
    {0, "<!DOCTYPE html", "a web page"},
    {0, "<!doctype html", "a web page"},
    {0, "<html", "a web page"},
};

bool is_text(unsigned char c) {
  return (c >= ' ' && c < 0x7f) || c == '\n' || c == '\r' || c == '\t';
}

}  // namespace

std::optional<std::string_view> describe_foreign_file(std::string_view content) {
  for (const auto& [offset, bytes, description] : marks) {
    if (content.substr(std::min(offset, content.size())).starts_with(bytes)) return description;
  }
  if (!content.empty() && std::ranges::all_of(content.substr(0, 512), is_text)) return "text";
  return std::nullopt;
}

bool is_git_lfs_pointer(std::string_view content) { return content.starts_with(git_lfs_mark); }

}  // namespace graft::serialization
