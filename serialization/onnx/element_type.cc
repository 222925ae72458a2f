#include "graft/serialization/onnx/element_type.h"

#include <algorithm>

#include "graft/dnn/error.h"

namespace graft::serialization::onnx {
namespace {

struct ElementType {
  std::string_view name;
  std::optional<DType> dtype;
};

// By number.
constexpr ElementType element_types[] = {
    {"UNDEFINED"},
    {"FLOAT", DType::Float32},
    {"UINT8", DType::Uint8},
    {"INT8", DType::Int8},
    {"UINT16", DType::Uint16},
    {"INT16", DType::Int16},
    {"INT32", DType::Int32},
    {"INT64", DType::Int64},
    {"STRING"},
    {"BOOL", DType::Bool},
    {"FLOAT16", DType::Float16},
    {"DOUBLE", DType::Float64},
    {"UINT32", DType::Uint32},
    {"UINT64", DType::Uint64},
    {"COMPLEX64"},
    {"COMPLEX128"},
    {"BFLOAT16", DType::BFloat16},
    {"FLOAT8E4M3FN"},
    {"FLOAT8E4M3FNUZ"},
    {"FLOAT8E5M2"},
    {"FLOAT8E5M2FNUZ"},
    {"UINT4"},
    {"INT4"},
    {"FLOAT4E2M1"},
    {"FLOAT8E8M0"},
    {"UINT2"},
    {"INT2"},
};

}  // namespace

DType dtype_from_code(int64_t code) {
  if (code == 0) fail<FileError>("expected an element type, got none");
  if (code < 0 || code >= std::ssize(element_types)) fail<UnsupportedError>("element type ", code);
  const auto& [name, dtype] = element_types[code];
  if (!dtype) fail<UnsupportedError>("element type ", name);
  return *dtype;
}

int64_t code_of(DType dtype) {
  return std::ranges::find(element_types, std::optional(dtype), &ElementType::dtype) -
         std::begin(element_types);
}

std::optional<int64_t> element_type_code(std::string_view name) {
  const auto* found = std::ranges::find(element_types, name, &ElementType::name);
  if (found == std::end(element_types)) return std::nullopt;
  return found - std::begin(element_types);
}

}  // namespace graft::serialization::onnx
