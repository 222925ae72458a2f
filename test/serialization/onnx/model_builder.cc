#include "test/serialization/onnx/model_builder.h"

#include <numeric>

#include "graft/graph/context.h"
#include "graft/serialization/graft_file.h"

namespace graft::onnx_test {
namespace {

using wire_format::varint;

Fields attribute(const std::string& name, int kind, const Fields& value) {
  return bytes_field(5, bytes_field(1, name) + value + number_field(20, kind));
}

Fields value_info(const std::string& name, const Names& sizes, ElementType type) {
  Fields shape;
  for (const std::string& size : sizes) {
    const bool is_number = size.find_first_not_of("-0123456789") == std::string::npos;
    shape += bytes_field(1, is_number ? number_field(1, std::stoll(size)) : bytes_field(2, size));
  }
  return bytes_field(1, name) +
         bytes_field(2, bytes_field(1, number_field(1, type) + bytes_field(2, shape)));
}

}  // namespace

Fields tensor_header(const std::string& name, ElementType type, const Ints& sizes) {
  Fields fields;
  for (const int64_t size : sizes) fields += number_field(1, size);
  return fields + number_field(2, type) + bytes_field(8, name);
}

ElementType element_type(DType dtype) {
  const std::map<DType, ElementType> types = {
      {DType::Float32, Float}, {DType::Int32, Int32}, {DType::Int64, Int64}, {DType::Bool, Bool},
      {DType::Uint8, Uint8},   {DType::Int8, Int8},   {DType::Float16, Half}};
  return types.at(dtype);
}

Fields tensor_proto(const std::string& name, const HostTensorND& value) {
  return tensor_header(name, element_type(value.dtype()),
                       {value.shape().begin(), value.shape().end()}) +
         bytes_field(9, {static_cast<const char*>(value.raw_ptr()), value.bytes()});
}

Fields int_attribute(const std::string& name, int64_t value) {
  return attribute(name, 2, number_field(3, value));
}

Fields ints_attribute(const std::string& name, const Ints& values) {
  Fields fields;
  for (const int64_t value : values) fields += number_field(8, value);
  return attribute(name, 7, fields);
}

Fields float_attribute(const std::string& name, float value) {
  return attribute(name, 1, varint(2 << 3 | 5) + std::string(reinterpret_cast<char*>(&value), 4));
}

Fields text_attribute(const std::string& name, const std::string& value) {
  return attribute(name, 3, bytes_field(4, value));
}

Fields tensor_attribute(const std::string& name, const HostTensorND& value) {
  return attribute(name, 4, bytes_field(5, tensor_proto("", value)));
}

Fields graph_attribute(const std::string& name, const Fields& graph) {
  return attribute(name, 5, bytes_field(6, graph));
}

Fields reference_attribute(const std::string& name, const std::string& outer) {
  return attribute(name, 1, bytes_field(21, outer));
}

Fields node_proto(const std::string& type, const Names& inputs, const Names& outputs,
                  const Fields& more) {
  Fields fields;
  for (const std::string& name : inputs) fields += bytes_field(1, name);
  for (const std::string& name : outputs) fields += bytes_field(2, name);
  return fields + bytes_field(4, type) + more;
}

Fields node(const std::string& type, const Names& inputs, const Names& outputs,
            const Fields& more) {
  return bytes_field(1, node_proto(type, inputs, outputs, more));
}

Fields input(const std::string& name, const Names& sizes, ElementType type) {
  return bytes_field(11, value_info(name, sizes, type));
}

Fields output(const std::string& name) { return bytes_field(12, bytes_field(1, name)); }

Fields output(const std::string& name, const Names& sizes) {
  return bytes_field(12, value_info(name, sizes, Float));
}

Fields initializer(const std::string& name, const HostTensorND& value) {
  return initializer(tensor_proto(name, value));
}

Fields model(const Fields& graph, int64_t opset) {
  return number_field(1, 8) + bytes_field(7, graph) + bytes_field(8, number_field(2, opset)) +
         bytes_field(8, bytes_field(1, "local") + number_field(2, 3));
}

Fields function(const std::string& name, const std::vector<Fields>& nodes, const Fields& more) {
  Fields fields = bytes_field(1, name) + bytes_field(4, "a") + bytes_field(5, "b");
  for (const Fields& each : nodes) fields += bytes_field(7, each);
  return bytes_field(25, fields + bytes_field(10, "local") + more);
}

Network import_model(const Fields& model, serialization::ImportOptions options, Names* warnings) {
  options.warn = [&](const std::string& message) {
    ASSERT_NE(warnings, nullptr) << message;
    warnings->push_back(message);
  };
  return serialization::import_onnx(std::as_bytes(std::span(model)), options);
}

Tensors run(const Network& network, const Tensors& inputs, int level) {
  Context context(Executable::make(network, {.graph_opt_level = level, .threads = 1}));
  for (size_t i = 0; i < inputs.size(); ++i) context.set_input(i, inputs[i]);
  context.run();
  Tensors outputs;
  for (size_t i = 0; i < network.outputs.size(); ++i) outputs.push_back(context.output(i).clone());
  return outputs;
}

Network reloaded(const Network& network) {
  std::vector<uint8_t> bytes;
  serialization::save_graft(network, *serialization::OutputFile::make_vector_proxy(&bytes));
  return serialization::load_graft(
      *serialization::InputFile::make_mem_proxy(bytes.data(), bytes.size()));
}

void expect_result(const Network& network, const Tensors& inputs, const HostTensorND& expected,
                   const Tolerance& tolerance) {
  for (const int level : {0, 2}) {
    EXPECT_EQ(compare(expected, run(network, inputs, level)[0], tolerance).mismatch, std::nullopt)
        << "at level " << level;
  }
  EXPECT_EQ(compare(expected, run(reloaded(network), inputs)[0], tolerance).mismatch, std::nullopt)
      << "from .graft";
}

HostTensorND ramp(const TensorShape& shape, float first) {
  HostTensorND tensor(shape);
  std::iota(tensor.ptr<float>(), tensor.ptr<float>() + tensor.size(), first);
  return tensor;
}

}  // namespace graft::onnx_test
