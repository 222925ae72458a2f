// A Paddle program, whichever format it came in. Operators, slots and attributes have their legacy
// names, and a tensor that stands in for an attribute is an input under that attribute's name.
#pragma once

#include <map>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "graft/graph/shape.h"

namespace graft::serialization::paddle {

using Names = std::vector<std::string>;
template <class T>
using ByName = std::map<std::string, T, std::less<>>;

/// A single number is a list of one, and a boolean is an integer.
using Attribute = std::variant<std::vector<int64_t>, std::vector<double>, std::string>;

struct Operation {
  std::string type;
  /// The type as the file spells it, for messages.
  std::string spelling;
  std::string name;
  /// The variables in each slot. No slot is empty.
  ByName<Names> inputs;
  ByName<Names> outputs;
  ByName<Attribute> attributes;
};

struct Declaration {
  /// As `dtype_from_name` takes it.
  std::string element_type;
  Shape shape = Shape::unknown();
};

struct Program {
  struct Port {
    std::string name;
    Declaration declared;
  };
  struct Output {
    std::string name;
    std::string variable;
  };

  std::vector<Port> inputs;
  std::vector<Output> outputs;
  /// In the order that their file has.
  ByName<Declaration> weights;
  /// In the order of execution. A later one may assign a variable again.
  std::vector<Operation> operations;
  /// The operators in the bodies of branches and loops, without their operands.
  std::vector<Operation> nested;
  std::map<std::string, std::string> metadata;
};

bool starts_as_legacy_program(std::span<const std::byte> bytes);
bool starts_as_json_program(std::span<const std::byte> bytes);

/// These throw `FileError` on damage.
Program parse_legacy_program(std::span<const std::byte> bytes);
Program parse_json_program(std::span<const std::byte> bytes);

/// A legacy TensorDesc, which also heads each stored tensor.
Declaration parse_tensor_description(std::span<const std::byte> bytes);

/// "float32" and so on, for a number of the legacy format.
std::string element_type_name(int64_t code);
/// Throws `UnsupportedError` for a type that graft lacks.
DType dtype_from_name(std::string_view name);
/// Negative sizes are unknown. Throws `FileError` on too many.
Shape declared_shape(const std::vector<int64_t>& sizes);

}  // namespace graft::serialization::paddle
