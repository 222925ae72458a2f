// ONNX's element types, which files give as numbers.
#pragma once

#include <optional>
#include <string>

#include "graft/dnn/dtype.h"

namespace graft::serialization::onnx {

/// Throws `UnsupportedError` for a type that graft lacks, and `FileError` for "undefined".
DType dtype_from_code(int64_t code);

int64_t code_of(DType dtype);

/// The number of the type called `name` in upper case, as opset 1 spells it.
std::optional<int64_t> element_type_code(std::string_view name);

}  // namespace graft::serialization::onnx
