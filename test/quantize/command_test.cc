#include <gmock/gmock.h>

#include "graft/model/formats.h"
#include "graft/serialization/npy.h"
#include "graft/serialization/picture.h"
#include "graft/test/program.h"
#include "graft/test/quantize/networks.h"

namespace graft::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;

class QuantizeCommand : public testing::Test {
 protected:
  QuantizeCommand() {
    write_network(network, folder / "float.graft");
    serialization::save_npy(images, folder / "images.npy");
  }

  Outcome quantize(std::vector<std::string> options, int status = 0,
                   const std::string& model = "float.graft") {
    options.insert(options.begin(), {"quantize", model, "out.graft"});
    const Outcome outcome = run_program("GRAFT", folder.path(), options);
    EXPECT_EQ(outcome.status, status) << outcome.err;
    return outcome;
  }

  double error() {
    return relative_error(output_of(network, images),
                          output_of(read_network(folder / "out.graft"), images));
  }

  ScratchFolder folder;
  Network network = residual_network();
  HostTensorND images = noise({8, 3, 12, 12}, 1, 0.1, 0.5);
};

TEST_F(QuantizeCommand, CalibratesOnArraysAndPrintsATable) {
  const Outcome good =
      quantize({"--calibration", "images.npy", "images.npy", "--skip-conv-layers", "0,2"});
  EXPECT_THAT(good.err, HasSubstr("calibrating: 16 of 16"));
  EXPECT_THAT(good.out, AllOf(ContainsRegex("left +convolution +- .* skipped"),
                              ContainsRegex("head +dense( +[0-9.]+){3} +quantized"),
                              HasSubstr("output error: 0.0")));
  EXPECT_LT(error(), 0.03);
}

TEST_F(QuantizeCommand, CalibratesOnAFolderOfPictures) {
  std::filesystem::create_directory(folder / "pictures");
  for (int i = 0; i < 8; ++i) {
    serialization::save_png(Samples(images).take(i, 1), folder / cat("pictures/", i, ".png"));
  }
  EXPECT_THAT(quantize({"--calibration", "pictures", "--no-report", "--json"}).out,
              AllOf(HasSubstr("\"state\": \"quantized\""), HasSubstr("\"snr_db\": null")));
  EXPECT_LT(error(), 0.03);
}

TEST_F(QuantizeCommand, RealizesASimulationAndRefusesToQuantizeTwice) {
  quantize({"--calibrate-mode", "global-scale", "--do-simulation"});
  EXPECT_THAT(quantize({"--dynamic"}, 1, "out.graft").err, HasSubstr("--realize"));
  quantize({"--realize", "--weight-bits", "4"}, 2, "out.graft");
  quantize({"--realize"}, 0, "out.graft");
  EXPECT_LT(error(), 0.05);
  EXPECT_THAT(quantize({"--dynamic"}, 1, "out.graft").err, HasSubstr("quantized already"));
}

TEST_F(QuantizeCommand, NamesBadDataAndWritesNothing) {
  serialization::save_npy(HostTensorND({0, 3, 12, 12}), folder / "empty.npy");
  serialization::save_npy(noise({4, 3, 12}, 1), folder / "flat.npy");
  serialization::save_npy(HostTensorND::full({1, 3, 12, 12}, INFINITY), folder / "wild.npy");
  for (const char* file : {"empty.npy", "flat.npy", "wild.npy"}) {
    EXPECT_THAT(quantize({"--calibration", file}, 1).err, HasSubstr("'x'")) << file;
  }
  EXPECT_THAT(quantize({}, 1).err, HasSubstr("needs calibration data"));
  EXPECT_THAT(quantize({"--rounding", "down"}, 2).err, HasSubstr("expected 'even' or 'upward'"));
  EXPECT_THAT(quantize({"--percentile", "101"}, 2).err, HasSubstr("percentile"));
  EXPECT_FALSE(exists(folder / "out.graft"));
}

}  // namespace
}  // namespace graft::test
