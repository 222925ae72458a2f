#include "graft/serialization/onnx/ops/operands.h"

#include "graft/opr/io.h"

namespace graft::serialization::onnx {

HostTensorND required_value(const OnnxNode& node, SymbolVar var, std::string_view what) {
  const std::optional<HostTensorND> value = known_value(var);
  if (!value) node.unsupported(cat("where ", what, " is not a constant"));
  return *value;
}

double required_number(const OnnxNode& node, SymbolVar var, std::string_view what) {
  const HostTensorND value = required_value(node, var, what);
  GRAFT_CHECK(value.size() == 1, "expected one element as ", what, ", got ", var.type());
  return value.to_vector<double>()[0];
}

int required_rank(const OnnxNode& node, SymbolVar x) {
  if (!x.type().shape.has_rank()) node.unsupported("on a tensor of unknown rank");
  return x.type().shape.rank();
}

SymbolVar integer_list(OnnxNode& node, std::string_view attribute, size_t input) {
  return node.has(attribute) ? opr::integers(node.graph(), node.integers(attribute))
                             : node.optional_input(input);
}

Shape filter_shape(OnnxNode& node, SymbolVar filter) {
  const std::vector<int64_t> kernel = node.integers("kernel_shape");
  const Shape& actual = filter.type().shape;
  if (kernel.empty()) return actual;
  Shape declared = Shape::of_rank(2);
  for (const int64_t size : kernel) declared.push_back(size);
  GRAFT_CHECK(!differ(declared, actual), "expected a filter that has the kernel_shape ", kernel,
              ", got ", actual);
  return merge(declared, actual);
}

}  // namespace graft::serialization::onnx
