#include "graft/serialization/paddle/translator.h"

#include <algorithm>
#include <ranges>

#include "graft/opr/cast.h"
#include "graft/opr/io.h"
#include "graft/serialization/importing/input_options.h"
#include "graft/serialization/importing/refusals.h"
#include "graft/serialization/paddle/ops/families.h"

namespace graft::serialization::paddle {
namespace {

// Paddle never checks declared sizes, and PaddleOCR feeds its classifier other ones. So an image
// that goes straight into a convolution has an open height and width wherever its batch is open.
Shape opened_shape(const Program& program, const Program::Port& input) {
  Shape shape = input.declared.shape;
  if (!shape.has_rank() || shape.rank() != 4 || shape[0].is_known()) return shape;
  for (const Operation& operation : program.operations) {
    const auto image = operation.inputs.find("Input");
    if (!operation.type.ends_with("conv2d") || image == operation.inputs.end() ||
        image->second[0] != input.name)
      continue;
    const auto format = operation.attributes.find("data_format");
    const bool is_last =
        format != operation.attributes.end() && format->second == Attribute("NHWC");
    shape[2] = shape[is_last ? 1 : 3] = Dim();
    break;
  }
  return shape;
}

// The variables that some operator reads, and among them those whose rank it must know.
struct Uses {
  explicit Uses(const Program& program) {
    constexpr std::string_view for_any_rank[] = {"assign",  "relu",    "scale",
                                                 "sigmoid", "softmax", "tanh"};
    for (const Program::Output& output : program.outputs) read.insert(output.variable);
    for (const Operation& operation : std::views::reverse(program.operations)) {
      const bool needs_rank =
          std::ranges::count(for_any_rank, operation.type) == 0 || any_output_in(operation, ranked);
      for (const auto& [slot, names] : operation.inputs) {
        read.insert(names.begin(), names.end());
        if (needs_rank) ranked.insert(names.begin(), names.end());
      }
    }
  }

  static bool any_output_in(const Operation& operation, const std::set<std::string_view>& set) {
    return std::ranges::any_of(operation.outputs,
                               [&](const auto& slot) { return set.contains(slot.second[0]); });
  }

  std::set<std::string_view> read;
  std::set<std::string_view> ranked;
};

class Translator {
 public:
  Translator(const Program& program, const Weights& weights, const ImportOptions& options)
      : program_(program),
        weights_(weights),
        options_(options),
        uses_(program),
        network_{.graph = ComputingGraph::make(), .metadata = program.metadata} {}

  Network run(bool opens_images) && {
    Names names;
    for (const Program::Port& input : program_.inputs) {
      add_input(input, opens_images ? opened_shape(program_, input) : input.declared.shape);
      names.push_back(input.name);
    }
    check_input_names(options_, names);
    for (const Operation& operation : program_.operations) add(operation);
    for (const Operation& operation : program_.nested) {
      if (find_converter(operation.type) == nullptr) refusals_.add(printable(operation.spelling));
    }
    refusals_.report();
    for (const auto& [name, variable] : program_.outputs)
      network_.outputs.push_back({name, look_up(variable)});
    return std::move(network_);
  }

 private:
  // Stands for the result of what was refused, so that the rest can still be looked at.
  SymbolVar placeholder() {
    if (!placeholder_)
      placeholder_ =
          opr::Host2DeviceCopy::make(*network_.graph, TensorType{DType::Float32, Shape::unknown()});
    return placeholder_;
  }

  void add_input(const Program::Port& input, const Shape& shape) {
    if (input.name.empty() || variables_.contains(input.name)) {
      fail<FileError>("expected inputs with distinct names, got ", quote(input.name));
    }
    try {
      const DType declared = dtype_from_name(input.declared.element_type);
      const auto given = options_.dtypes.find(input.name);
      const TensorType type{given == options_.dtypes.end() ? declared : given->second,
                            chosen_shape(options_, input.name, shape, options_.warn)};
      network_.inputs.push_back(opr::Host2DeviceCopy::make(*network_.graph, type, input.name));
      const ComputingGraph::Origin origin(*network_.graph, input.name);
      variables_[input.name] = opr::Cast::make(network_.inputs.back(), declared);
    } catch (const UnsupportedError& error) {
      refusals_.add(error.what());
      variables_[input.name] = placeholder();
    } catch (Error& error) {
      error.add_context(cat("input ", quote(input.name)));
      throw;
    }
  }

  SymbolVar look_up(const std::string& name) {
    if (const auto found = variables_.find(name); found != variables_.end()) return found->second;
    if (const auto found = weights_.find(name); found != weights_.end()) {
      return variables_[name] = opr::ImmutableTensor::adopt(*network_.graph, found->second, name);
    }
    if (refusals_.empty()) fail<FileError>("nothing defines the tensor ", quote(name));
    return placeholder();
  }

  void add(const Operation& operation) {
    const Converter* converter = find_converter(operation.type);
    if (converter == nullptr) refusals_.add(printable(operation.spelling));
    try {
      if (converter != nullptr && convert(operation, *converter)) return;
    } catch (Error& error) {
      error.add_context(cat(printable(operation.spelling), ' ', quote(operation.name)));
      throw;
    }
    for (const auto& [slot, names] : operation.outputs) {
      for (const std::string& name : names) variables_[name] = placeholder();
    }
  }

  // False if the operator, or one before it, is refused.
  bool convert(const Operation& operation, const Converter& converter) {
    ByName<SymbolVarArray> inputs;
    bool is_guess = false;
    for (const auto& [slot, names] : operation.inputs) {
      for (const std::string& name : names) {
        is_guess = inputs[slot].emplace_back(look_up(name)) == placeholder_ || is_guess;
      }
    }
    Node node(operation, *network_.graph, std::move(inputs), uses_.read,
              Uses::any_output_in(operation, uses_.ranked));
    try {
      const ComputingGraph::Origin origin(*network_.graph, operation.name);
      converter(node);
      node.check_all_was_handled();
    } catch (const UnsupportedError& error) {
      if (!is_guess && node.refusals().empty()) refusals_.add(error.what());
      is_guess = true;
    } catch (const AbortedError&) {
      throw;
    } catch (const Error&) {
      if (refusals_.empty() && node.refusals().empty()) throw;
      is_guess = true;
    }
    for (const std::string& what : node.refusals()) refusals_.add(what);
    if (is_guess || !node.refusals().empty()) return false;
    for (const auto& [name, var] : node.results()) {
      var->add_name(name);
      variables_[name] = var;
    }
    return true;
  }

  const Program& program_;
  const Weights& weights_;
  const ImportOptions& options_;
  Uses uses_;
  Network network_;
  ByName<SymbolVar> variables_;
  Refusals refusals_;
  SymbolVar placeholder_;
};

}  // namespace

Network translate(const Program& program, const Weights& weights, const ImportOptions& options) {
  try {
    return Translator(program, weights, options).run(true);
  } catch (const UnsupportedError&) {
    // A few converters need the sizes that were declared.
    return Translator(program, weights, options).run(false);
  }
}

}  // namespace graft::serialization::paddle
