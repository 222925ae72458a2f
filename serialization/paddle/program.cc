#include "graft/serialization/paddle/program.h"

#include <algorithm>

#include "graft/dnn/error.h"

namespace graft::serialization::paddle {

std::string element_type_name(int64_t code) {
  constexpr std::pair<int64_t, std::string_view> names[] = {
      {0, "bool"},       {1, "int16"},       {2, "int32"},   {3, "int64"},  {4, "float16"},
      {5, "float32"},    {6, "float64"},     {20, "uint8"},  {21, "int8"},  {22, "bfloat16"},
      {23, "complex64"}, {24, "complex128"}, {37, "uint32"}, {38, "uint64"}};
  for (const auto& [known, name] : names) {
    if (known == code) return std::string(name);
  }
  return cat("number ", code);
}

DType dtype_from_name(std::string_view name) {
  const auto names = enum_names(DType());
  const auto* const found = std::ranges::find(names, name);
  if (found == names.end()) fail<UnsupportedError>("the element type ", printable(name));
  return static_cast<DType>(found - names.begin());
}

Shape declared_shape(const std::vector<int64_t>& sizes) {
  if (sizes.size() > max_rank) {
    fail<FileError>("expected a tensor of at most ", max_rank, " axes, got ", sizes.size());
  }
  Shape shape;
  for (const int64_t size : sizes) shape.push_back(size < 0 ? Dim() : Dim(size));
  return shape;
}

}  // namespace graft::serialization::paddle
