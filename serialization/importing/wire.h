// Walks the fields of a protobuf message without copying them.
#pragma once

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/message_lite.h>

#include <initializer_list>
#include <span>
#include <vector>

namespace graft::serialization {

enum class WireType : uint8_t { Varint = 0, Fixed64 = 1, Delimited = 2, Fixed32 = 5 };

struct WireField {
  int number = 0;
  WireType type = WireType::Varint;
  /// Without the tag and the length. Empty for a varint.
  std::span<const std::byte> payload;
};

class WireReader {
 public:
  enum class Status : uint8_t { Read, Finished, Cut, Malformed };

  /// Reads at most the 2 GiB that a message can have.
  explicit WireReader(std::span<const std::byte> message);

  /// Steps over one field. If that is cut, `field` still has its number, or 0, and its type.
  Status next(WireField& field);
  size_t position() const { return stream_.CurrentPosition(); }

 private:
  Status failure() const;

  std::span<const std::byte> message_;
  google::protobuf::io::CodedInputStream stream_;
};

/// Calls `visit` with each field, as far as the message is undamaged.
template <class Visit>
void for_each_field(std::span<const std::byte> message, const Visit& visit) {
  WireReader reader(message);
  for (WireField field; reader.next(field) == WireReader::Status::Read;) visit(field);
}

/// Parses `bytes` into `message`, except for the fields numbered `held`, which it returns as views.
/// Throws `FileError` if the bytes are cut short or damaged.
std::vector<WireField> parse_except(std::span<const std::byte> bytes,
                                    std::initializer_list<int> held,
                                    google::protobuf::MessageLite& message);

}  // namespace graft::serialization
