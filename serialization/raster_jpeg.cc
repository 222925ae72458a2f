// libjpeg's error callback must not return. Ours throws, and destroying the decoder frees all that
// libjpeg holds.

#include <cstdio>  // jpeglib.h uses FILE without including it.

#include <jpeglib.h>

#include <jerror.h>

#include "graft/serialization/raster.h"

namespace graft::serialization {
namespace {

[[noreturn]] void throw_error(j_common_ptr jpeg) {
  GRAFT_CHECK(jpeg->err->msg_code != JWRN_JPEG_EOF, "it is a JPEG that is cut short");
  std::array<char, JMSG_LENGTH_MAX> message{};
  jpeg->err->format_message(jpeg, message.data());
  fail("it is a damaged or unusual JPEG: ", printable(message.data()));
}

// libjpeg only warns of lost data, and invents the pixels. Other warnings are of harmless quirks.
void throw_if_data_is_lost(j_common_ptr jpeg, int /*level*/) {
  switch (jpeg->err->msg_code) {
    case JWRN_HIT_MARKER:
    case JWRN_HUFF_BAD_CODE:
    case JWRN_JPEG_EOF:
    case JWRN_MUST_RESYNC:
      throw_error(jpeg);
    default:
      return;
  }
}

// A scan of a few bytes costs a pass over the whole picture.
void limit_scans(j_common_ptr jpeg) {
  constexpr int most_scans = 500;
  GRAFT_CHECK(reinterpret_cast<j_decompress_ptr>(jpeg)->input_scan_number <= most_scans,
              "it is a JPEG of more than ", most_scans, " scans");
}

struct JpegDecoder {
  JpegDecoder() {
    jpeg.err = jpeg_std_error(&errors);
    errors.error_exit = throw_error;
    errors.emit_message = throw_if_data_is_lost;
    jpeg_create_decompress(&jpeg);
    jpeg.progress = &progress;
  }
  JpegDecoder(const JpegDecoder&) = delete;
  JpegDecoder& operator=(const JpegDecoder&) = delete;
  ~JpegDecoder() { jpeg_destroy_decompress(&jpeg); }

  jpeg_error_mgr errors{};
  jpeg_progress_mgr progress{.progress_monitor = limit_scans};
  jpeg_decompress_struct jpeg{};
};

int orientation_of(const jpeg_decompress_struct& jpeg) {
  constexpr std::string_view signature("Exif\0\0", 6);
  for (jpeg_saved_marker_ptr marker = jpeg.marker_list; marker != nullptr; marker = marker->next) {
    const std::string_view data(reinterpret_cast<const char*>(marker->data), marker->data_length);
    if (data.starts_with(signature)) return exif_orientation(data.substr(signature.size()));
  }
  return 1;
}

// JPEG files hold inks as Adobe stores them, where 255 is none.
HostTensorND inks_to_rgb(const HostTensorND& cmyk) {
  HostTensorND rgb({cmyk.shape(0), cmyk.shape(1), 3}, DType::Uint8);
  auto* out = rgb.ptr<uint8_t>();
  const auto* end = cmyk.ptr<uint8_t>() + cmyk.size();
  for (const auto* inks = cmyk.ptr<uint8_t>(); inks != end; inks += 4) {
    for (int c = 0; c < 3; ++c) *out++ = static_cast<uint8_t>((inks[c] * inks[3] + 127) / 255);
  }
  return rgb;
}

}  // namespace

Raster decode_jpeg(std::string_view bytes) {
  JpegDecoder decoder;
  jpeg_decompress_struct& jpeg = decoder.jpeg;
  jpeg_mem_src(&jpeg, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
  jpeg_save_markers(&jpeg, JPEG_APP0 + 1, 0xffff);
  jpeg_read_header(&jpeg, TRUE);
  jpeg_calc_output_dimensions(&jpeg);
  const int channels = jpeg.output_components;
  GRAFT_CHECK(jpeg.out_color_space != JCS_UNKNOWN,
              "expected a grey, colour or CMYK JPEG, got one of ", channels, " channels");

  Raster raster{allocate_samples(jpeg.output_height, jpeg.output_width, channels, DType::Uint8),
                orientation_of(jpeg)};
  jpeg_start_decompress(&jpeg);
  while (jpeg.output_scanline < jpeg.output_height) {
    JSAMPROW row =
        raster.samples.ptr<uint8_t>() + jpeg.output_scanline * raster.samples.layout().stride[0];
    jpeg_read_scanlines(&jpeg, &row, 1);
  }
  if (jpeg.out_color_space == JCS_CMYK) raster.samples = inks_to_rgb(raster.samples);
  return raster;
}

}  // namespace graft::serialization
