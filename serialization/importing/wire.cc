#include "graft/serialization/importing/wire.h"

#include <algorithm>
#include <climits>

#include "graft/dnn/error.h"

namespace graft::serialization {
namespace {

using Bytes = std::span<const std::byte>;
using Status = WireReader::Status;

const uint8_t* data_of(Bytes bytes) { return reinterpret_cast<const uint8_t*>(bytes.data()); }

[[noreturn]] void fail_damaged(const google::protobuf::MessageLite& message) {
  const std::string_view type = message.GetTypeName();
  fail<FileError>("it is damaged: a ", type.substr(type.rfind('.') + 1), " cannot be parsed");
}

void merge(Bytes bytes, google::protobuf::MessageLite& message) {
  if (bytes.empty()) return;
  if (!message.MergeFromString({reinterpret_cast<const char*>(bytes.data()), bytes.size()})) {
    fail_damaged(message);
  }
}

}  // namespace

WireReader::WireReader(Bytes message)
    : message_(message.first(std::min<size_t>(message.size(), INT_MAX))),
      stream_(data_of(message_), static_cast<int>(message_.size())) {}

Status WireReader::failure() const {
  return position() == message_.size() ? Status::Cut : Status::Malformed;
}

Status WireReader::next(WireField& field) {
  field = {};
  if (position() == message_.size()) return Status::Finished;
  uint32_t tag = 0;
  if (!stream_.ReadVarint32(&tag)) return failure();
  field.number = static_cast<int>(tag >> 3);
  field.type = static_cast<WireType>(tag & 7);
  if (field.number == 0) return Status::Malformed;
  uint64_t size = 0;
  if (field.type == WireType::Varint || field.type == WireType::Delimited) {
    if (!stream_.ReadVarint64(&size)) return failure();
    if (field.type == WireType::Varint) return Status::Read;
  } else if (field.type == WireType::Fixed32 || field.type == WireType::Fixed64) {
    size = field.type == WireType::Fixed32 ? 4 : 8;
  } else {
    return Status::Malformed;
  }
  if (size > message_.size() - position()) return Status::Cut;
  field.payload = message_.subspan(position(), size);
  stream_.Skip(static_cast<int>(size));
  return Status::Read;
}

std::vector<WireField> parse_except(Bytes bytes, std::initializer_list<int> held,
                                    google::protobuf::MessageLite& message) {
  if (bytes.size() > INT_MAX) {
    fail<FileError>("expected a message under 2 GiB, with larger weights as external data, got ",
                    bytes.size(), " bytes");
  }
  std::vector<WireField> fields;
  WireReader reader(bytes);
  size_t unparsed = 0;
  for (WireField field;;) {
    const size_t start = reader.position();
    const Status status = reader.next(field);
    if (status == Status::Finished) break;
    if (status == Status::Malformed) fail_damaged(message);
    if (status == Status::Cut)
      fail<FileError>("it is cut short or damaged: a field runs past the end");
    if (std::ranges::find(held, field.number) == held.end()) continue;
    if (field.type == WireType::Varint) fail_damaged(message);
    merge(bytes.subspan(unparsed, start - unparsed), message);
    unparsed = reader.position();
    fields.push_back(field);
  }
  merge(bytes.subspan(unparsed), message);
  return fields;
}

}  // namespace graft::serialization
