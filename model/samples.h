// Many tensors for one input of a model, to train or to calibrate on.
#pragma once

#include <filesystem>
#include <span>

#include "graft/graph/warning.h"
#include "graft/model/interface.h"
#include "graft/serialization/picture.h"

namespace graft {

/// Samples that are read, and fitted to an input, only when they are taken. Copies share them.
class Samples {
 public:
  /// The rows of `array` along its first axis, as they are.
  explicit Samples(const HostTensorND& array);
  /// The same in the type and shape that `input` takes, which may add or drop axes of size 1. For a
  /// floating-point input, uint8 elements count as pixels, whose 255 becomes `picture.white`, and
  /// all elements get its `mean` and `std`. Throws if they cannot be fitted.
  Samples(const HostTensorND& array, const TensorInfo& input,
          const serialization::PictureOptions& picture = {});

  /// Maps a .npy array, reads an ONNX tensor or one picture, or lists the PNG and JPEG files in a
  /// folder and below it, by name. Pictures are fitted as by `load_input`, and the first settles
  /// the sizes that `input` leaves open. `warn` hears of a change of element type, and of pictures
  /// of other formats, which are left out.
  static Samples open(const std::filesystem::path& path, const TensorInfo& input,
                      const serialization::PictureOptions& picture = {},
                      const std::function<void(const std::string&)>& warn = print_warning);

  int64_t size() const { return size_; }
  /// Of each sample, below the folder. Empty for an array.
  std::span<const std::filesystem::path> files() const;

  /// A new batch of these samples. Pictures are decoded on `threads` threads.
  HostTensorND take(std::span<const int64_t> indices, int threads = 1) const;
  HostTensorND take(int64_t first, int64_t count) const;

 private:
  Samples() = default;
  static Samples of_files(const std::filesystem::path& path,
                          std::vector<std::filesystem::path> names, const TensorInfo& input,
                          const serialization::PictureOptions& picture);

  int64_t size_ = 0;
  std::function<HostTensorND(std::span<const int64_t> indices, int threads)> read_;
  std::shared_ptr<const std::vector<std::filesystem::path>> files_;
};

}  // namespace graft
