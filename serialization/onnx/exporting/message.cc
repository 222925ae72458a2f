#include "graft/serialization/onnx/exporting/message.h"

#include <array>
#include <bit>
#include <utility>

namespace graft::serialization::exporting {
namespace {

static_assert(std::endian::native == std::endian::little);

enum Encoding : uint8_t { Varint = 0, Delimited = 2, Fixed32 = 5 };

uint64_t tag(int field, Encoding encoding) { return static_cast<uint64_t>(field) * 8 + encoding; }

}  // namespace

void Message::varint(uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  append(bytes + static_cast<char>(value));
}

void Message::delimit(int field, uint64_t length) {
  varint(tag(field, Delimited));
  varint(length);
}

Message& Message::integer(int field, int64_t value) {
  varint(tag(field, Varint));
  varint(static_cast<uint64_t>(value));
  return *this;
}

Message& Message::real(int field, float value) {
  varint(tag(field, Fixed32));
  const auto bytes = std::bit_cast<std::array<char, 4>>(value);
  append(std::string_view(bytes.data(), bytes.size()));
  return *this;
}

Message& Message::text(int field, std::string_view value) {
  delimit(field, value.size());
  append(value);
  return *this;
}

Message& Message::nested(int field, const Message& value) {
  delimit(field, value.size());
  append(value);
  return *this;
}

Message& Message::elements(int field, const HostTensorND& value) {
  delimit(field, value.bytes());
  append(value);
  return *this;
}

void Message::append(std::string_view bytes) {
  tail_ += bytes;
  size_ += bytes.size();
}

void Message::append(const HostTensorND& tensor) {
  if (tensor.empty()) return;
  pieces_.push_back({std::exchange(tail_, {}), tensor});
  size_ += tensor.bytes();
}

void Message::append(const Message& other) {
  for (const Piece& piece : other.pieces_) {
    append(piece.bytes);
    append(piece.tensor);
  }
  append(other.tail_);
}

void Message::write(OutputFile& file) const {
  for (const Piece& piece : pieces_) {
    file.write(piece.bytes);
    const HostTensorND present = piece.tensor.transient();
    file.write(present.raw_ptr(), present.bytes());
  }
  file.write(tail_);
}

}  // namespace graft::serialization::exporting
