// Trains a small network to enlarge pictures three times, saves it, loads it again, and compares it
// with bicubic resizing on a part of the picture that it has not seen.
//
//   train_super_resolution [PICTURE] [--steps N] [--output-dir DIR]

#include <unistd.h>

#include <charconv>
#include <chrono>
#include <cmath>
#include <indicators/progress_bar.hpp>
#include <iomanip>
#include <iostream>
#include <numbers>
#include <sstream>

#include "graft/examples/drawing.h"
#include "graft/examples/picture_graph.h"
#include "graft/graft.h"

namespace examples {
namespace {

using namespace graft;

constexpr int64_t scale = 3;
constexpr int64_t batch_size = 16;
constexpr int64_t patch_side = 16;
constexpr double training_seconds = 20;

// Three convolutions and a pixel shuffle, which learn what bicubic resizing misses. It takes one
// colour at a time: [N, 1, H, W] to [N, 1, 3 H, 3 W].
class Enlarger {
 public:
  explicit Enlarger(ComputingGraph& graph) {
    add_layer(graph, {32, 1, 5, 5}, 1);
    add_layer(graph, {16, 32, 3, 3}, 1);
    add_layer(graph, {scale * scale, 16, 3, 3}, 0);  // So that it starts out as good as bicubic.
  }

  // For pictures of any size.
  Network network() const {
    const TensorType type{DType::Float32, {Dim::named("N"), 1, Dim::named("H"), Dim::named("W")}};
    const SymbolVar small = opr::Host2DeviceCopy::make(parameters_.front().graph(), type, "small");
    return Network::of({enlarged(small).rename("large")});
  }

 private:
  SymbolVar enlarged(SymbolVar small) const {
    const SymbolVar detail = layer(2, opr::relu(layer(1, opr::relu(layer(0, small - 0.5)))));
    // The nine channels of each pixel become a block of 3 x 3.
    const SymbolVar split = opr::Concat::make({opr::integers(small.graph(), {-1, scale, scale}),
                                               opr::Slice::make(small.symshape(), {{.start = 2}})},
                                              0);
    const SymbolVar blocks = opr::Transpose::make(detail.reshape(split), {0, 3, 1, 4, 2});
    const SymbolVar smooth = opr::Resize::by_scales(small, {scale, scale}, bicubic());
    return smooth + blocks.reshape(smooth.symshape());
  }

  void add_layer(ComputingGraph& graph, const TensorShape& shape, double gain) {
    const double deviation = gain / std::sqrt(shape.product(1, 4));
    const auto filter = HostTensorGenerator<>{0, deviation}(shape);
    const auto bias = HostTensorND::zeros({shape[0], 1, 1});
    const size_t number = parameters_.size() / 2;
    parameters_.push_back(opr::SharedDeviceTensor::make(graph, *filter, cat("filter", number)));
    parameters_.push_back(opr::SharedDeviceTensor::make(graph, bias, cat("bias", number)));
  }

  SymbolVar layer(size_t number, SymbolVar x) const {
    return opr::Convolution::make(x, parameters_[2 * number], {.padding = dnn::Padding::SAME}) +
           parameters_[2 * number + 1];
  }

  SymbolVarArray parameters_;
};

// A picture, and the same at a third of its size. Training sees only the columns on the left.
struct Lesson {
  HostTensorND large;
  HostTensorND small;

  int64_t seen_columns() const { return small.shape(3) * 3 / 4; }
};

Lesson make_lesson(const HostTensorND& picture) {
  constexpr int64_t least_side = 2 * patch_side * scale;
  constexpr int64_t most_side = 1536;
  GRAFT_CHECK(std::min(picture.shape(2), picture.shape(3)) >= least_side,
              "expected a picture of at least ", least_side, 'x', least_side, " pixels, got ",
              picture.shape(3), 'x', picture.shape(2));
  const int64_t rows = std::min(picture.shape(2), most_side) / scale;
  const int64_t columns = std::min(picture.shape(3), most_side) / scale;
  if (std::max(picture.shape(2), picture.shape(3)) > most_side) {
    std::cerr << cat("Using the middle ", columns * scale, 'x', rows * scale, " pixels.\n");
  }
  const HostTensorND large =
      computed(picture, [&](SymbolVar x) { return middle(x, rows * scale, columns * scale); });
  return {large, computed(large, [&](SymbolVar x) {
            return opr::Resize::to_sizes(x, {rows, columns}, bicubic());
          })};
}

// A square of one colour, in one of its eight orientations. Places count the small picture's
// pixels.
struct Patch {
  int64_t colour;
  int64_t top;
  int64_t left;
  int64_t orientation;

  void copy(const HostTensorND& picture, int64_t zoom, float* target) const {
    const int64_t side = patch_side * zoom;
    const int64_t width = picture.shape(3);
    const float* corner =
        picture.ptr<float>() + (colour * picture.shape(2) + top * zoom) * width + left * zoom;
    for (int64_t i = 0; i < side; ++i) {
      const int64_t y = (orientation & 1) != 0 ? side - 1 - i : i;
      for (int64_t j = 0; j < side; ++j) {
        const int64_t x = (orientation & 2) != 0 ? side - 1 - j : j;
        *target++ = corner[(orientation & 4) != 0 ? x * width + y : y * width + x];
      }
    }
  }
};

void sample_batch(const Lesson& lesson, Random& random, HostTensorND& small, HostTensorND& large) {
  for (int64_t i = 0; i < batch_size; ++i) {
    const Patch patch{random.integer(0, 2), random.integer(0, lesson.small.shape(2) - patch_side),
                      random.integer(0, lesson.seen_columns() - patch_side), random.integer(0, 7)};
    patch.copy(lesson.small, 1, small.ptr<float>() + i * small.shape().product(1, 4));
    patch.copy(lesson.large, scale, large.ptr<float>() + i * large.shape().product(1, 4));
  }
}

std::string decibels(double mean_square_error) {
  const double psnr = -10 * std::log10(std::max(mean_square_error, 1e-10));
  return (std::ostringstream() << std::fixed << std::setprecision(2) << psnr << " dB").str();
}

// Trains for `steps`, or by the clock if that is 0.
Network learn(const Network& network, const Lesson& lesson, int64_t steps) {
  train::Trainer trainer(
      network, {.loss = train::Loss::MeanSquaredError, .optimizer = {.learning_rate = 3e-3}});
  HostTensorND small({batch_size, 1, patch_side, patch_side});
  HostTensorND large({batch_size, 1, patch_side * scale, patch_side * scale});

  namespace option = indicators::option;
  indicators::ProgressBar bar(option::PrefixText{"Training "}, option::BarWidth{30},
                              option::ShowPercentage{true}, option::Stream{std::cerr});
  const int percent_per_report = isatty(STDERR_FILENO) != 0 ? 1 : 20;
  const auto start = std::chrono::steady_clock::now();
  Random random(0);
  double progress = 0;
  double loss_sum = 0;
  for (int64_t step = 1, reported_step = 0; progress < 1; ++step) {
    sample_batch(lesson, random, small, large);
    const double rate_share = (1 + std::cos(std::numbers::pi * progress)) / 2;
    loss_sum += trainer.step({{{"small", small}}, large}, rate_share);

    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    progress = steps > 0 ? static_cast<double>(step) / static_cast<double>(steps)
                         : std::min(elapsed.count() / training_seconds, 1.0);
    const auto percent = static_cast<size_t>(progress * 100);
    if (percent < std::min<size_t>(bar.current() + percent_per_report, 100)) continue;
    const auto count = static_cast<double>(step - std::exchange(reported_step, step));
    bar.set_option(option::PostfixText{
        cat("step ", step, ", ", decibels(std::exchange(loss_sum, 0) / count))});
    bar.set_progress(percent);
  }
  return trainer.trained();
}

HostTensorND enlarge(Model& model, const HostTensorND& picture) {
  const HostTensorND colours = picture.reshaped({3, 1, picture.shape(2), picture.shape(3)});
  const HostTensorND large = model.run({{"small", colours}})["large"];
  return large.reshaped({1, 3, large.shape(2), large.shape(3)});
}

// The PSNR of `picture` in the columns that training did not see.
std::string unseen_psnr(const Lesson& lesson, const HostTensorND& picture) {
  const HostTensorND mean_square = computed(picture, [&](SymbolVar x) {
    const SymbolVar error =
        opr::clip(x, 0, 1) - opr::ImmutableTensor::make(x.graph(), lesson.large);
    return opr::reduce_mean(
        opr::Slice::make(error * error, {{.axis = 3, .start = lesson.seen_columns() * scale}}));
  });
  return decibels(*mean_square.ptr<float>());
}

struct Arguments {
  std::string picture;
  int64_t steps = 0;
  std::filesystem::path folder = "demo-output";
};

void run_demo(const Arguments& given) {
  const Lesson lesson = make_lesson(
      given.picture.empty() ? draw_shapes(384)
                            : serialization::load_picture(given.picture, {.channels = 3}));
  std::filesystem::create_directories(given.folder);
  const auto model_path = given.folder / "enlarger.graft";
  const auto sheet_path = given.folder / "comparison.png";
  const auto enlarged_path = given.folder / "enlarged.png";

  const auto graph = ComputingGraph::make();
  write_network(learn(Enlarger(*graph).network(), lesson, given.steps), model_path);

  Model model = Model::open(model_path);
  const HostTensorND learned = enlarge(model, lesson.small);
  const HostTensorND smooth = computed(lesson.small, [](SymbolVar x) {
    return opr::Resize::by_scales(x, {scale, scale}, bicubic());
  });
  const std::vector<Panel> panels = {{"bicubic " + unseen_psnr(lesson, smooth), smooth},
                                     {"graft   " + unseen_psnr(lesson, learned), learned},
                                     {"original", lesson.large}};
  serialization::save_png(draw_sheet(panels, lesson.seen_columns() * scale), sheet_path);
  serialization::save_png(enlarge(model, lesson.large), enlarged_path);

  std::cout << cat("PSNR on the right quarter, which training did not see:\n  ", panels[0].caption,
                   "\n  ", panels[1].caption, "\nWrote\n  ",  //
                   printable(sheet_path.string()),
                   "  the picture shrunk and enlarged both ways\n  ",
                   printable(enlarged_path.string()), "    the picture at three times its size\n  ",
                   printable(model_path.string()), "  the network\n");
}

std::optional<Arguments> parse(const std::vector<std::string>& words) {
  Arguments given;
  for (size_t i = 0; i < words.size(); ++i) {
    const bool has_value = i + 1 < words.size();
    if (words[i] == "--output-dir" && has_value) {
      given.folder = words[++i];
    } else if (words[i] == "--steps" && has_value) {
      const std::string& text = words[++i];
      const char* const end = text.data() + text.size();
      if (std::from_chars(text.data(), end, given.steps).ptr != end || given.steps < 1) return {};
    } else if (given.picture.empty() && !words[i].starts_with('-')) {
      given.picture = words[i];
    } else {
      return {};
    }
  }
  return given;
}

}  // namespace
}  // namespace examples

int main(int argc, char** argv) try {
  const auto given = examples::parse({argv + 1, argv + argc});
  if (!given) {
    std::cerr << "usage: ./dev demo [PICTURE] [--steps N] [--output-dir DIR]\n";
    return 2;
  }
  examples::run_demo(*given);
} catch (const std::exception& error) {
  std::cerr << "demo: " << error.what() << '\n';
  return 1;
}
