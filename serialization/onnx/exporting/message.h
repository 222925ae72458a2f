#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "graft/serialization/file.h"

namespace graft::serialization::exporting {

/// A protobuf message that is being written. It refers to tensors, and reads their elements only
/// as it goes to a file, one tensor at a time.
class Message {
 public:
  Message& integer(int field, int64_t value);
  Message& real(int field, float value);
  Message& text(int field, std::string_view value);
  Message& nested(int field, const Message& value);
  Message& elements(int field, const HostTensorND& value);

  /// These append bytes that are no field.
  void append(std::string_view bytes);
  void append(const HostTensorND& tensor);
  /// Appends the fields of `other`.
  void append(const Message& other);

  uint64_t size() const { return size_; }
  void write(OutputFile& file) const;

 private:
  struct Piece {
    std::string bytes;
    HostTensorND tensor;
  };

  void varint(uint64_t value);
  void delimit(int field, uint64_t length);

  std::vector<Piece> pieces_;
  /// What follows the pieces.
  std::string tail_;
  uint64_t size_ = 0;
};

}  // namespace graft::serialization::exporting
