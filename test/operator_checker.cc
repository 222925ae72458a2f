#include "graft/test/operator_checker.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <mutex>

#include "graft/dnn/widening.h"
#include "graft/graph/comparison.h"
#include "graft/opr/body_building.h"
#include "graft/opr/io.h"
#include "graft/test/failure.h"
#include "graft/test/graph_variants.h"
#include "graft/test/network_runner.h"

namespace graft {
namespace {

struct Coverage {
  std::mutex mutex;
  std::set<std::string> operators;
};

Coverage& coverage() {
  static Coverage instance;
  return instance;
}

}  // namespace

std::set<std::string> detail::checked_operators() {
  const std::scoped_lock lock(coverage().mutex);
  return coverage().operators;
}

namespace detail {
namespace {

constexpr int least_runs = 3;
constexpr int optimized_level = 2;

// The absolute term is for results that are zero but for rounding, as some gradients are.
Tolerance between_algorithms(DType dtype) {
  return {.absolute = 1e-6, .of_largest = 1e-4 + dnn::half_epsilon(dtype)};
}

void expect_close(const HostTensorND& expected, const HostTensorND& actual,
                  const Tolerance& tolerance, std::string_view what) {
  const Comparison comparison = compare(expected, actual, tolerance);
  GRAFT_CHECK(!comparison.mismatch, what, ": ", *comparison.mismatch);
}

template <class Action>
auto in_context(std::string_view context, const Action& action) {
  try {
    return action();
  } catch (Error& error) {
    error.add_context(context);
    throw;
  }
}

// The graph under test, or its gradients, and the functions that are compiled from it.
struct Stage {
  Network network;
  // For messages. An output with an empty title is compared with nothing.
  std::vector<std::string> input_titles;
  std::vector<std::string> output_titles;
  // What the next stage differentiates, and for what.
  std::vector<size_t> loss_outputs;
  std::vector<size_t> wrts;
  bool is_gradient = false;

  std::optional<NetworkRunner> plain;
  std::optional<NetworkRunner> loaded;
  std::optional<NetworkRunner> optimized;
  std::optional<NetworkRunner> precise;

  Tensors run(const Tensors& inputs) {
    if (!plain) plain.emplace(network, 0);
    return (*plain)(inputs);
  }

  void check_variants(const Tensors& inputs, const Tensors& expected) {
    const auto check = [&](std::string_view variant, bool exact, const auto& compute) {
      const Tensors actual = in_context(variant, compute);
      for (size_t i = 0; i < expected.size(); ++i) {
        if (output_titles[i].empty()) continue;
        expect_close(expected[i], actual[i],
                     exact ? Tolerance{} : between_algorithms(expected[i].dtype()),
                     cat(output_titles[i], " changes ", variant));
      }
    };
    check("after a dump and load", true, [&] {
      if (!loaded) loaded.emplace(dumped_and_loaded(network), 0);
      return (*loaded)(inputs);
    });
    check("when optimized", false, [&] {
      if (!optimized) optimized.emplace(network, optimized_level);
      return (*optimized)(inputs);
    });
    check("when optimized for fixed shapes", false, [&] {
      return NetworkRunner(with_fixed_shapes(network, inputs), optimized_level)(inputs);
    });
    if (CaseAuditor::installed != nullptr)
      CaseAuditor::installed->ran(network, inputs, expected, output_titles);
  }

  // Promotes `inputs` if the float64 copy runs and computes the same function. A kernel that takes
  // its elements for float32 without looking runs too, so the results are compared.
  bool try_float64(Tensors& inputs, const Tensors& outputs) {
    Tensors wide = inputs;
    for (HostTensorND& input : wide) {
      if (is_floating(input.dtype())) input = input.astype(DType::Float64);
    }
    try {
      if (!precise) precise.emplace(in_float64(network), 0);
      const Tensors results = (*precise)(wide);
      for (const size_t i : loss_outputs) {
        const Tolerance roughly{.absolute = 1e-3, .of_largest = 0.05};
        if (compare(outputs[i], results[i].astype(outputs[i].dtype()), roughly).mismatch) {
          return false;
        }
      }
    } catch (const Error&) {
      return false;
    }
    inputs = std::move(wide);
    return true;
  }

  Stage gradients() const {
    Stage next{differentiated(network, loss_outputs, wrts), input_titles};
    next.wrts = wrts;
    for (const size_t i : loss_outputs) {
      next.wrts.push_back(next.input_titles.size());
      next.input_titles.push_back(cat("the weights of output ", i));
    }
    for (const size_t i : wrts) {
      next.loss_outputs.push_back(next.output_titles.size());
      next.output_titles.push_back(
          cat(is_gradient ? "the second derivative for " : "the gradient for ", input_titles[i]));
    }
    for (size_t i = 0; i < wrts.size(); ++i) {
      next.output_titles.push_back(cat(next.output_titles[i], ", of twice the loss,"));
    }
    next.is_gradient = true;
    return next;
  }
};

}  // namespace

class OperatorChecker::State {
 public:
  explicit State(Case description) : description_(std::move(description)) {}

  Case& description() { return description_; }
  void forget_graphs() { stages_.clear(); }

  void run(std::span<const TensorShape> shapes, const CheckerRunOptions& options) {
    if (failed_) return;
    if (nr_runs_++ % 2 == 0) forget_graphs();
    const bool reuses = !stages_.empty();
    try {
      check(make_inputs(shapes), options);
    } catch (const std::exception& error) {
      failed_ = true;
      report_failure(cat("AutoOprChecker, run ", nr_runs_, " on the shapes ", shapes,
                         reuses ? " with the functions of the run before: " : ": ", error.what()));
    }
  }

  void finish() {
    if (!failed_ && nr_runs_ < least_runs) {
      report_failure(
          cat("AutoOprChecker: expected at least ", least_runs, " runs, got ", nr_runs_));
      return;
    }
    const std::scoped_lock lock(coverage().mutex);
    coverage().operators.merge(operators_);
  }

 private:
  Inputs make_inputs(std::span<const TensorShape> shapes) {
    Inputs inputs;
    for (size_t i = 0; i < shapes.size(); ++i) {
      inputs.push_back(std::make_shared<HostTensorND>(shapes[i], description_.inputs[i].dtype));
      description_.inputs[i].generator(*inputs.back(), random_);
    }
    if (description_.coordinator) description_.coordinator(inputs);
    return inputs;
  }

  Stage build(const Inputs& inputs) {
    Stage stage{{.graph = ComputingGraph::make()}};
    Network& network = stage.network;
    for (size_t i = 0; i < inputs.size(); ++i) {
      stage.input_titles.push_back(cat("input ", i));
      network.inputs.push_back(
          opr::Host2DeviceCopy::make(*network.graph, inputs[i], stage.input_titles.back()));
      if (description_.inputs[i].allow_grad && is_floating(inputs[i]->dtype())) {
        stage.wrts.push_back(i);
      }
    }
    const SymbolVarArray outputs = description_.build(network.inputs);
    SymbolVarArray checked;
    for (size_t i = 0; i < outputs.size(); ++i) {
      const auto [allow_grad, allow_check] = description_.outputs[i];
      GRAFT_CHECK(outputs[i], "the graph builder left output ", i, " null");
      network.outputs.push_back({cat("output ", i), outputs[i]});
      stage.output_titles.push_back(allow_check ? network.outputs.back().name : "");
      if (allow_grad && is_floating(outputs[i].dtype())) stage.loss_outputs.push_back(i);
      if (allow_check) checked.push_back(outputs[i]);
    }
    for (const OperatorNode* node : topological_order(checked)) {
      operators_.emplace(node->type_name());
    }
    return stage;
  }

  void check_reference(const Inputs& inputs, const Tensors& outputs,
                       const CheckerRunOptions& options) const {
    Tensors expected;
    for (const HostTensorND& output : outputs) expected.emplace_back(output.dtype());
    in_context("the reference", [&] { description_.reference(expected, inputs); });
    const double epsilon = std::numeric_limits<float>::epsilon();
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (!description_.outputs[i].allow_check) continue;
      const Tolerance tolerance{
          .absolute = epsilon * static_cast<double>(options.sum_length),
          .mixed = options.outputs_max_err + dnn::half_epsilon(outputs[i].dtype())};
      expect_close(expected[i], outputs[i], tolerance,
                   cat("output ", i, " differs from the reference"));
      const std::vector<double> values = outputs[i].to_vector<double>();
      const auto odd = std::ranges::find_if(values, [](double x) { return !std::isfinite(x); });
      GRAFT_CHECK(odd == values.end() || options.allow_non_finite, "element ", odd - values.begin(),
                  " of output ", i, " is ", *odd, "; set allow_non_finite if that is meant");
    }
    if (reference_listener) tell_listener(inputs, expected);
  }

  void tell_listener(const Inputs& inputs, const Tensors& expected) const {
    Network network = stages_[0].network;
    network.outputs.clear();
    Tensors checked;
    for (size_t i = 0; i < expected.size(); ++i) {
      if (!description_.outputs[i].allow_check) continue;
      network.outputs.push_back(stages_[0].network.outputs[i]);
      checked.push_back(expected[i]);
    }
    Tensors given;
    for (const auto& input : inputs) given.push_back(*input);
    reference_listener(network, given, checked);
  }

  void check(const Inputs& given, const CheckerRunOptions& options) {
    if (stages_.empty()) stages_.push_back(build(given));
    Tensors inputs;
    for (const auto& input : given) inputs.push_back(input->clone());
    Tensors outputs = stages_[0].run(inputs);
    check_reference(given, outputs, options);
    stages_[0].check_variants(inputs, outputs);

    if (!description_.check_grad || stages_[0].wrts.empty() || stages_[0].loss_outputs.empty()) {
      return;
    }
    for (size_t order = 1; order <= (options.second_derivatives ? 2 : 1); ++order) {
      if (stages_.size() == order) stages_.push_back(stages_.back().gradients());
      check_gradients(stages_[order - 1], stages_[order], inputs, outputs, options);
    }
  }

  // Takes the inputs and outputs of `function`, and leaves those of `gradients` in their place.
  void check_gradients(Stage& function, Stage& gradients, Tensors& inputs, Tensors& outputs,
                       const CheckerRunOptions& options) {
    Tensors points = inputs;
    const bool is_precise = function.try_float64(points, outputs);
    Tensors weights;
    for (const size_t i : function.loss_outputs) {
      random_.fill_normal(weights.emplace_back(outputs[i].shape(), outputs[i].dtype()));
    }
    inputs.insert(inputs.end(), weights.begin(), weights.end());
    outputs = gradients.run(inputs);

    for (size_t k = 0; k < function.wrts.size(); ++k) {
      const HostTensorND slopes = central_differences(
          is_precise ? *function.precise : *function.plain, points, function.wrts[k],
          function.loss_outputs, weights, options.numdiff_eps);
      const std::string& title = gradients.output_titles[k];
      const Tolerance tolerance{.mixed = options.numdiff_max_err +
                                         dnn::half_epsilon(outputs[k].dtype())};
      expect_close(slopes, outputs[k].astype(DType::Float64), tolerance,
                   cat(title, " differs from central differences",
                       is_precise ? "" : " (which could not be taken in float64)"));
      check_doubling(outputs[k], outputs[function.wrts.size() + k], title, options);
    }
    gradients.check_variants(inputs, outputs);
    if (CaseAuditor::installed != nullptr) {
      CaseAuditor::installed->differentiated(
          opr::picked(function.network.output_vars(), function.loss_outputs),
          opr::picked(function.network.inputs, function.wrts));
    }
  }

  static void check_doubling(const HostTensorND& gradient, const HostTensorND& of_twice,
                             const std::string& title, const CheckerRunOptions& options) {
    std::vector<double> doubled = gradient.to_vector<double>();
    for (size_t i = 0; i < doubled.size(); ++i) {
      GRAFT_CHECK(std::isfinite(doubled[i]), title, " is ", doubled[i], " at element ", i);
      doubled[i] *= 2;
    }
    expect_close(HostTensorND::of(gradient.shape(), doubled), of_twice.astype(DType::Float64),
                 {.mixed = options.outputs_max_err}, cat(title, " does not double with the loss"));
  }

  Case description_;
  // The graph, its gradients and theirs, as far as they have been needed.
  std::vector<Stage> stages_;
  std::set<std::string> operators_;
  Random random_{1};
  int nr_runs_ = 0;
  bool failed_ = false;
};

OperatorChecker::OperatorChecker(Case description)
    : state_(std::make_unique<State>(std::move(description))) {}

OperatorChecker::~OperatorChecker() {
  if (std::uncaught_exceptions() == 0) state_->finish();
}

OperatorChecker::Case& OperatorChecker::values() { return state_->description(); }

OperatorChecker::Case& OperatorChecker::structure() {
  state_->forget_graphs();
  return state_->description();
}

void OperatorChecker::run(std::span<const TensorShape> shapes, const CheckerRunOptions& options) {
  state_->run(shapes, options);
}

}  // namespace detail
}  // namespace graft
