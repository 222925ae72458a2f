#include "graft/serialization/picture.h"

#include <cstdio>  // jpeglib.h uses FILE without including it.

#include <jpeglib.h>
#include <png.h>

#include "graft/graph/comparison.h"
#include "graft/test/scratch_folder.h"

namespace graft::serialization {
namespace {

using namespace std::string_literals;
using Bytes = std::vector<uint8_t>;

struct Png {
  int width;
  int height;
  int colour = PNG_COLOR_TYPE_GRAY;
  int depth = 8;
  Bytes rows;
  std::vector<png_color> palette;
  Bytes palette_opacity;
  int interlace = PNG_INTERLACE_NONE;
  std::string exif;
};

std::string encoded(Png picture) {
  std::string bytes;
  png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, nullptr, nullptr, nullptr);
  png_infop info = png_create_info_struct(png);
  const auto append = [](png_structp writer, png_bytep data, size_t size) {
    static_cast<std::string*>(png_get_io_ptr(writer))->append(data, data + size);
  };
  png_set_write_fn(png, &bytes, append, [](png_structp) {});
  png_set_IHDR(png, info, picture.width, picture.height, picture.depth, picture.colour,
               picture.interlace, 0, 0);
  if (!picture.palette.empty()) {
    png_set_PLTE(png, info, picture.palette.data(), picture.palette.size());
    png_set_tRNS(png, info, picture.palette_opacity.data(), picture.palette_opacity.size(),
                 nullptr);
  }
  if (!picture.exif.empty()) {
    png_set_eXIf_1(png, info, picture.exif.size(),
                   reinterpret_cast<png_bytep>(picture.exif.data()));
  }
  std::vector<png_bytep> rows(picture.height);
  for (size_t y = 0; y < rows.size(); ++y) {
    rows[y] = &picture.rows[y * picture.rows.size() / rows.size()];
  }
  png_set_rows(png, info, rows.data());
  png_write_png(png, info, 0, nullptr);
  png_destroy_write_struct(&png, &info);
  return bytes;
}

// 16 by 8 pixels of one colour.
std::string jpeg(const Bytes& colour, bool progressive = false, const std::string& exif = "") {
  jpeg_error_mgr errors{};
  jpeg_compress_struct encoder{.err = jpeg_std_error(&errors)};
  jpeg_create_compress(&encoder);
  unsigned char* data = nullptr;
  size_t size = 0;
  jpeg_mem_dest(&encoder, &data, &size);
  encoder.image_width = 16;
  encoder.image_height = 8;
  encoder.input_components = colour.size();
  encoder.in_color_space = colour.size() == 1   ? JCS_GRAYSCALE
                           : colour.size() == 3 ? JCS_RGB
                                                : JCS_CMYK;
  jpeg_set_defaults(&encoder);
  jpeg_set_quality(&encoder, 100, TRUE);
  if (progressive) jpeg_simple_progression(&encoder);
  jpeg_start_compress(&encoder, TRUE);
  const std::string marker = "Exif\0\0"s + exif;
  jpeg_write_marker(&encoder, JPEG_APP0 + 1, reinterpret_cast<const JOCTET*>(marker.data()),
                    marker.size());
  Bytes row;
  for (int x = 0; x < 16; ++x) row.insert(row.end(), colour.begin(), colour.end());
  JSAMPROW start = row.data();
  for (int y = 0; y < 8; ++y) jpeg_write_scanlines(&encoder, &start, 1);
  jpeg_finish_compress(&encoder);
  jpeg_destroy_compress(&encoder);
  std::string bytes(data, data + size);
  std::free(data);
  return bytes;
}

std::string big_endian_exif(char orientation) {
  return "MM\0*\0\0\0\x08\0\1\1\x12\0\3\0\0\0\1\0"s + orientation + "\0\0\0\0\0\0"s;
}

HostTensorND load_bytes(const std::string& bytes, const PictureOptions& options = {.white = 255}) {
  return load_picture(*InputFile::make_mem_proxy(bytes.data(), bytes.size()), options);
}

void expect_picture(const HostTensorND& actual, const TensorShape& shape,
                    const std::vector<float>& values, double tolerance = 1e-4) {
  const Comparison result =
      compare(HostTensorND::of(shape, values), actual, {.absolute = tolerance});
  EXPECT_EQ(result.mismatch.value_or(""), "");
}

const Png two_colours{2, 1, PNG_COLOR_TYPE_RGB, 8, {10, 20, 30, 40, 50, 60}};

TEST(Picture, ReadsGreyOfEveryDepth) {
  expect_picture(load_bytes(encoded({2, 1, PNG_COLOR_TYPE_GRAY, 1, {0x80}})), {1, 1, 1, 2},
                 {255, 0});
  expect_picture(load_bytes(encoded({2, 1, PNG_COLOR_TYPE_GRAY, 4, {0x1f}})), {1, 1, 1, 2},
                 {17, 255});
  expect_picture(load_bytes(encoded({1, 1, PNG_COLOR_TYPE_GRAY, 16, {1, 2}}), {.white = 65535}),
                 {1, 1, 1, 1}, {258});
}

TEST(Picture, ReadsInterlacedRows) {
  const Png png{
      .width = 3, .height = 2, .rows = {1, 2, 3, 4, 5, 6}, .interlace = PNG_INTERLACE_ADAM7};
  expect_picture(load_bytes(encoded(png)), {1, 1, 2, 3}, {1, 2, 3, 4, 5, 6});
}

TEST(Picture, TransparencyIsLaidOverWhiteUnlessKept) {
  const std::string paletted =
      encoded({2, 1, PNG_COLOR_TYPE_PALETTE, 8, {1, 0}, {{0, 0, 0}, {7, 8, 9}}, {51}});
  expect_picture(load_bytes(paletted), {1, 3, 1, 2}, {7, 204, 8, 204, 9, 204});
  expect_picture(load_bytes(paletted, {.channels = 4, .white = 255}), {1, 4, 1, 2},
                 {7, 0, 8, 0, 9, 0, 255, 51});
  expect_picture(load_bytes(encoded({1, 1, PNG_COLOR_TYPE_GRAY_ALPHA, 8, {9, 0}})), {1, 1, 1, 1},
                 {255});
}

TEST(Picture, ConvertsBetweenGreyAndColour) {
  expect_picture(load_bytes(encoded(two_colours), {.channels = 1, .white = 255}), {1, 1, 1, 2},
                 {18.15, 48.15});
  expect_picture(load_bytes(encoded({.width = 1, .height = 1, .rows = {51}}), {.channels = 3}),
                 {1, 3, 1, 1}, {0.2, 0.2, 0.2});
}

TEST(Picture, MeanAndStdFollowTheTensorsChannelOrder) {
  const PictureOptions options{
      .bgr = true, .white = 255, .mean = {30, 10, 0}, .std = {10}, .format = dnn::Format::NHWC};
  expect_picture(load_bytes(encoded(two_colours), options), {1, 1, 2, 3}, {0, 1, 1, 3, 4, 4});
}

TEST(Picture, RefusesOptionsThatDoNotFit) {
  const auto loading = [](const PictureOptions& options) {
    return [options] { load_bytes(encoded(two_colours), options); };
  };
  EXPECT_THAT(loading({.mean = {1, 2}}), fails_with<Error>("each of the 3, got [1, 2]"));
  EXPECT_THAT(loading({.std = {0}}), fails_with<Error>("cannot divide"));
  EXPECT_THAT(loading({.channels = 5}), fails_with<Error>("not 5"));
}

TEST(Picture, EveryExifOrientationIsTurnedUpright) {
  const std::vector<std::vector<float>> upright = {
      {1, 2, 3, 4, 5, 6}, {3, 2, 1, 6, 5, 4}, {6, 5, 4, 3, 2, 1}, {4, 5, 6, 1, 2, 3},
      {1, 4, 2, 5, 3, 6}, {4, 1, 5, 2, 6, 3}, {6, 3, 5, 2, 4, 1}, {3, 6, 2, 5, 1, 4}};
  for (char code = 1; code <= 8; ++code) {
    const Png png{
        .width = 3, .height = 2, .rows = {1, 2, 3, 4, 5, 6}, .exif = big_endian_exif(code)};
    expect_picture(load_bytes(encoded(png)), {1, 1, code < 5 ? 2 : 3, code < 5 ? 3 : 2},
                   upright[code - 1]);
  }
}

TEST(Picture, AJpegsExifMayBeLittleEndianOrDamaged) {
  const std::string turned = "II*\0\x08\0\0\0\1\0\x12\1\3\0\1\0\0\0\6\0\0\0"s;
  EXPECT_EQ(load_bytes(jpeg({9}, false, turned)).shape(), TensorShape(1, 1, 16, 8));
  EXPECT_EQ(load_bytes(jpeg({9}, false, turned.substr(0, 15))).shape(), TensorShape(1, 1, 8, 16));
}

TEST(Picture, ReadsBaselineProgressiveAndCmykJpeg) {
  std::vector<float> planes;
  for (const float value : {160, 80, 40}) planes.insert(planes.end(), 128, value);
  for (const std::string& bytes :
       {jpeg({160, 80, 40}), jpeg({160, 80, 40}, true), jpeg({200, 100, 50, 204})}) {
    // Rounding to YCbCr and back costs up to one level.
    expect_picture(load_bytes(bytes), {1, 3, 8, 16}, planes, 1.001);
  }
}

TEST(Picture, EveryCutFileIsRefused) {
  for (const std::string& whole : {encoded(two_colours), jpeg({1, 2, 3}), jpeg({1, 2, 3}, true)}) {
    for (size_t size = 4; size < whole.size(); ++size) {
      EXPECT_THAT([&] { load_bytes(whole.substr(0, size)); }, fails_with("cut short")) << size;
    }
  }
}

TEST(Picture, SaysWhatIsWrongWithAFile) {
  EXPECT_THAT([] { load_bytes("GIF89a"); },
              fails_with("not a PNG or JPEG picture: it starts 'GIF89a'"));
  std::string flipped = encoded(two_colours);
  flipped[flipped.find("IDAT") + 8] ^= 1;
  EXPECT_THAT([&] { load_bytes(flipped); }, fails_with("damaged PNG"));
  std::string huge = jpeg({1});
  huge.replace(huge.find("\xff\xc0") + 5, 4, "\xf0\0\xf0\0"s);
  EXPECT_THAT([&] { load_bytes(huge); }, fails_with("pixels, got 61440 by 61440"));
}

TEST(Picture, SavingRoundsAndClampsAndIgnoresTheFileName) {
  const ScratchFolder folder;
  save_png(HostTensorND::of<float>({1, 3, 1, 2}, {-1, 2, 0.5, NAN, 0.2, 1}), folder / "a.jpg");
  expect_picture(load_picture(folder / "a.jpg", {.white = 255}), {1, 3, 1, 2},
                 {0, 255, 128, 0, 51, 255});
  save_png(HostTensorND::of<uint8_t>({2, 1}, {3, 4}), folder / "b.png");
  expect_picture(load_picture(folder / "b.png", {.white = 255}), {1, 1, 2, 1}, {3, 4});

  EXPECT_THAT([&] { save_png(HostTensorND::zeros({1000}), folder / "c.png"); },
              fails_with<Error>("got [1000]"));
  EXPECT_EQ(folder.entry_count(), 2);
}

}  // namespace
}  // namespace graft::serialization
