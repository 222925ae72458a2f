#include "graft/dnn/optimizer_step.h"

#include <cmath>
#include <cstring>

#include "graft/dnn/error.h"
#include "graft/dnn/real_kernel.h"
#include "graft/dnn/simd/optimizer_step.h"
#include "graft/dnn/thread_pool.h"

namespace graft::dnn {
namespace {

using Factors = simd::StepFactors;

Factors factors_of(const OptimizerStep::Param& param, double rate, int64_t step, double scale) {
  const bool is_decoupled = param.rule == OptimizerRule::AdamW;
  Factors factors{.scale = scale,
                  .decay = is_decoupled ? 0 : param.weight_decay,
                  .shrink = is_decoupled ? 1 - rate * param.weight_decay : 1,
                  .rate = rate};
  if (param.rule == OptimizerRule::Sgd) {
    factors.momentum = param.momentum;
    factors.nesterov = param.nesterov;
    return factors;
  }
  GRAFT_CHECK(step >= 1, "expected a step that counts from 1, got ", step);
  factors.rate /= 1 - std::pow(param.beta1, step);
  factors.first_share = 1 - param.beta1;
  factors.beta2 = param.beta2;
  factors.second_share = 1 - param.beta2;
  factors.correction = 1 / std::sqrt(1 - std::pow(param.beta2, step));
  factors.epsilon = param.epsilon;
  return factors;
}

// A kernel that calls `update(factors, args)`, unless the step is to be skipped.
template <class Update>
Kernel guarded(const OptimizerStep::Param& param, const Problem& problem, Update update) {
  const size_t count = problem.outputs.size();
  return {[=, bytes = problem.outputs[0].bytes()](const KernelArgs& args) {
    const float scale = *args.input<float>(count + 3);
    if (std::isfinite(scale) && std::isfinite(*args.input<float>(count + 4))) {
      const int64_t step = *args.input<int64_t>(count + 2);
      update(factors_of(param, *args.input<float>(count + 1), step, scale), args);
      return;
    }
    for (size_t i = 0; i < count; ++i) {
      if (args.outputs[i] != args.inputs[i]) std::memcpy(args.outputs[i], args.inputs[i], bytes);
    }
  }};
}

template <class T>
void update_element(const Factors& f, size_t nr_states, const KernelArgs& args, size_t i) {
  const double weight = args.input<T>(0)[i];
  const double gradient = args.input<T>(nr_states + 1)[i] * f.scale + f.decay * weight;
  double direction = gradient;
  if (nr_states == 1) {
    const double velocity = f.momentum * args.input<T>(1)[i] + gradient;
    args.output<T>(1)[i] = static_cast<T>(velocity);
    direction = f.nesterov ? gradient + f.momentum * velocity : velocity;
  } else if (nr_states == 2) {
    const double first = std::lerp(double{args.input<T>(1)[i]}, gradient, f.first_share);
    const double second = f.beta2 * args.input<T>(2)[i] + f.second_share * gradient * gradient;
    args.output<T>(1)[i] = static_cast<T>(first);
    args.output<T>(2)[i] = static_cast<T>(second);
    direction = first / (std::sqrt(second) * f.correction + f.epsilon);
  }
  args.output<T>(0)[i] = static_cast<T>(weight * f.shrink - f.rate * direction);
}

Kernel bind_reference(const OptimizerStep::Param& param, const Problem& problem) {
  const size_t size = problem.outputs[0].total_nr_elems();
  return visit_real_type(problem.outputs[0].dtype, [&]<class T>() {
    return guarded(param, problem, [=](const Factors& factors, const KernelArgs& args) {
      for (size_t i = 0; i < size; ++i) update_element<T>(factors, param.nr_states(), args, i);
    });
  });
}

Kernel bind_simd(const OptimizerStep::Param& param, const Problem& problem) {
  const auto size = static_cast<int64_t>(problem.outputs[0].total_nr_elems());
  const int threads = threads_for(problem.threads, size);
  const simd::OptimizerStepFunction step = simd::optimizer_step_function();
  return guarded(param, problem, [=](const Factors& factors, const KernelArgs& args) {
    parallel_ranges(threads, size, [&](int64_t begin, int64_t end, int /*piece*/) {
      step(factors, param.nr_states(), args.inputs, args.outputs, begin, end);
    });
  });
}

}  // namespace

std::span<const Algorithm<OptimizerStep::Param>> OptimizerStep::algorithms() {
  static constexpr Algorithm<Param> all[] = {
      {"reference", claim<Priority::Reference>, bind_reference},
      {"simd", claim<Priority::Normal, gives_float32>, bind_simd},
  };
  return all;
}

}  // namespace graft::dnn
