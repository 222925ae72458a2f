#include "graft/serialization/onnx/export.h"

#include "graft/serialization/onnx/exporting/encoder.h"
#include "graft/serialization/onnx/exporting/lowering.h"

namespace graft::serialization {
namespace {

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

}  // namespace

void export_onnx(const Network& network, OutputFile& file) {
  const Message model = exporting::encode_model(lowered(network), nullptr);
  expect_to_fit(model);
  model.write(file);
  file.commit();
}

void export_onnx(const Network& network, const std::filesystem::path& path,
                 const ExportOptions& options) {
  const exporting::LoweredModel source = lowered(network);
  Message model = exporting::encode_model(source, nullptr);
  exporting::DataFile data{.name = path.filename().string() + ".data"};
  if (options.external_data || model.size() > largest_message) {
    model = exporting::encode_model(source, &data);
  }
  expect_to_fit(model);
  const auto model_file = OutputFile::make_fs(path);
  model.write(*model_file);
  if (data.content.size() > 0) {
    const auto data_file = OutputFile::make_fs(path.parent_path() / data.name);
    data.content.write(*data_file);
    data_file->commit();
  }
  model_file->commit();
}

}  // namespace graft::serialization
