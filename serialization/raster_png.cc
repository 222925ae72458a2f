// libpng's error callback must not return. Ours throws, and libpng keeps no state on the stack that
// unwinding would lose.

#include <png.h>

#include <cstring>

#include "graft/serialization/raster.h"

namespace graft::serialization {
namespace {

struct PngDecoder {
  PngDecoder() = default;
  PngDecoder(const PngDecoder&) = delete;
  PngDecoder& operator=(const PngDecoder&) = delete;
  ~PngDecoder() { png_destroy_read_struct(&png, &info, nullptr); }

  png_structp png = png_create_read_struct(
      PNG_LIBPNG_VER_STRING, nullptr,
      [](png_structp, const char* message) { fail("it is a damaged PNG: ", printable(message)); },
      [](png_structp, const char*) {});
  png_infop info = png_create_info_struct(png);
};

void read_bytes(png_structp png, png_bytep target, size_t count) {
  auto& rest = *static_cast<std::string_view*>(png_get_io_ptr(png));
  GRAFT_CHECK(count <= rest.size(), "it is a PNG that is cut short");
  std::memcpy(target, rest.data(), count);
  rest.remove_prefix(count);
}

}  // namespace

Raster decode_png(std::string_view bytes) {
  const PngDecoder decoder;
  png_structp png = decoder.png;
  png_infop info = decoder.info;
  GRAFT_CHECK(info != nullptr, "out of memory");
  png_set_read_fn(png, &bytes, read_bytes);
  png_read_info(png, info);
  png_set_expand(png);
  png_set_swap(png);
  png_set_interlace_handling(png);
  png_read_update_info(png, info);

  const DType dtype = png_get_bit_depth(png, info) == 16 ? DType::Uint16 : DType::Uint8;
  Raster raster{allocate_samples(png_get_image_height(png, info), png_get_image_width(png, info),
                                 png_get_channels(png, info), dtype)};
  std::vector<png_bytep> rows(raster.samples.shape(0));
  for (size_t y = 0; y < rows.size(); ++y) {
    rows[y] = static_cast<png_bytep>(raster.samples.raw_ptr()) + y * png_get_rowbytes(png, info);
  }
  png_read_image(png, rows.data());
  png_read_end(png, info);

  png_uint_32 size = 0;
  png_bytep exif = nullptr;
  if (png_get_eXIf_1(png, info, &size, &exif) != 0) {
    raster.orientation = exif_orientation({reinterpret_cast<const char*>(exif), size});
  }
  return raster;
}

void encode_png(const HostTensorND& samples, OutputFile& file) {
  const int64_t channels = samples.shape(2);
  png_image image{.version = PNG_IMAGE_VERSION};
  image.height = samples.shape(0);
  image.width = samples.shape(1);
  image.format =
      (channels >= 3 ? PNG_FORMAT_FLAG_COLOR : 0) | (channels % 2 == 0 ? PNG_FORMAT_FLAG_ALPHA : 0);
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
  HostTensorND encoded(TensorShape{size}, DType::Uint8);
  const int written =
      png_image_write_to_memory(&image, encoded.raw_ptr(), &size, 0, samples.raw_ptr(), 0, nullptr);
  GRAFT_CHECK(written != 0, "cannot encode a PNG: ", +image.message);
  file.write(encoded.raw_ptr(), size);
}

}  // namespace graft::serialization
