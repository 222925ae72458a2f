// Writes small ONNX models, right and wrong, straight in protobuf's wire format, and runs them.
#pragma once

#include <string>
#include <vector>

#include "graft/graph/comparison.h"
#include "graft/serialization/onnx/import.h"
#include "graft/test/scratch_folder.h"
#include "graft/test/serialization/wire_format.h"

namespace graft::onnx_test {

/// Encoded fields. Joining two gives a message with the fields of both.
using Fields = std::string;
using Names = std::vector<std::string>;
using Ints = std::vector<int64_t>;
using Tensors = std::vector<HostTensorND>;

/// Numbers of element types.
enum ElementType : uint8_t {
  Float = 1,
  Uint8 = 2,
  Int8 = 3,
  Int32 = 6,
  Int64 = 7,
  String = 8,
  Bool = 9,
  Half = 10,
  BFloat16 = 16,
  Float8 = 17
};

ElementType element_type(DType dtype);

using wire_format::bytes_field;
using wire_format::number_field;

/// A TensorProto without elements, and one with raw data.
Fields tensor_header(const std::string& name, ElementType type, const Ints& sizes);
Fields tensor_proto(const std::string& name, const HostTensorND& value);

// The fields of a node.
Fields int_attribute(const std::string& name, int64_t value);
Fields ints_attribute(const std::string& name, const Ints& values);
Fields float_attribute(const std::string& name, float value);
Fields text_attribute(const std::string& name, const std::string& value);
Fields tensor_attribute(const std::string& name, const HostTensorND& value);
Fields graph_attribute(const std::string& name, const Fields& graph);
Fields reference_attribute(const std::string& name, const std::string& outer);
inline Fields named(const std::string& name) { return bytes_field(3, name); }
inline Fields in_domain(const std::string& domain) { return bytes_field(7, domain); }

/// A NodeProto.
Fields node_proto(const std::string& type, const Names& inputs, const Names& outputs,
                  const Fields& more = {});

// The fields of a graph. A size is a number or a name.
Fields node(const std::string& type, const Names& inputs, const Names& outputs,
            const Fields& more = {});
Fields input(const std::string& name, const Names& sizes, ElementType type = Float);
Fields output(const std::string& name);
Fields output(const std::string& name, const Names& sizes);
Fields initializer(const std::string& name, const HostTensorND& value);
inline Fields initializer(const Fields& tensor) { return bytes_field(5, tensor); }

// The fields of a model.
Fields model(const Fields& graph, int64_t opset = 17);
/// A function of the domain "local", from "a" to "b".
Fields function(const std::string& name, const std::vector<Fields>& nodes, const Fields& more = {});

/// Without `warnings`, any warning fails the test.
Network import_model(const Fields& model, serialization::ImportOptions options = {},
                     Names* warnings = nullptr);

Tensors run(const Network& network, const Tensors& inputs, int level = 2);

/// After a trip through a `.graft` file.
Network reloaded(const Network& network);

/// Checks the first output at level 0, optimized, and `reloaded`.
void expect_result(const Network& network, const Tensors& inputs, const HostTensorND& expected,
                   const Tolerance& tolerance = {.mixed = 1e-6});

inline HostTensorND floats(const TensorShape& shape, const std::vector<float>& values) {
  return HostTensorND::of(shape, values);
}
inline HostTensorND list(const Ints& values) { return HostTensorND::of({values.size()}, values); }
/// `first`, `first` + 1, and so on.
HostTensorND ramp(const TensorShape& shape, float first = 0);

}  // namespace graft::onnx_test
