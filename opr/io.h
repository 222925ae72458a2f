// The nodes that tensors enter a graph through: inputs, parameters and constants.
#pragma once

#include "graft/graph/graph.h"
#include "graft/graph/operator.h"
#include "graft/graph/weight.h"

namespace graft::opr {

/// An input's type, as it is stored.
struct InputParam {
  DType dtype = DType::Float32;
  /// If false, `sizes` are those of the tensor that it was made with, and any shape is accepted.
  bool declared = false;
  /// -1 is any size.
  std::vector<int64_t> sizes;
  /// Empty, or for each axis the name of its size.
  std::vector<std::string> labels;
  bool has_rank = true;

  void fields(auto&& field) {
    field("dtype", dtype);
    field("declared", declared);
    field("sizes", sizes);
    field("labels", labels);
    field("has_rank", has_rank);
  }
};

/// An input. Despite the name, nothing is copied: each run reads the host tensor in place.
class Host2DeviceCopy final : public OperatorOf<Host2DeviceCopy, InputParam> {
 public:
  static constexpr Signature signature{"Host2DeviceCopy", "", "An input of the graph."};

  /// An input bound to `host`, which may be given any shape between runs, but not another type.
  static SymbolVar make(ComputingGraph& graph, std::shared_ptr<HostTensorND> host,
                        const OperatorNodeConfig& config = {});
  /// An input that only takes tensors of `type`. The more that says, the more can be optimized.
  static SymbolVar make(ComputingGraph& graph, const TensorType& type,
                        const OperatorNodeConfig& config = {});

  explicit Host2DeviceCopy(Param param, std::shared_ptr<HostTensorND> host = nullptr);
  const std::shared_ptr<HostTensorND>& host_data() const { return source_.host; }

 private:
  std::vector<TensorType> infer(const Inference& inputs) const override;
  std::optional<TensorType> example() const override;
  const Source* source() const override { return &source_; }
  bool same_as(const Operator& other) const override;
  uint64_t hash() const override;

  Source source_;
};

struct WeightParam {
  HostTensorND value;
  /// A weight with a name is never merged with another that has the same elements.
  std::string name;

  void fields(auto&& field) {
    field("value", value);
    field("name", name);
  }
};

/// A parameter: a tensor that keeps its elements between runs, and that `AddUpdate` changes. All
/// the functions compiled from it share it.
class SharedDeviceTensor final : public OperatorOf<SharedDeviceTensor, WeightParam> {
 public:
  static constexpr Signature signature{"SharedDeviceTensor", "", "A parameter."};

  /// A parameter that starts as a copy of `value`.
  static SymbolVar make(ComputingGraph& graph, const HostTensorND& value,
                        const OperatorNodeConfig& config = {});
  /// A parameter that lives in `storage`, which the caller may read and write between runs. Kernels
  /// cannot keep packed copies of such a parameter, so the other form runs faster.
  static SymbolVar make(ComputingGraph& graph, std::shared_ptr<HostTensorND> storage,
                        const OperatorNodeConfig& config = {});

  explicit SharedDeviceTensor(const Param& param);
  /// Internal.
  SharedDeviceTensor(std::shared_ptr<Weight> weight, std::string name);
  /// The present value is `weight().value()`, and `weight().assign(...)` sets it.
  Weight& weight() const { return *source_.weight; }

 private:
  Attributes attributes() const override;
  std::vector<TensorType> infer(const Inference& inputs) const override;
  const Source* source() const override { return &source_; }
  bool same_as(const Operator& other) const override;
  uint64_t hash() const override;

  Source source_;
};

/// A constant. Passes fold what depends only on constants.
class ImmutableTensor final : public OperatorOf<ImmutableTensor, WeightParam> {
 public:
  static constexpr Signature signature{"ImmutableTensor", "", "A constant."};

  /// A copy of `value`.
  static SymbolVar make(ComputingGraph& graph, const HostTensorND& value,
                        const OperatorNodeConfig& config = {});
  /// `value` itself, whose elements nobody may change from now on.
  static SymbolVar adopt(ComputingGraph& graph, HostTensorND value,
                         const OperatorNodeConfig& config = {});

  explicit ImmutableTensor(Param param);
  const HostTensorND& value() const { return source_.weight->value(); }

 private:
  std::vector<TensorType> infer(const Inference& inputs) const override;
  const Source* source() const override { return &source_; }
  bool same_as(const Operator& other) const override;
  uint64_t hash() const override;
  bool merges_by_value() const;

  Source source_;
};

/// A rank-0 constant. Throws if an integer type cannot hold `value`.
SymbolVar scalar(ComputingGraph& graph, double value, DType dtype = DType::Float32);

/// A rank-1 int64 constant, such as a shape or a list of axes.
SymbolVar integers(ComputingGraph& graph, const std::vector<int64_t>& values);

}  // namespace graft::opr
