// Operators of your own, in one statement. docs/custom-operators.md is the manual.
//
//   const CustomOperator scale =
//       OperatorDefinition("example.scale")
//           .argument("x")
//           .attribute("factor", 1.0)
//           .composition([](const SymbolVarArray& in, const AttributeReader& node) {
//             return SymbolVarArray{in[0] * node.attribute<double>("factor")};
//           })
//           .define();
//   const SymbolVar y = scale({x}, {{"factor", 2.5}});
#pragma once

#include "graft/extension/kernel_call.h"
#include "graft/extension/plugin.h"
#include "graft/graph/pattern.h"
#include "graft/graph/registry.h"

namespace graft {

struct CustomRules;

/// Checks the inputs and gives the outputs' types. Ranks and sizes may be unknown.
using TypeRelation = std::function<std::vector<TensorType>(const TypeQuery&)>;

namespace relations {

/// One output, of the type and shape of an input.
TypeRelation same_as_input(size_t index = 0);
/// One output. All inputs must have its type and shape.
TypeRelation all_same();
/// One output, of the shape that the inputs broadcast to. They must share an element type, which is
/// also the output's unless `dtype` is given.
TypeRelation broadcast(std::optional<DType> dtype = {});

}  // namespace relations

/// Adds a node of any registered operator to its inputs' graph, and gives its outputs.
SymbolVarArray apply_operator(std::string_view name, const SymbolVarArray& inputs,
                              const Attributes& attributes = {},
                              const OperatorNodeConfig& config = {});

/// An operator that has been defined. It stays registered when this is gone.
class CustomOperator {
 public:
  const std::string& name() const { return name_; }

  /// Adds a node, and gives its outputs.
  SymbolVarArray make(const SymbolVarArray& inputs, const Attributes& attributes = {},
                      const OperatorNodeConfig& config = {}) const {
    return apply_operator(name_, inputs, attributes, config);
  }
  /// The same, and gives output 0.
  SymbolVar operator()(const SymbolVarArray& inputs, const Attributes& attributes = {},
                       const OperatorNodeConfig& config = {}) const {
    return make(inputs, attributes, config).front();
  }
  Pattern pattern() const { return is_op(name_); }

 private:
  friend class OperatorDefinition;
  explicit CustomOperator(std::string name) : name_(std::move(name)) {}

  std::string name_;
};

/// An operator needs an argument, and a kernel or a composition. A kernel without a composition
/// needs a relation too. Its functions may be called from several threads at once, and whatever
/// they throw arrives as an `Error` that names the node.
class OperatorDefinition {
 public:
  using ShapeRelation = std::function<std::vector<Shape>(const TypeQuery&)>;
  using Kernel = std::function<void(const KernelCall&)>;
  using Amount = std::function<size_t(const KernelSetup&)>;
  using Composition = std::function<SymbolVarArray(const SymbolVarArray&, const AttributeReader&)>;
  using Gradient = std::function<SymbolVar(const GradientQuery&)>;

  /// Files store the name. A later graft may take any name without a dot, so give yours a prefix,
  /// as in "example.scale".
  explicit OperatorDefinition(std::string name);
  OperatorDefinition(OperatorDefinition&& other) noexcept;
  OperatorDefinition& operator=(OperatorDefinition&& other) noexcept;
  ~OperatorDefinition();

  OperatorDefinition& description(std::string text);
  /// Raise it when a stored node would mean something else. Files of a later version are refused,
  /// and so are those of an earlier one, unless `upgrade` brings their attributes up to date.
  OperatorDefinition& version(int number, AttributeUpgrade upgrade = nullptr);

  /// The next input. "bias?" may be left off the end, and a last "parts..." stands for one or more.
  OperatorDefinition& argument(std::string name, Use use = Use::Data);
  /// The default also sets the kind of value that the attribute takes.
  OperatorDefinition& attribute(std::string name, AttributeValue fallback);
  /// Every node must give it. `example` only sets the kind.
  OperatorDefinition& required_attribute(std::string name, AttributeValue example);
  /// Refuses `Use::Data` inputs of other element types when a node is made.
  OperatorDefinition& input_dtypes(std::vector<DType> dtypes);

  OperatorDefinition& type_relation(TypeRelation relation);
  /// The simpler kind of relation, asked only once the inputs' ranks and the `Use::Value` inputs'
  /// elements are known. There is an output for each of `dtypes`; an empty one is input 0's type.
  OperatorDefinition& shape_relation(ShapeRelation relation,
                                     std::vector<std::optional<DType>> dtypes = {std::nullopt});

  /// Fills the outputs. It is not called when all of them are empty.
  OperatorDefinition& kernel(Kernel function);
  /// A kernel that calls `resize_output`, for sizes that the relation leaves unknown. It has no
  /// workspace and no state.
  OperatorDefinition& dynamic_kernel(Kernel function);
  /// The same result from other operators. It supplies the relation and the gradient where those
  /// are not given. If there is a kernel too, the composition runs at level 0.
  OperatorDefinition& composition(Composition function);
  /// Builds the gradient for input `wrt` of the query. A null variable means zero.
  OperatorDefinition& gradient(Gradient rule);

  OperatorDefinition& workspace(Amount bytes);
  /// The result depends on more than the inputs, so nodes are never merged or folded.
  OperatorDefinition& stateful(Amount state_bytes = nullptr);
  /// For profiles, with a multiply-add as two.
  OperatorDefinition& flops(Amount count);
  /// `Elementwise` promises that an element of the result depends only on the inputs' elements at
  /// its place, and not on which place that is. Then the kernel may get its images channels last.
  OperatorDefinition& fusion_kind(Traits::Kind kind);
  /// Patterns match the first two inputs in either order.
  OperatorDefinition& commutative();

  /// Imports such ONNX nodes as this operator: inputs by place, and attributes by name. It is
  /// exported as the first of them.
  OperatorDefinition& onnx_node(std::string domain, std::string op_type);

  /// Registers the operator. Throws, naming it, if the name is taken or the definition is unsound;
  /// in a plug-in that is being loaded, `load_plugin` throws instead.
  CustomOperator define() const;

 private:
  std::unique_ptr<CustomRules> rules_;
};

}  // namespace graft
