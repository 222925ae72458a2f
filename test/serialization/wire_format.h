// Writing protobuf's fields, apart from the code that reads and exports them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace graft::wire_format {

inline std::string varint(uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  return bytes + static_cast<char>(value);
}

inline std::string number_field(int number, int64_t value) {
  return varint(number << 3) + varint(value);
}

inline std::string bytes_field(int number, std::string_view payload) {
  return varint(number << 3 | 2) + varint(payload.size()) + std::string(payload);
}

}  // namespace graft::wire_format
