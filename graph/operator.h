// What an operator is. docs/adding-an-operator.md walks through one.
#pragma once

#include <functional>
#include <memory>
#include <string_view>

#include "graft/graph/attribute.h"
#include "graft/graph/binder.h"
#include "graft/graph/channels_last.h"
#include "graft/graph/node.h"

namespace graft {

class Formula;
class Weight;

/// What files, messages and other languages know an operator by.
struct Signature {
  /// Unique among operators. Files store it. A later graft may take any name without a dot, so give
  /// your own a prefix, as in "example.scale".
  std::string_view name;
  /// The inputs' names, as "x, filter, bias?" or "parts...": '?' marks one that may be left off the
  /// end, and "..." one or more.
  std::string_view arguments;
  std::string_view description;
  /// Raised when a stored node would mean something else. Files of a later version are refused, and
  /// so are those of an earlier one, unless the operator has an `upgrade` (see registry.h).
  int version = 1;
};

/// What a node needs of an input.
enum class Use : uint8_t {
  /// The kernel reads it.
  Data,
  /// Only its shape matters. It is neither computed nor kept alive for this node.
  Shape,
  /// The shape rule reads its elements, and the kernel does not get it. If they depend on more than
  /// shapes and constants, the rest of the graph is planned once they have been computed.
  Value,
};

/// What passes and the planner may assume of a node.
struct Traits {
  enum class Kind : uint8_t { Opaque, Elementwise, Reduction, Movement };

  Kind kind = Kind::Opaque;
  /// The first two inputs may be swapped.
  bool commutative = false;
  /// The result depends on more than the inputs. Such a node is never merged or folded, and its
  /// kernel may keep state in the context.
  bool stateful = false;
  /// Input 0 is a parameter, and output 0 is that same memory, overwritten.
  bool updates_parameter = false;
  /// The node is replaced by its decomposition at every level, so it needs no kernel.
  bool composite = false;
  /// Only running the node tells its outputs' shapes. It binds to a `DynamicKernel`.
  bool dynamic_shapes = false;
  /// Constant folding leaves the node alone, because a later pass needs to see it.
  bool never_folded = false;

  bool is_pure() const { return !stateful && !updates_parameter; }
};

/// Where a node without inputs gets its tensor.
struct Source {
  enum class Kind : uint8_t { Input, Constant, Parameter };

  Kind kind = Kind::Input;
  /// The tensor that an input is bound to at first.
  std::shared_ptr<HostTensorND> host;
  /// The elements of a constant or a parameter.
  std::shared_ptr<Weight> weight;
};

/// A question to a gradient rule: the gradient for input `wrt`, given those of the outputs.
struct GradQuery {
  const OperatorNode& node;
  size_t wrt;
  /// Null for an output that the loss does not depend on. At least one is not.
  std::span<const SymbolVar> output_grads;
  /// Empty at the first question about a node, and kept for the others. A rule that builds all the
  /// inputs' gradients at once leaves them here, or its work would grow with their number squared.
  SymbolVarArray& memo;

  SymbolVar input(size_t index) const { return node.input(index); }
  SymbolVar output(size_t index = 0) const { return node.output(index); }
  SymbolVar output_grad(size_t index = 0) const { return output_grads[index]; }
};

/// An operation with its parameters, immutable and apart from any graph. Derive from `OperatorOf`.
/// Errors thrown from these functions get the node's name put before them.
class Operator {
 public:
  virtual ~Operator() = default;

  virtual const Signature& describe() const = 0;
  virtual Attributes attributes() const = 0;
  /// What messages and profiles call it. A family of functions adds the member's name.
  virtual std::string title() const { return std::string(describe().name); }
  virtual Traits traits() const { return {}; }
  virtual Use use(size_t /*input*/) const { return Use::Data; }

  /// The shape rule: checks the inputs, whose number is right, and gives the outputs' types. Ranks
  /// and sizes may be unknown, and then it says what it can.
  virtual std::vector<TensorType> infer(const Inference& inputs) const = 0;
  /// The elements of output 0, asked only when that is a small integer tensor of known shape.
  virtual Values infer_values(const Inference& /*inputs*/) const { return std::nullopt; }

  /// How the node runs. An operator that has a decomposition may leave this out.
  virtual Implementation bind(const Binder& binder) const;
  /// The same result from simpler operators, or nothing. Level 0 runs this instead of `bind`, and
  /// it supplies the gradient of an operator without a rule.
  virtual SymbolVarArray decompose(const SymbolVarArray& /*inputs*/) const { return {}; }

  /// The gradient rule, asked only about floating-point inputs whose use is `Use::Data`. It builds
  /// ordinary nodes, and must not count on knowing ranks or sizes. A null variable means zero, and
  /// nothing means that there is no rule.
  virtual std::optional<SymbolVar> grad(const GradQuery& /*query*/) const { return std::nullopt; }

  /// Lets the node join a region whose images have their channels last.
  virtual void channels_last(ChannelsLast& /*layout*/) const {}
  /// Lets the node join a fused chain of elementwise functions: writes what it computes of each
  /// float32 element into `formula`, and returns whether it could.
  virtual bool write_formula(Formula& /*formula*/) const { return false; }

  /// Null except for inputs, constants and parameters.
  virtual const Source* source() const { return nullptr; }
  /// Internal. For an input: the type of the tensor that it was made with, if that says more than
  /// `infer`.
  virtual std::optional<TensorType> example() const { return std::nullopt; }

  /// True if a node of `other`, which has the same name, may stand for one of this operator.
  virtual bool same_as(const Operator& other) const;
  virtual uint64_t hash() const;
};

/// The base of an operator `Op`, which adds `static constexpr Signature signature` and its rules.
template <class Op, class ParamType = NoParam>
class OperatorOf : public Operator {
 public:
  using Param = ParamType;

  explicit OperatorOf(Param param = {}) : param_(std::move(param)) {}

  const Param& param() const { return param_; }
  const Signature& describe() const final { return Op::signature; }
  Attributes attributes() const override { return to_attributes(param_); }

 protected:
  /// Adds a node to the inputs' graph, for `make`.
  static const OperatorNode& insert(const SymbolVarArray& inputs, const Param& param,
                                    const OperatorNodeConfig& config);

 private:
  Param param_;
};

/// Adds a node to the graph of `inputs`, of which there must be some.
const OperatorNode& insert_node(std::shared_ptr<const Operator> op, const SymbolVarArray& inputs,
                                const OperatorNodeConfig& config = {});

template <class Op, class ParamType>
const OperatorNode& OperatorOf<Op, ParamType>::insert(const SymbolVarArray& inputs,
                                                      const Param& param,
                                                      const OperatorNodeConfig& config) {
  return insert_node(std::make_shared<Op>(param), inputs, config);
}

}  // namespace graft
