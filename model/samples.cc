#include "graft/model/samples.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <numeric>

#include "graft/dnn/thread_pool.h"
#include "graft/graph/limit_checks.h"
#include "graft/model/array_conversion.h"
#include "graft/model/folder.h"
#include "graft/model/inputs.h"
#include "graft/serialization/npy.h"
#include "graft/serialization/recognition.h"

namespace graft {
namespace {

namespace fs = std::filesystem;
using serialization::PictureOptions;
using Indices = std::span<const int64_t>;

void copy_row(const HostTensorND& source, int64_t from, HostTensorND& target, int64_t to) {
  const size_t bytes = target.bytes() / target.shape(0);
  if (bytes == 0) return;
  std::memcpy(static_cast<std::byte*>(target.raw_ptr()) + to * bytes,
              static_cast<const std::byte*>(source.raw_ptr()) + from * bytes, bytes);
}

HostTensorND rows_of(const HostTensorND& array, Indices indices) {
  TensorShape shape = array.shape();
  shape[0] = std::ssize(indices);
  HostTensorND rows(shape, array.dtype());
  for (int64_t i = 0; i < shape[0]; ++i) copy_row(array, indices[i], rows, i);
  return rows;
}

// The shape of the array with the axes of size 1 that the input has.
TensorShape fitted_shape(const TensorShape& given, const TensorInfo& input) {
  Shape wanted = input.type.shape;
  if (!wanted.has_rank()) return given;
  if (wanted.rank() > 0) wanted[0] = Dim::named("samples");
  if (!differ(wanted, given)) return given;
  std::vector<int64_t> sizes;
  std::copy_if(given.begin() + 1, given.end(), std::back_inserter(sizes),
               [](int64_t size) { return size != 1; });
  TensorShape shape{given[0]};
  size_t used = 0;
  for (int axis = 1; axis < wanted.rank(); ++axis) {
    shape.push_back(wanted[axis] == Dim(1) || used == sizes.size() ? 1 : sizes[used++]);
  }
  GRAFT_CHECK(
      used == sizes.size() && !differ(wanted, shape), "expected the shape ", wanted,
      " for the input ", quote(input.name), ", got ", given,
      wanted.rank() == given.ndim ? "; if the model takes other sizes, set the input's shape" : "");
  return shape;
}

constexpr std::string_view readable_pictures[] = {".png", ".jpg", ".jpeg", ".jpe", ".jfif"};
constexpr std::string_view other_pictures[] = {".avif", ".bmp", ".gif", ".heic", ".jxl",
                                               ".pgm",  ".ppm", ".tif", ".tiff", ".webp"};

bool ends_in(const fs::path& path, std::span<const std::string_view> extensions) {
  return std::ranges::count(extensions, extension_of(path)) > 0;
}

// `above` holds the real paths of the enclosing folders, to which a link may lead back.
void list_files(const fs::path& root, const fs::path& below, std::vector<fs::path> above,
                std::vector<fs::path>& files) {
  std::error_code ignored;
  const fs::path real = fs::canonical(root / below, ignored);
  if (std::ranges::count(above, real) > 0) return;
  above.push_back(real);
  for (const fs::path& path : entries_of(root / below)) {
    if (path.filename().string().starts_with('.')) continue;
    if (fs::is_directory(path, ignored)) {
      list_files(root, below / path.filename(), above, files);
    } else {
      files.push_back(below / path.filename());
    }
  }
}

std::vector<fs::path> pictures_below(const fs::path& folder,
                                     const std::function<void(const std::string&)>& warn) {
  std::vector<fs::path> files;
  list_files(folder, {}, {}, files);
  std::ranges::sort(files);
  const auto is_other = [](const fs::path& file) { return ends_in(file, other_pictures); };
  if (const auto other = std::ranges::find_if(files, is_other); other != files.end() && warn) {
    warn(cat("leaving out the pictures that are neither PNG nor JPEG: ",
             std::ranges::count_if(files, is_other), ", such as ",
             quote((folder / *other).string())));
  }
  std::erase_if(files, [](const fs::path& file) { return !ends_in(file, readable_pictures); });
  if (files.empty()) {
    fail<FileError>("expected PNG or JPEG files in the folder ", quote(folder.string()),
                    ", found none");
  }
  return files;
}

HostTensorND load_sample(const fs::path& path, const TensorInfo& input,
                         const PictureOptions& picture) {
  const auto file = serialization::InputFile::make_fs(path);
  if (!is_picture(*file)) file->reject("is neither a PNG nor a JPEG picture");
  HostTensorND sample = load_input(path, input, picture, nullptr);
  GRAFT_CHECK(sample.shape().ndim == 4, "expected ", input.type, " for the input ",
              quote(input.name), ", got a batch of pictures");
  return sample;
}

}  // namespace

Samples::Samples(const HostTensorND& array) {
  GRAFT_CHECK(array.shape().ndim > 0, "expected samples along a first axis, got ", array.layout());
  size_ = array.shape(0);
  read_ = [array](Indices indices, int /*threads*/) { return rows_of(array, indices); };
}

Samples::Samples(const HostTensorND& array, const TensorInfo& input, const PictureOptions& picture)
    : Samples(array) {
  const HostTensorND fitted = array.reshaped(fitted_shape(array.shape(), input));
  std::optional<PixelScaling> scaling;
  if (is_floating(input.type.dtype)) scaling.emplace(fitted.layout(), picture);
  read_ = [=](Indices indices, int /*threads*/) {
    const HostTensorND batch = rows_of(fitted, indices);
    return converted_for(input, scaling ? (*scaling)(batch) : batch);
  };
  // Most arrays of a wrong type show it at once, and not only in the middle of a long run.
  take(0, std::min<int64_t>(size_, 2));
}

Samples Samples::open(const fs::path& path, const TensorInfo& input, const PictureOptions& picture,
                      const std::function<void(const std::string&)>& warn) {
  if (std::error_code ignored; fs::is_directory(path, ignored)) {
    return of_files(path, pictures_below(path, warn), input, picture);
  }
  const std::shared_ptr file = serialization::InputFile::make_fs(path);
  if (is_picture(*file)) return Samples(load_sample(path, input, picture));
  const HostTensorND array = is_npy(*file) ? serialization::map_npy(*file) : load_tensor(path);
  Samples samples;
  try {
    samples = Samples(array, input, picture);
  } catch (Error& error) {
    error.add_context(file->name());
    throw;
  }
  const auto notice = conversion_notice(file->name(), array.dtype(), input, picture);
  if (notice && warn) warn(*notice);
  // Pages that were read would otherwise stay, until the whole file is in memory.
  samples.read_ = [read = samples.read_, file, taken = std::make_shared<std::atomic<size_t>>()](
                      Indices indices, int threads) {
    constexpr size_t most_bytes = size_t{8} << 20;
    HostTensorND batch = read(indices, threads);
    *taken += batch.bytes();
    if (*taken > most_bytes) {
      *taken = 0;
      file->release(file->bytes());
    }
    return batch;
  };
  return samples;
}

Samples Samples::of_files(const fs::path& path, std::vector<fs::path> names,
                          const TensorInfo& input, const PictureOptions& picture) {
  const auto files = std::make_shared<std::vector<fs::path>>(std::move(names));
  const TensorLayout first = load_sample(path / files->front(), input, picture).layout();
  const TensorInfo settled{input.name, {first.dtype, first.shape()}};

  Samples samples;
  samples.size_ = std::ssize(*files);
  samples.files_ = files;
  samples.read_ = [=](Indices indices, int threads) {
    HostTensorND batch({indices.size(), first[1], first[2], first[3]}, first.dtype);
    const LimitScope* limits = innermost_limits();
    dnn::parallel_ranges(threads, batch.shape(0), [&](int64_t begin, int64_t end, int /*piece*/) {
      const BorrowedLimits borrowed(limits);
      for (int64_t i = begin; i < end; ++i) {
        const fs::path file = path / (*files)[indices[i]];
        const HostTensorND sample = load_sample(file, settled, picture);
        GRAFT_CHECK(sample.layout() == first, "expected ", first, " from ", quote(file.string()),
                    ", got ", sample.layout());
        copy_row(sample, 0, batch, i);
      }
    });
    return batch;
  };
  return samples;
}

std::span<const fs::path> Samples::files() const {
  return files_ != nullptr ? *files_ : std::span<const fs::path>();
}

HostTensorND Samples::take(Indices indices, int threads) const {
  for (const int64_t index : indices) {
    GRAFT_CHECK(index >= 0 && index < size_, "expected one of ", size_, " samples, got number ",
                index);
  }
  return read_(indices, std::max(threads, 1));
}

HostTensorND Samples::take(int64_t first, int64_t count) const {
  GRAFT_CHECK(first >= 0 && count >= 0 && count <= size_ - first, "expected some of ", size_,
              " samples, got ", count, " from number ", first);
  std::vector<int64_t> indices(count);
  std::iota(indices.begin(), indices.end(), first);
  return read_(indices, 1);
}

}  // namespace graft
