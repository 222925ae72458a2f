#include "graft/serialization/onnx/export.h"

#include <fcntl.h>

#include "graft/graph/entry_point.h"
#include "graft/graph/replacing_file.h"
#include "graft/serialization/onnx/exporting/encoder.h"
#include "graft/serialization/onnx/exporting/lowering.h"

namespace graft::serialization {
namespace {

namespace fs = std::filesystem;
using exporting::Message;

constexpr uint64_t largest_message = INT32_MAX;

exporting::LoweredModel lowered(const Network& network) {
  try {
    return exporting::lower_model(network);
  } catch (Error& error) {
    error.add_context("cannot export to ONNX");
    throw;
  }
}

void expect_to_fit(const Message& model) {
  if (model.size() > largest_message) {
    fail<UnsupportedError>("cannot export to ONNX: expected at most ", largest_message,
                           " bytes in the model's own file, got ", model.size());
  }
}

// Complete, but not yet in place.
std::unique_ptr<OutputFile> written(const Message& content, const fs::path& path) {
  std::unique_ptr<OutputFile> file = OutputFile::make_fs(path);
  content.write(*file);
  return file;
}

// The same for a model whose weights are in `data`.
std::unique_ptr<OutputFile> written(const exporting::LoweredModel& source, const fs::path& path,
                                    exporting::DataFile& data) {
  const Message model = exporting::encode_model(source, &data);
  expect_to_fit(model);
  return written(model, path);
}

fs::path free_name_like(const fs::path& path) {
  for (int number = 1;; ++number) {
    fs::path name = cat(path.native(), '-', number);
    std::error_code ignored;
    if (!exists(fs::symlink_status(name, ignored))) return name;
  }
}

// Two files cannot be replaced at once, and neither model may ever meet the other's weights. So the
// new model first refers to its weights by a spare name, while they take the old ones' place.
void replace_pair(const exporting::LoweredModel& source, const fs::path& path,
                  OutputFile& final_model, const fs::path& data_path) {
  OutputFile::make_fs(data_path);  // Throws if the old file is protected.
  const fs::path spare = free_name_like(data_path);
  exporting::DataFile data{.name = spare.filename()};
  const auto interim_model = written(source, path, data);
  written(data.content, spare)->commit();
  copy_access(data_path, FileDescriptor(open(spare.c_str(), O_RDONLY | O_NOFOLLOW | O_CLOEXEC)));
  std::error_code error;
  try {
    interim_model->commit();
  } catch (const FileError&) {
    fs::remove(spare, error);
    throw;
  }
  // The export has succeeded. Where the rest fails, as it does without hard links, the name stays.
  fs::remove(data_path, error);
  fs::create_hard_link(spare, data_path, error);
  if (error) return;
  try {
    final_model.commit();
    fs::remove(spare, error);
  } catch (const FileError&) {
    fs::remove(data_path, error);
  }
}

void write_pair(const exporting::LoweredModel& source, const fs::path& path) {
  exporting::DataFile data{.name = path.filename().string() + ".data"};
  const auto model = written(source, path, data);
  if (data.content.size() == 0) return model->commit();
  const fs::path data_path = path.parent_path() / data.name;
  std::error_code ignored;
  if (fs::is_regular_file(path, ignored) && fs::is_regular_file(data_path, ignored)) {
    return replace_pair(source, path, *model, data_path);
  }
  written(data.content, data_path)->commit();
  model->commit();
}

}  // namespace

void export_onnx(const Network& network, OutputFile& file) {
  entry_point([&] {
    const Message model = exporting::encode_model(lowered(network), nullptr);
    expect_to_fit(model);
    model.write(file);
    file.commit();
  });
}

void export_onnx(const Network& network, const std::filesystem::path& path,
                 const ExportOptions& options) {
  entry_point([&] {
    const exporting::LoweredModel source = lowered(network);
    const Message model = exporting::encode_model(source, nullptr);
    if (options.external_data || model.size() > largest_message) return write_pair(source, path);
    written(model, path)->commit();
  });
}

}  // namespace graft::serialization
