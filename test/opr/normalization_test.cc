// Batch normalization and softmax.
#include <algorithm>
#include <cmath>

#include "graft/opr/batch_norm.h"
#include "graft/opr/fused_batch_norm.h"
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

  // The first `nr_images` are `image` and the others are vectors.
  template <size_t count = 5>
  std::array<TensorShape, count> shapes(const TensorShape& image, int nr_images = 1) const {
    std::array<TensorShape, count> all;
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

TEST(FusedBatchNorm, StatisticsAreThoseOfTraining) {
  const BatchNormTraining::Param param{Format::NHWC, epsilon, 0.75, true};
  const Channels channels{param.format};
  check_all<3, 4>([&](Vars in) { return BatchStatistics::make(in, param); },
                  [&](Numbers in) {
                    const Arrays all = trained(param, {in[0], in[1], in[1], in[1], in[2]});
                    return Arrays(all.begin() + 1, all.end());
                  })
      .run(channels.shapes<3>({2, 3, 2, 2}))
      .run(channels.shapes<3>({5, 2}))
      .run(channels.shapes<3>({1, 3}));
}

// Inputs that keep the normalized values clear of the limits of a clip from -1 to 1: x is near 0 or
// beyond 4, and the vectors at `first` and after it change it little.
template <class Checker>
Checker& clear_of_limits(Checker& checker, size_t first) {
  using namespace generators;
  return checker.set_input_generator(first - 1, away_from({-2.25, 2.25}, 1.75, normal(0, 2)))
      .set_input_generator(first, uniform(0.8, 1))
      .set_input_generator(first + 1, uniform(-0.1, 0.1))
      .set_input_generator(first + 2, uniform(-0.1, 0.1))
      .set_input_generator(first + 3, uniform(1, 2));
}

TEST(FusedBatchNorm, ClipsAfterTheResidual) {
  const Channels channels{Format::NCHW};
  auto checker = check<6>(
      [&](Vars in) {
        return BatchNormClip::make({in[1], in[2], in[3], in[4], in[5], in[0]},
                                   {{channels.format, epsilon}, -1, 1})[0];
      },
      [&](Numbers in) {
        const Array y = channels.normalized(in[1], in[2], in[3], in[4], in[5]);
        return Array(y.shape, [&](const Index& i) { return std::clamp(y[i] + in[0][i], -1., 1.); });
      });
  clear_of_limits(checker, 2)
      .set_input_generator(0, generators::uniform(-0.1, 0.1))
      .run(channels.shapes<6>({2, 3, 2, 2}, 2))
      .run(channels.shapes<6>({3, 2}, 2))
      .run(channels.shapes<6>({0, 2, 3}, 2));
}

TEST(FusedBatchNorm, BackwardPassesTheGradientOfWhatWasNotClipped) {
  const Channels channels{Format::NHWC};
  auto checker = check_all<6, 3>(
      [&](Vars in) {
        return BatchNormClipBackward::make(in, {{{channels.format, epsilon}, -1, 1}});
      },
      [&](Numbers in) {
        const Array y = channels.normalized(in[1], in[2], in[3], in[4], in[5]);
        const Array g(y.shape, [&](const Index& i) { return std::abs(y[i]) < 1 ? in[0][i] : 0; });
        return backward({channels.format, epsilon}, {g, in[1], in[2], in[4], in[5]});
      });
  clear_of_limits(checker, 2)
      .run(channels.shapes<6>({2, 3, 2, 2}, 2))
      .run(channels.shapes<6>({3, 2}, 2))
      .run(channels.shapes<6>({1, 2, 3}, 2));
}

// For windows of two pixels along the only spatial axis of an NHWC image.
const dnn::Pooling::Param pairs{.format = Format::NHWC, .window = {2}, .strides = {2}};

bool is_chosen(const Array& x, const Array& scale, const Index& i) {
  return (x[i] - x[with(i, 1, i[1] ^ 1)]) * scale.values[i[2]] > 0;
}

TEST(FusedBatchNorm, SignedPoolingTakesTheMinimumForANegativeScale) {
  check<2>([](Vars in) { return SignedMaxPooling::make(in, pairs)[0]; },
           [](Numbers in) {
             return Array(with(in[0].shape, 1, in[0].shape[1] / 2), [&](const Index& i) {
               const Index first = with(i, 1, 2 * i[1]);
               return in[0][is_chosen(in[0], in[1], first) ? first : with(i, 1, 2 * i[1] + 1)];
             });
           })
      .set_input_generator(0, generators::distinct())
      .set_input_generator(1, generators::distinct())
      .run({{{2, 4, 3}, {3}}})
      .run({{{1, 2, 9}, {9}}})
      .run({{{3, 6, 2}, {2}}});
}

TEST(FusedBatchNorm, PooledBackwardAddsWhatFlowsThroughTheStatistics) {
  const Channels channels{Format::NHWC};
  const auto shapes = [&](const TensorShape& x) {
    auto all = channels.shapes<7>(x, 2);
    all[0] = with(x, 1, x[1] / 2);
    return all;
  };
  check<7>([](Vars in) { return PooledBatchNormBackward::make(in, {pairs, epsilon})[0]; },
           [&](Numbers in) {
             const Array shared = channels.normalized(in[1], in[5], in[6], in[3], in[4]);
             return Array(in[1].shape, [&](const Index& i) {
               const double own = is_chosen(in[1], in[2], i) ? in[0][with(i, 1, i[1] / 2)] : 0;
               return own - shared[i] / channels.samples(in[1]) * channels.at(in[2], i) /
                                std::sqrt(channels.at(in[4], i) + epsilon);
             });
           })
      .set_input_generator(1, generators::distinct())
      .set_input_generator(2, generators::distinct())
      .set_input_generator(4, generators::uniform(1, 3))
      .run(shapes({2, 4, 3}))
      .run(shapes({1, 2, 9}))
      .run(shapes({3, 6, 2}));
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
