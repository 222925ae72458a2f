// A file as a tree of numbers and texts, so that one mutator serves every format.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "graft/dnn/layout.h"

namespace graft::fuzz {

struct Tree {
  enum class Kind : uint8_t {
    Record,
    /// A size, an axis, a count.
    Integer,
    /// An integer that stands for something: a type, a variable, a flag.
    Code,
    Real,
    Text,
  };

  Kind kind = Kind::Record;
  /// What it is to its parent. Trees of one role can replace each other.
  std::string role;
  int64_t integer = 0;
  double real = 0;
  std::string text;
  std::vector<Tree> children;
  /// For the syntax's own use.
  int tag = 0;
  /// This text names its parent, as an operator's type or an attribute's name does.
  bool is_label = false;

  /// These append a child and return it.
  Tree& add(std::string_view child_role);
  Tree& add_integer(std::string_view child_role, int64_t value, Kind as = Kind::Integer);
  Tree& add_real(std::string_view child_role, double value);
  Tree& add_text(std::string_view child_role, std::string_view value);

  /// The first child of that role, or an empty tree.
  const Tree& operator[](std::string_view child_role) const;
  /// The integers of all the children of that role.
  std::vector<int64_t> integers(std::string_view child_role) const;

  friend bool operator==(const Tree& a, const Tree& b) = default;
};

/// Appends the first few elements of a tensor to `tree`.
void add_elements(Tree& tree, std::string_view bytes, DType dtype);
/// Those elements again and again, as far as `sizes` ask. Empty if they ask for much.
std::string repeated_elements(const Tree& tree, const std::vector<int64_t>& sizes, DType dtype);

/// How a format's bytes and trees correspond.
struct Syntax {
  /// Throws `Error` if the bytes are not well formed.
  Tree (*decode)(std::string_view bytes);
  /// Gives right lengths, offsets and checksums, whatever the tree holds.
  std::string (*encode)(const Tree& tree);
  /// Mends the checksum of changed bytes. Null for a format that has none.
  void (*reseal)(std::string& bytes) = nullptr;
};

extern const Syntax graft_syntax;
/// A model or a tensor.
extern const Syntax onnx_syntax;
extern const Syntax paddle_legacy_syntax;
extern const Syntax paddle_json_syntax;
extern const Syntax npy_syntax;
extern const Syntax fast_run_syntax;

}  // namespace graft::fuzz
