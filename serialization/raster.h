// Pictures as their codecs see them.
#pragma once

#include <string_view>

#include "graft/graph/tensor.h"
#include "graft/serialization/file.h"

namespace graft::serialization {

struct Raster {
  /// [H, W, C] of uint8 or uint16. C is grey or red, green and blue, and then perhaps opacity.
  HostTensorND samples;
  /// EXIF's code, 1 to 8, for how the stored picture is mirrored and turned.
  int orientation = 1;
};

/// Allocates samples. Refuses a size that no camera produces, since a few bytes can claim any.
HostTensorND allocate_samples(int64_t height, int64_t width, int channels, DType dtype);

/// The orientation in a TIFF-structured EXIF block, or 1 if it has none or is damaged.
int exif_orientation(std::string_view exif);

/// These throw `Error` with the cause, without the file's name.
Raster decode_jpeg(std::string_view bytes);
Raster decode_png(std::string_view bytes);

/// Takes uint8 samples.
void encode_png(const HostTensorND& samples, OutputFile& file);

}  // namespace graft::serialization
