#include "graft/serialization/onnx/tensor.h"

#include "graft/serialization/foreign_file.h"
#include "graft/serialization/onnx/parse.h"
#include "graft/serialization/onnx/tensor_decoder.h"

namespace graft::serialization {

HostTensorND load_onnx_tensor(const InputFile& file) {
  if (!onnx::starts_as_tensor(file.bytes())) {
    const auto kind =
        onnx::starts_as_model(file.bytes()) ? "an ONNX model" : describe_foreign_file(file.text());
    file.reject("is not an ONNX tensor", kind ? cat(": it is ", *kind) : "");
  }
  try {
    onnx::TensorDecoder decoder(file, onnx::TensorDecoder::Memory::Own);
    return decoder.decode(onnx::parse_tensor(file.bytes()));
  } catch (const UnsupportedError& error) {
    fail<UnsupportedError>("cannot read ", file.name(), ": graft does not support ", error.what());
  } catch (const AbortedError&) {
    throw;
  } catch (const Error& error) {
    fail<FileError>("cannot read ", file.name(), ": ", error.what());
  }
}

HostTensorND load_onnx_tensor(const std::filesystem::path& path) {
  return load_onnx_tensor(*InputFile::make_fs(path));
}

}  // namespace graft::serialization
