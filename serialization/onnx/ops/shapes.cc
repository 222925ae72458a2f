// The operators that read or change a shape and move no elements.
#include "graft/opr/reduce.h"
#include "graft/opr/reshape.h"
#include "graft/serialization/onnx/ops/families.h"
#include "graft/serialization/onnx/ops/operands.h"
#include "graft/serialization/onnx/ops/sizes.h"

namespace graft::serialization::onnx {
namespace {

SymbolVar required_list(OnnxNode& node, std::string_view attribute) {
  const SymbolVar list = integer_list(node, attribute, 1);
  GRAFT_CHECK(list, "expected the ", attribute, " as an attribute or as input 1, got neither");
  return list;
}

}  // namespace

void add_shapes(ConverterTable& table) {
  table.add("Flatten",
            [](OnnxNode& node) { return as_matrix(node.input(0), node.integer("axis", 1)); });
  table.add("Reshape", [](OnnxNode& node) {
    const opr::Reshape::Param param{.zero_copies = !node.flag("allowzero")};
    return opr::Reshape::make(node.input(0), required_list(node, "shape"), param);
  });
  table.add("Shape", [](OnnxNode& node) {
    return sizes_of(node.input(0), node.integer("start", 0), node.integer("end", INT64_MAX));
  });
  table.add("Size", [](OnnxNode& node) { return opr::nr_elements(node.input(0), DType::Int64); });
  table.add("Squeeze", [](OnnxNode& node) {
    const SymbolVar axes = integer_list(node, "axes", 1);
    const bool means_all = node.has("axes") && is_absent(axes);
    return opr::Squeeze::make(node.input(0), means_all ? SymbolVar() : axes);
  });
  table.add("Unsqueeze", [](OnnxNode& node) {
    return opr::Unsqueeze::make(node.input(0), required_list(node, "axes"));
  });
}

}  // namespace graft::serialization::onnx
