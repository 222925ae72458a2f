// Batch normalization and softmax.
#include <cmath>

#include "graft/opr/batch_norm.h"
#include "graft/opr/softmax.h"
#include "test/opr/cases.h"
#include "test/opr/fixture.h"

namespace graft::test {
namespace {

using namespace opr;
using dnn::Format;

// Large enough that leaving it out would show.
constexpr float epsilon = 0.125;

// Images in one format, with vectors that have an element for each channel.
struct Channels {
  Format format;

  int axis(const Index& i) const { return dnn::channel_axis(format, i.ndim); }
  double at(const Array& vector, const Index& i) const { return vector.values.at(i[axis(i)]); }
  double samples(const Array& x) const {
    return static_cast<double>(x.values.size()) / static_cast<double>(x.shape[axis(x.shape)]);
  }

  Array sum(const TensorShape& shape, const std::function<double(const Index&)>& term) const {
    Array total(TensorShape{shape[axis(shape)]});
    for_each_index(shape, [&](const Index& i) { total.values[i[axis(i)]] += term(i); });
    return total;
  }

  Array normalized(const Array& x, const Array& scale, const Array& bias, const Array& mean,
                   const Array& variance) const {
    return {x.shape, [&](const Index& i) {
              return (x[i] - at(mean, i)) / std::sqrt(at(variance, i) + epsilon) * at(scale, i) +
                     at(bias, i);
            }};
  }

  // Five shapes, of which the first `nr_images` are `image` and the others are vectors.
  std::array<TensorShape, 5> shapes(const TensorShape& image, int nr_images = 1) const {
    std::array<TensorShape, 5> all;
    all.fill({image[axis(image)]});
    std::fill_n(all.begin(), nr_images, image);
    return all;
  }
};

TEST(BatchNorm, NormalizesByGivenStatistics) {
  for (const Channels channels : {Channels{Format::NCHW}, Channels{Format::NHWC}}) {
    const BatchNorm::Param param{channels.format, epsilon};
    check<5>([&](Vars in) { return BatchNorm::make(in[0], in[1], in[2], in[3], in[4], param); },
             [&](Numbers in) { return channels.normalized(in[0], in[1], in[2], in[3], in[4]); })
        .set_input_generator(4, generators::uniform(1, 3))
        .run(channels.shapes({2, 3, 2, 2}), twice)
        .run(channels.shapes({3, 2}), twice)
        .run(channels.shapes({0, 2, 3}), twice);
  }
}

Arrays trained(const BatchNormTraining::Param& param, Numbers in) {
  const Channels channels{param.format};
  const Array& x = in[0];
  const double n = channels.samples(x);
  const Array mean = channels.sum(x.shape, [&](const Index& i) { return x[i] / n; });
  const Array variance = channels.sum(
      x.shape, [&](const Index& i) { return std::pow(x[i] - channels.at(mean, i), 2) / n; });
  const auto blend = [&](const Array& old, const Array& batch, double factor) {
    return Array(old.shape, [&](const Index& c) {
      return old[c] * param.momentum + batch[c] * factor * (1 - param.momentum);
    });
  };
  return {channels.normalized(x, in[1], in[2], mean, variance), blend(in[3], mean, 1),
          blend(in[4], variance, param.unbiased && n > 1 ? n / (n - 1) : 1), mean, variance};
}

TEST(BatchNorm, TrainingHasGradientsThroughEveryOutput) {
  for (const BatchNormTraining::Param& param :
       {BatchNormTraining::Param{Format::NCHW, epsilon, 0.75, true},
        {Format::NHWC, epsilon, 0.25, false}}) {
    const Channels channels{param.format};
    check_all<5, 5>(
        [&](Vars in) {
          return BatchNormTraining::make(in[0], in[1], in[2], in[3], in[4], param)
              .y.owner()
              .outputs();
        },
        [&](Numbers in) { return trained(param, in); })
        .set_input_generator(0, generators::distinct(0.5))
        .run(channels.shapes({2, 3, 2, 2}), twice)
        .run(channels.shapes({5, 2}), twice)
        .run(channels.shapes({1, 3}), twice);
  }
}

Arrays backward(const BatchNormBackward::Param& param, Numbers in) {
  const Channels channels{param.format};
  const Array& g = in[0];
  const Array ones(in[2].shape, [](const Index&) { return 1; });
  const Array zeros(in[2].shape);
  const Array normal = channels.normalized(in[1], ones, zeros, in[3], in[4]);
  const Array of_scale = channels.sum(g.shape, [&](const Index& i) { return g[i] * normal[i]; });
  const Array of_bias = channels.sum(g.shape, [&](const Index& i) { return g[i]; });
  const Array centred(g.shape, [&](const Index& i) {
    const double shared = channels.at(of_bias, i) + normal[i] * channels.at(of_scale, i);
    return param.batch_statistics ? g[i] - shared / channels.samples(g) : g[i];
  });
  return {channels.normalized(centred, in[2], zeros, zeros, in[4]), of_scale, of_bias};
}

TEST(BatchNorm, BackwardMeetsItsFormula) {
  for (const BatchNormBackward::Param& param :
       {BatchNormBackward::Param{Format::NCHW, epsilon, true}, {Format::NHWC, epsilon, false}}) {
    const Channels channels{param.format};
    check_all<5, 3>(
        [&](Vars in) { return BatchNormBackward::make(in[0], in[1], in[2], in[3], in[4], param); },
        [&](Numbers in) { return backward(param, in); })
        .set_input_generator(4, generators::uniform(1, 3))
        .run(channels.shapes({2, 3, 2, 2}, 2))
        .run(channels.shapes({3, 2}, 2))
        .run(channels.shapes({0, 2, 3}, 2));
  }
}

Array softmax(const Array& x, const Softmax::Param& param) {
  const int64_t size = x.shape[param.axis < 0 ? param.axis + x.shape.ndim : param.axis];
  return {x.shape, [&](const Index& i) {
            double sum = 0;
            for (int64_t k = 0; k < size; ++k) sum += std::exp(x[with(i, param.axis, k)] - x[i]);
            return param.log ? -std::log(sum) : 1 / sum;
          }};
}

TEST(Softmax, NormalizesAnyAxis) {
  for (const Softmax::Param& param : {Softmax::Param{-1}, {1}, {-1, true}, {0, true}}) {
    check<1>([&](Vars in) { return Softmax::make(in[0], param); },
             [&](Numbers in) { return softmax(in[0], param); })
        .run({{{2, 3, 4}}}, twice)
        .run({{{3, 1}}}, twice)
        .run({{{2, 0}}}, twice);
  }
}

TEST(Softmax, TheFusedFormFlattensInNhwcOrder) {
  check<1>([](Vars in) { return SoftmaxTransposeReshape2d::make(in[0]); },
           [](Numbers in) {
             const TensorShape& shape = in[0].shape;
             return softmax(in[0], {1})
                 .transposed({0, 2, 3, 1})
                 .reshaped({shape[0], shape.product(1, 4)});
           })
      .run({{{2, 3, 2, 4}}}, twice)
      .run({{{3, 2, 1, 1}}}, twice)
      .run({{{0, 2, 3, 2}}}, twice);
}

using Normalizing = GraphTest;

TEST_F(Normalizing, SoftmaxIsStableAtTenThousand) {
  const SymbolVar x = input({3}, {1e4, -1e4, 1e4});
  const double half = std::log(0.5);
  EXPECT_TRUE(gives(Softmax::make(x), {3}, {0.5, 0, 0.5}));
  EXPECT_TRUE(gives(Softmax::make(x, {.log = true}), {3}, {half, half - 2e4, half}));
}

}  // namespace
}  // namespace graft::test
