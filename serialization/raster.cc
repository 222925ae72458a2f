#include "graft/serialization/raster.h"

namespace graft::serialization {

HostTensorND allocate_samples(int64_t height, int64_t width, int channels, DType dtype) {
  constexpr int64_t most_pixels = 256'000'000;
  GRAFT_CHECK(height * width <= most_pixels, "expected at most ", most_pixels, " pixels, got ",
              width, " by ", height);
  return HostTensorND({height, width, channels}, dtype);
}

int exif_orientation(std::string_view exif) {
  constexpr size_t orientation_tag = 0x112;
  constexpr size_t entry_size = 12;
  const bool big_endian = exif.starts_with("MM");
  const auto number = [&](size_t offset, size_t width) {
    size_t value = 0;
    for (size_t i = 0; i < width && offset + width <= exif.size(); ++i) {
      value = value << 8 | static_cast<uint8_t>(exif[offset + (big_endian ? i : width - 1 - i)]);
    }
    return value;
  };
  const size_t directory = number(4, 4);
  for (size_t i = 0; i < number(directory, 2); ++i) {
    const size_t entry = directory + 2 + i * entry_size;
    const size_t value = number(entry + 8, 2);
    if (number(entry, 2) == orientation_tag && value >= 1 && value <= 8) {
      return static_cast<int>(value);
    }
  }
  return 1;
}

}  // namespace graft::serialization
