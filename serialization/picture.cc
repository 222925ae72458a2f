#include "graft/serialization/picture.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "graft/graph/entry_point.h"
#include "graft/serialization/raster.h"
#include "graft/serialization/recognition.h"

namespace graft::serialization {
namespace {

// Red, green, blue and opacity in [0, 1].
using Pixel = std::array<float, 4>;

bool is_png(const InputFile& file) { return file.text().starts_with("\x89PNG"); }
bool is_jpeg(const InputFile& file) { return file.text().starts_with("\xff\xd8\xff"); }

Raster decode(const InputFile& file) {
  if (!is_picture(file)) {
    file.reject("is not a PNG or JPEG picture: it starts ", quote(file.text().substr(0, 12)));
  }
  try {
    return is_png(file) ? decode_png(file.text()) : decode_jpeg(file.text());
  } catch (const AbortedError&) {
    throw;
  } catch (const Error& error) {
    fail<FileError>("cannot read ", file.name(), ": ", error.what());
  }
}

TensorView upright(const Raster& raster) {
  TensorView view = raster.samples.view();
  const auto mirror = [&](int axis) {
    view = view.sliced(axis, view.layout[axis] - 1, view.layout[axis], -1);
  };
  const int code = raster.orientation - 1;
  if (code >= 4) view.layout = view.layout.permuted(std::array<int64_t, 3>{1, 0, 2});
  if (code % 4 == 1 || code % 4 == 2) mirror(1);
  if (code % 4 >= 2) mirror(0);
  return view;
}

std::vector<float> per_channel(const std::vector<float>& values, size_t channels,
                               std::string_view what) {
  GRAFT_CHECK(values.size() == 1 || values.size() == channels, "expected one ", what,
              " for all channels or one for each of the ", channels, ", got ", values);
  GRAFT_CHECK(std::ranges::all_of(values, [](float value) { return std::isfinite(value); }),
              "expected a finite ", what, ", got ", values);
  return values.size() == 1 ? std::vector(channels, values[0]) : values;
}

template <class Sample>
Pixel read_pixel(const Sample* samples, int64_t count) {
  const auto at = [&](int64_t i) { return samples[i] / float{std::numeric_limits<Sample>::max()}; };
  const float opacity = count % 2 == 0 ? at(count - 1) : 1;
  return count < 3 ? Pixel{at(0), at(0), at(0), opacity} : Pixel{at(0), at(1), at(2), opacity};
}

// The pixel's first `channels` values become the tensor's.
Pixel to_channels(Pixel pixel, int channels, bool bgr) {
  auto& [red, green, blue, opacity] = pixel;
  for (int c = 0; c < 3 && channels < 4; ++c) pixel[c] = pixel[c] * opacity + (1 - opacity);
  // Written so that a grey stays exactly what it is.
  if (channels == 1) return {green + 0.299F * (red - green) + 0.114F * (blue - green)};
  if (bgr) std::swap(red, blue);
  return pixel;
}

template <class Sample>
HostTensorND to_tensor(const TensorView& view, int channels, const PictureOptions& options) {
  const std::vector<float> mean = per_channel(options.mean, channels, "mean");
  const std::vector<float> deviation = per_channel(options.std, channels, "std");
  GRAFT_CHECK(std::ranges::count(deviation, 0) == 0, "cannot divide by a std of ", options.std);

  const TensorLayout& from = view.layout;
  const int64_t height = from[0];
  const int64_t width = from[1];
  const bool planar = options.format == dnn::Format::NCHW;
  HostTensorND tensor(planar ? TensorShape{1, channels, height, width}
                             : TensorShape{1, height, width, channels});
  const int64_t channel_step = planar ? height * width : 1;
  auto* out = tensor.ptr<float>();
  for (int64_t y = 0; y < height; ++y) {
    const Sample* row = view.ptr<Sample>() + y * from.stride[0];
    for (int64_t x = 0; x < width; ++x, out += planar ? 1 : channels) {
      const Pixel pixel =
          to_channels(read_pixel(row + x * from.stride[1], from[2]), channels, options.bgr);
      for (int c = 0; c < channels; ++c) {
        out[c * channel_step] = (pixel[c] * options.white - mean[c]) / deviation[c];
      }
    }
  }
  return tensor;
}

}  // namespace

bool is_picture(const InputFile& file) { return is_png(file) || is_jpeg(file); }

HostTensorND load_picture(const InputFile& file, const PictureOptions& options) {
  return entry_point([&] {
    int channels = options.channels;
    GRAFT_CHECK(channels >= 0 && channels <= 4 && channels != 2,
                "a picture has 1, 3 or 4 channels, not ", channels);
    const Raster raster = decode(file);
    if (channels == 0) channels = raster.samples.shape(2) < 3 ? 1 : 3;
    return raster.samples.dtype() == DType::Uint8
               ? to_tensor<uint8_t>(upright(raster), channels, options)
               : to_tensor<uint16_t>(upright(raster), channels, options);
  });
}

HostTensorND load_picture(const std::filesystem::path& path, const PictureOptions& options) {
  return load_picture(*InputFile::make_fs(path), options);
}

void save_png(const HostTensorND& picture, OutputFile& file) {
  entry_point([&] {
    const TensorShape& shape = picture.shape();
    const int rank = shape.ndim;
    const int64_t channels = rank >= 3 ? shape[rank - 3] : 1;
    GRAFT_CHECK(
        (rank == 2 || rank == 3 || (rank == 4 && shape[0] == 1)) && !picture.empty() &&
            (channels == 1 || channels == 3 || channels == 4),
        "expected a picture as [1, C, H, W], [C, H, W] or [H, W] with 1, 3 or 4 channels, got ",
        shape);
    HostTensorND samples = allocate_samples(shape[rank - 2], shape[rank - 1],
                                            static_cast<int>(channels), DType::Uint8);
    const HostTensorND floats = picture.astype(DType::Float32);
    const float scale = is_integer(picture.dtype()) ? 1 : 255;
    const int64_t pixels = shape.product(rank - 2, rank);
    const auto* in = floats.ptr<float>();
    auto* out = samples.ptr<uint8_t>();
    for (int64_t i = 0; i < pixels; ++i) {
      for (int64_t c = 0; c < channels; ++c) {
        const float value = in[c * pixels + i] * scale;
        *out++ = value > 0 ? static_cast<uint8_t>(std::lround(std::min(value, 255.0F))) : 0;
      }
    }
    encode_png(samples, file);
    file.commit();
  });
}

void save_png(const HostTensorND& picture, const std::filesystem::path& path) {
  save_png(picture, *OutputFile::make_fs(path));
}

}  // namespace graft::serialization
