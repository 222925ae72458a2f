// The operators of ONNX Runtime's own domain that its quantizer writes.
#include "test/serialization/onnx/model_builder.h"

namespace graft::onnx_test {
namespace {

HostTensorND bytes(const TensorShape& shape, const std::vector<uint8_t>& values) {
  return HostTensorND::of(shape, values);
}

// x stands for [-1, 0, 1, 4] with the scale "half" and the zero point "ten".
const HostTensorND x = bytes({1, 2, 2}, {8, 10, 12, 18});

void expect(const std::string& type, const Names& inputs, const Fields& attributes,
            const HostTensorND& expected, const HostTensorND& given = x) {
  SCOPED_TRACE(type);
  Names sizes;
  for (const int64_t size : given.shape()) sizes.push_back(std::to_string(size));
  const Fields graph =
      input("x", sizes, element_type(given.dtype())) + initializer("half", floats({}, {0.5})) +
      initializer("quarter", floats({}, {0.25})) + initializer("ten", bytes({}, {10})) +
      initializer("w", HostTensorND::of<int8_t>({2, 2}, {1, -2, 3, 4})) +
      initializer("scales", floats({2}, {1, 2})) +
      initializer("zeros", HostTensorND::of<int8_t>({2}, {0, 1})) +
      initializer("offsets", HostTensorND::of<int32_t>({2}, {6, -4})) +
      initializer("mask", HostTensorND::of<bool>({2}, {true, false})) +
      node(type, inputs, {"y"}, in_domain("com.microsoft") + attributes) + output("y");
  const Fields opset = bytes_field(8, bytes_field(1, "com.microsoft") + number_field(2, 1));
  expect_result(import_model(model(graph) + opset), {given}, expected);
}

TEST(OnnxRuntimeOperators, WorkOnTheRealValues) {
  const Names one{"x", "half", "ten", "quarter", "ten"};
  const Names two{"x", "half", "ten", "x", "quarter", "ten", "quarter", "ten"};
  expect("QLinearAdd", two, {}, bytes({1, 2, 2}, {4, 10, 16, 34}));
  expect("QLinearMul", two, {}, bytes({1, 2, 2}, {12, 10, 12, 42}));
  expect("QLinearWhere", {"mask", "x", "half", "ten", "x", "quarter", "ten", "quarter", "ten"}, {},
         bytes({1, 2, 2}, {6, 10, 14, 18}));
  expect("QLinearSigmoid", one, {}, bytes({1, 2, 2}, {11, 12, 13, 14}));
  expect("QLinearLeakyRelu", one, float_attribute("alpha", 0.5), bytes({1, 2, 2}, {8, 10, 14, 26}));
  expect("QLinearSoftmax", one, int_attribute("opset", 13), bytes({1, 2, 2}, {11, 13, 10, 14}));
  expect("QLinearSoftmax", one, int_attribute("opset", 11) + int_attribute("axis", 1),
         bytes({1, 2, 2}, {10, 10, 10, 14}));
  expect("QLinearGlobalAveragePool", one, {}, bytes({1, 2, 1}, {8, 20}));
  expect("QLinearGlobalAveragePool", one, int_attribute("channels_last", 1),
         bytes({1, 1, 2}, {10, 18}));
  expect("QLinearAveragePool", one, ints_attribute("kernel_shape", {2}), bytes({1, 2, 1}, {8, 20}));
  expect("QLinearConcat", {"quarter", "ten", "x", "half", "ten", "x", "quarter", "ten"},
         int_attribute("axis", 1), bytes({1, 4, 2}, {6, 10, 14, 26, 8, 10, 12, 18}));
}

TEST(OnnxRuntimeOperators, MultiplyMatrices) {
  // The sums of [[-2, 0], [2, 8]] times [[1, -3], [3, 3]] are [[-2, 6], [26, 18]].
  const HostTensorND a = x.reshaped({2, 2});
  expect("QGemm", {"x", "half", "ten", "w", "scales", "zeros", "offsets"}, {},
         floats({2, 2}, {2, 2, 16, 14}), a);
  // Transposed, the weights are [[1, 2], [-2, 3]].
  expect("QGemm", {"x", "half", "ten", "w", "scales", "zeros", "", "quarter", "ten"},
         int_attribute("transB", 1) + float_attribute("alpha", 0.5), bytes({2, 2}, {8, 2, 0, 66}),
         a);
  expect("MatMulIntegerToFloat", {"x", "w", "half", "scales", "ten", "zeros", "scales"}, {},
         floats({2, 2}, {0, 8, 14, 20}), a);
  expect("DynamicQuantizeMatMul", {"x", "w", "scales", "zeros"}, {}, floats({1, 2}, {745, 1530}),
         floats({1, 2}, {-5, 250}));
}

}  // namespace
}  // namespace graft::onnx_test
