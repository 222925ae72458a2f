// The converters of the operators that hold graphs, or take or give more than tensors.
#pragma once

#include "graft/serialization/onnx/translator.h"

namespace graft::serialization::onnx {

/// It reads attributes and plain inputs from `node`, and other inputs from `call`.
using StructuralConverter = ValueList (*)(Call& call, OnnxNode& node);
/// By operator type, in the default domain.
using StructuralTable = std::map<std::string, StructuralConverter>;

const StructuralTable& structural_converters();

void add_branches_and_loops(StructuralTable& table);
void add_containers(StructuralTable& table);

}  // namespace graft::serialization::onnx
