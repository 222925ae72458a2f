// The legacy names of the operators in JSON programs, whose operands have only their places.
#pragma once

#include "graft/serialization/paddle/program.h"

namespace graft::serialization::paddle {

struct JsonSignature {
  std::string type;
  /// The slot of each operand, and of the results that matter. "_" is one that does not.
  Names operands;
  Names results;
  /// Legacy names of attributes, by their new ones.
  ByName<std::string> attributes;
};

/// Null for an operator that graft does not know.
const JsonSignature* find_json_signature(std::string_view name);

}  // namespace graft::serialization::paddle
