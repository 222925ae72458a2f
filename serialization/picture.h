// Pictures as tensors: PNG and JPEG in, PNG out.
#pragma once

#include <filesystem>
#include <vector>

#include "graft/dnn/image_format.h"
#include "graft/graph/tensor.h"
#include "graft/serialization/file.h"

namespace graft::serialization {

/// How pixels become numbers. Each is scaled to [0, white], and then to (x - mean) / std.
struct PictureOptions {
  /// 1 for grey (BT.601 luma), 3 for colour, 4 for colour and opacity, or 0 for 1 or 3 as the file
  /// has it. Unless this is 4, a transparent picture is laid over white.
  int channels = 0;
  /// Puts blue first.
  bool bgr = false;
  float white = 1;
  /// One value, or one for each channel in the tensor's order.
  std::vector<float> mean = {0};
  std::vector<float> std = {1};
  dnn::Format format = dnn::Format::NCHW;
};

/// A float32 batch of one picture, turned upright as its EXIF data says. Samples are taken as
/// stored, with no colour management. Throws `FileError` for a damaged file or one of another kind.
HostTensorND load_picture(const InputFile& file, const PictureOptions& options = {});
HostTensorND load_picture(const std::filesystem::path& path, const PictureOptions& options = {});

/// Writes [1, C, H, W], [C, H, W] or [H, W] with 8 bits a sample, where C is 1, 3 or 4. Floats are
/// clamped to [0, 1], and integers to [0, 255]. It commits the file.
void save_png(const HostTensorND& picture, OutputFile& file);
void save_png(const HostTensorND& picture, const std::filesystem::path& path);

}  // namespace graft::serialization
