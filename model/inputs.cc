#include "graft/model/inputs.h"

#include <algorithm>
#include <cmath>

#include "graft/graph/entry_point.h"
#include "graft/graph/evaluate.h"
#include "graft/graph/tensor_generator.h"
#include "graft/model/array_conversion.h"
#include "graft/opr/resize.h"
#include "graft/serialization/npy.h"
#include "graft/serialization/onnx/tensor.h"
#include "graft/serialization/recognition.h"

namespace graft {
namespace {

using serialization::InputFile;
using serialization::PictureOptions;

HostTensorND load_array(const InputFile& file) {
  if (serialization::is_npy(file)) return serialization::load_npy(file);
  try {
    return serialization::load_onnx_tensor(file);
  } catch (FileError& error) {
    error.add_context("expected .npy, .pb, PNG or JPEG");
    throw;
  }
}

HostTensorND load_array_for(const TensorInfo& input, const InputFile& file,
                            const PictureOptions& picture,
                            const std::function<void(const std::string&)>& warn) {
  const HostTensorND array = load_array(file);
  const bool is_scaled = is_floating(input.type.dtype);
  HostTensorND tensor;
  try {
    tensor = converted_for(input, is_scaled ? PixelScaling(array.layout(), picture)(array) : array);
  } catch (Error& error) {
    error.add_context(file.name());
    throw;
  }
  if (!warn) return tensor;
  if (const auto notice = conversion_notice(file.name(), array.dtype(), input, picture)) {
    warn(*notice);
  }
  if (picture.bgr) warn(cat(file.name(), " is an array, so its channels keep their order"));
  if (is_scaled && picture.white != 1 && !holds_pixels(array.dtype(), input)) {
    warn(
        cat(file.name(), " is an array of ", array.dtype(), ", so the value of white is not used"));
  }
  if (!is_scaled && normalizes(picture)) {
    warn(cat(file.name(), " is for an input of ", input.type.dtype, ", so it is not normalized"));
  }
  return tensor;
}

bool counts_channels(const Dim& dim) {
  return dim.is_known() && (dim.value() == 1 || dim.value() == 3 || dim.value() == 4);
}

// The shape of a batch of the pictures that `input` takes.
Shape batch_shape(const TensorInfo& input) {
  const Shape& shape = input.type.shape;
  if (!shape.has_rank()) return Shape::of_rank(4);
  if (shape.rank() == 3) return {1, shape[0], shape[1], shape[2]};
  GRAFT_CHECK(shape.rank() == 4, "expected ", input.type, " for the input ", quote(input.name),
              ", got a picture");
  return shape;
}

HostTensorND resized(const HostTensorND& picture, const TensorShape& shape) {
  const auto sizes = HostTensorND::of<int64_t>({shape.ndim}, {shape.begin(), shape.end()});
  const Facts x = facts_of(picture);
  const Facts target = facts_of(sizes);
  const opr::Resize resize({.mode = opr::Resize::Mode::Linear, .antialias = true});
  return evaluate(resize, std::array{&x, &target}).front();
}

}  // namespace

HostTensorND load_tensor(const std::filesystem::path& path, const PictureOptions& picture) {
  const auto file = InputFile::make_fs(path);
  return is_picture(*file) ? load_picture(*file, picture) : load_array(*file);
}

HostTensorND load_input(const std::filesystem::path& path, const TensorInfo& input,
                        const PictureOptions& picture,
                        const std::function<void(const std::string&)>& warn) {
  return entry_point([&]() -> HostTensorND {
    const auto file = InputFile::make_fs(path);
    if (!is_picture(*file)) return load_array_for(input, *file, picture, warn);

    const Shape wanted = batch_shape(input);
    const bool channels_last = !counts_channels(wanted[1]) && counts_channels(wanted[3]);
    const Dim& channels = wanted[channels_last ? 3 : 1];
    PictureOptions options = picture;
    options.format = channels_last ? dnn::Format::NHWC : dnn::Format::NCHW;
    if (counts_channels(channels)) options.channels = static_cast<int>(channels.value());
    if (!is_floating(input.type.dtype)) options.white = 255;
    HostTensorND tensor = load_picture(*file, options);
    if (warn && std::ranges::max(options.mean) > options.white) {
      warn(cat("the mean ", options.mean, " lies above white, which is ", options.white,
               "; for pixels from 0 to 255, set white to 255"));
    }

    const int rows = channels_last ? 1 : 2;
    TensorShape shape = tensor.shape();
    for (const int axis : {rows, rows + 1}) {
      if (wanted[axis].is_known()) shape[axis] = wanted[axis].value();
    }
    if (shape != tensor.shape()) {
      if (warn) {
        warn(cat("resizing ", file->name(), " from ", tensor.shape(rows + 1), 'x',
                 tensor.shape(rows), " to ", shape[rows + 1], 'x', shape[rows], " pixels"));
      }
      tensor = resized(tensor, shape);
    }
    if (!is_floating(input.type.dtype)) {
      for (float& x : std::span(tensor.ptr<float>(), tensor.size())) x = std::round(x);
    }
    if (input.type.shape.has_rank() && input.type.shape.rank() == 3) {
      tensor = tensor.reshaped({shape[1], shape[2], shape[3]});
    }
    return tensor.astype(input.type.dtype);
  });
}

HostTensorND seeded_input(SymbolVar input, uint64_t seed) {
  return entry_point([&] {
    const TensorType& type = input->example().type;
    GRAFT_CHECK(type.shape.has_rank(), "cannot invent the input ", quote(input.name()),
                ", whose rank is unknown: give its shape");
    const int64_t open_size = type.shape.rank() == 4 ? 224 : 32;
    TensorShape shape;
    for (const Dim& dim : type.shape.dims()) {
      shape.push_back(dim.is_known() ? dim.value() : (shape.ndim == 0 ? 1 : open_size));
    }
    HostTensorND tensor(shape, is_floating(type.dtype) ? type.dtype : DType::Int8);
    Random(seed).fill_uniform(tensor, 0, 1);
    return tensor.astype(type.dtype);
  });
}

}  // namespace graft
