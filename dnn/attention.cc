#include "graft/dnn/attention.h"

#include <algorithm>
#include <cmath>

#include "graft/dnn/attention_blocks.h"
#include "graft/dnn/attention_geometry.h"
#include "graft/dnn/claim.h"
#include "graft/dnn/real_kernel.h"

namespace graft::dnn {
namespace {

template <class T>
struct Reference {
  double score(const KernelArgs& args, int64_t head, int64_t i, int64_t j) const {
    double sum = 0;
    for (int64_t l = 0; l < g.depth; ++l) {
      sum += static_cast<double>(args.input<T>(0)[g.q.at(head, i, l)]) *
             args.input<T>(1)[g.k.at(head, j, l)];
    }
    // In the tensors' type, so that a huge mask absorbs the score as it does there.
    auto result = static_cast<T>(sum * param.scale);
    for (size_t m = 0; m < g.masks.size(); ++m) {
      const int64_t place = g.masks[m].at(head, i, j);
      if (g.masks[m].heads.dtype != DType::Bool) {
        result += args.input<T>(Attention::first_mask + m)[place];
      } else if (args.input<uint8_t>(Attention::first_mask + m)[place] == 0) {
        result = param.fill;
      }
    }
    return result;
  }

  void operator()(const KernelArgs& args) const {
    const std::span weights(reinterpret_cast<double*>(args.workspace), g.keys);
    for (int64_t row = 0; row < g.heads * g.queries; ++row) {
      const int64_t head = row / g.queries;
      const int64_t i = row % g.queries;
      double largest = -std::numeric_limits<double>::infinity();
      double sum = 0;
      for (int64_t j = 0; j < g.keys; ++j) {
        weights[j] = score(args, head, i, j);
        largest = std::max(largest, weights[j]);
      }
      for (double& weight : weights) {
        weight = std::exp(weight - largest);
        sum += weight;
      }
      for (double& weight : weights) weight = param.zero_nan && std::isnan(sum) ? 0 : weight / sum;
      for (int64_t l = 0; l < g.width; ++l) {
        double y = 0;
        for (int64_t j = 0; j < g.keys; ++j) y += weights[j] * args.input<T>(2)[g.v.at(head, j, l)];
        args.output<T>(0)[g.y.at(head, i, l)] = static_cast<T>(y);
      }
    }
  }

  Attention::Param param;
  AttentionGeometry g;
};

Kernel bind_reference(const Attention::Param& param, const Problem& problem) {
  const AttentionGeometry g(param, problem);
  return visit_real_type(problem.outputs[0].dtype, [&]<class T>() {
    return Kernel{.run = Reference<T>{param, g},
                  .workspace_bytes = g.keys * sizeof(double),
                  .flops = g.flops()};
  });
}

}  // namespace

std::span<const Algorithm<Attention::Param>> Attention::algorithms() {
  static constexpr Algorithm<Param> list[] = {
      {"reference", claim<Priority::Reference, gives_float32_or_float64>, bind_reference},
      {"blocks", claim<Priority::Normal, gives_float32>, bind_attention_blocks},
  };
  return list;
}

}  // namespace graft::dnn
