// Enlarges the middle square of a photograph with the ONNX model zoo's super-resolution-10, which
// takes 224 x 224 luma and gives 672 x 672. The eye is less keen on chroma, so bicubic does for it.
//
//   enlarge_photograph MODEL PICTURE OUT.png

#include <iostream>

#include "graft/examples/picture_graph.h"
#include "graft/graft.h"

namespace examples {
namespace {

using namespace graft;

constexpr int64_t small_side = 224;

// Multiplies each pixel by a 3 x 3 matrix.
SymbolVar mix_channels(SymbolVar picture, const std::vector<float>& matrix) {
  const auto filter = HostTensorND::of<float>({3, 3, 1, 1}, matrix);
  return opr::Convolution::make(picture, opr::ImmutableTensor::make(picture.graph(), filter));
}

// JPEG's YCbCr, with chroma around 0.
SymbolVar to_luma_and_chroma(SymbolVar rgb) {
  return mix_channels(rgb, {0.299F, 0.587F, 0.114F,        //
                            -0.168736F, -0.331264F, 0.5F,  //
                            0.5F, -0.418688F, -0.081312F});
}

SymbolVar to_rgb(SymbolVar luma_and_chroma) {
  return mix_channels(luma_and_chroma, {1, 0, 1.402F,               //
                                        1, -0.344136F, -0.714136F,  //
                                        1, 1.772F, 0});
}

HostTensorND enlarge(Model& model, const HostTensorND& photograph) {
  const int64_t side = std::min(photograph.shape(2), photograph.shape(3));
  const HostTensorND small = computed(photograph, [&](SymbolVar rgb) {
    return to_luma_and_chroma(
        opr::Resize::to_sizes(middle(rgb, side, side), {small_side, small_side}, bicubic()));
  });
  const HostTensorND luma =
      computed(small, [](SymbolVar x) { return opr::Slice::make(x, {{.axis = 1, .end = 1}}); });

  const HostTensorND large_luma = model.run({{model.inputs().at(0).name, luma}})[0];

  return computed(small, [&](SymbolVar x) {
    const SymbolVar chroma =
        opr::Resize::by_scales(opr::Slice::make(x, {{.axis = 1, .start = 1}}), {3, 3}, bicubic());
    return to_rgb(
        opr::Concat::make({opr::ImmutableTensor::make(x.graph(), large_luma), chroma}, 1));
  });
}

}  // namespace
}  // namespace examples

int main(int argc, char** argv) try {
  GRAFT_CHECK(argc == 4, "usage: enlarge_photograph MODEL PICTURE OUT.png");
  graft::Model model = graft::Model::open(argv[1]);
  const auto photograph = graft::serialization::load_picture(argv[2], {.channels = 3});
  graft::serialization::save_png(examples::enlarge(model, photograph), argv[3]);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
