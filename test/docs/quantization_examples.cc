#include "graft/graft.h"
#include "graft/test/scratch_folder.h"

using namespace graft;

TEST(Docs, QuantizesANetwork) {
  const ScratchFolder folder;
  const HostTensorND images = *HostTensorGenerator<>()({8, 3, 6, 6});
  ComputingGraph graph;
  const SymbolVar x = opr::Host2DeviceCopy::make(graph, {DType::Float32, {1, 3, 6, 6}}, "x");
  const SymbolVar filter =
      opr::ImmutableTensor::make(graph, *HostTensorGenerator<>()({4, 3, 3, 3}));
  const Network network = Network::of({opr::Convolution::make(x, filter)});

  const Calibration samples = Calibration::of(network, {{"x", Samples(images)}});
  const Quantized result = quantize(network, {.weight_bits = 7, .report = true}, samples);
  write_network(result.network, folder / "int8.graft");
  EXPECT_LT(result.report.error.value_or(1), 0.03);
}
