// Internal. The operators that only gradient rules make. Each is defined beside its forward one.
#pragma once

#include "graft/opr/gather.h"
#include "graft/opr/pad.h"
#include "graft/opr/pooling.h"
#include "graft/opr/recurrence.h"
#include "graft/opr/resize.h"
#include "graft/opr/sampling.h"
#include "graft/opr/slice.h"

namespace graft::opr {

/// The adjoint of `Gather`: adds the slices of `grad` to zeros in the shape of `like`.
class GatherBackward final : public OperatorOf<GatherBackward, dnn::Gather::Param> {
 public:
  static constexpr Signature signature{"GatherBackward", "grad, indices, like",
                                       "The gradient of Gather."};
  using OperatorOf::OperatorOf;

  static SymbolVar make(SymbolVar grad, SymbolVar indices, SymbolVar like, int64_t axis = 0,
                        const OperatorNodeConfig& config = {});

 private:
  Use use(size_t input) const override { return input == 2 ? Use::Shape : Use::Data; }
  std::vector<TensorType> infer(const Inference& inputs) const override;
  Implementation bind(const Binder& binder) const override;
  std::optional<SymbolVar> grad(const GradQuery& query) const override;
};

/// Both gradients of a `GridSample`.
class GridSampleBackward final : public OperatorOf<GridSampleBackward, dnn::GridSample::Param> {
 public:
  static constexpr Signature signature{"GridSampleBackward", "x, grid, grad",
                                       "The gradients of GridSample."};
  using OperatorOf::OperatorOf;

  static SymbolVarArray make(SymbolVar x, SymbolVar grid, SymbolVar grad, const Param& param,
                             const OperatorNodeConfig& config = {});

 private:
  std::vector<TensorType> infer(const Inference& inputs) const override;
  Implementation bind(const Binder& binder) const override;
  SymbolVarArray decompose(const SymbolVarArray& inputs) const override;
};

/// The adjoint of `Pad` with a fill value of zero, back to the shape of `like`.
class PadBackward final : public OperatorOf<PadBackward, PadParam> {
 public:
  static constexpr Signature signature{"PadBackward", "grad, like, pads, axes?",
                                       "The gradient of Pad."};
  using OperatorOf::OperatorOf;

  /// `axes` may be null.
  static SymbolVar make(SymbolVar grad, SymbolVar like, SymbolVar pads, SymbolVar axes,
                        const Param& param, const OperatorNodeConfig& config = {});

 private:
  Use use(size_t input) const override {
    return input == 0 ? Use::Data : (input == 1 ? Use::Shape : Use::Value);
  }
  std::vector<TensorType> infer(const Inference& inputs) const override;
  Implementation bind(const Binder& binder) const override;
  std::optional<SymbolVar> grad(const GradQuery& query) const override;
};

/// The gradient of `Pooling` for `x`. The averages need only its shape.
class PoolingBackward final : public OperatorOf<PoolingBackward, dnn::Pooling::Param> {
 public:
  static constexpr Signature signature{"PoolingBackward", "grad, x", "The gradient of Pooling."};
  using OperatorOf::OperatorOf;

  static SymbolVar make(SymbolVar grad, SymbolVar x, const Param& param,
                        const OperatorNodeConfig& config = {});

 private:
  Use use(size_t input) const override {
    return input == 0 || param().mode == dnn::PoolingMode::Max ? Use::Data : Use::Shape;
  }
  std::vector<TensorType> infer(const Inference& inputs) const override;
  Implementation bind(const Binder& binder) const override;
  std::optional<SymbolVar> grad(const GradQuery& query) const override;
  void channels_last(ChannelsLast& layout) const override;
};

/// For each window, the element of `values` at the place of the first maximum of `x`, as
/// `dnn::MaxPoolingGather` says. `values` has the shape of `x`, and its type or an integer one.
class MaxPoolingGather final : public OperatorOf<MaxPoolingGather, dnn::Pooling::Param> {
 public:
  static constexpr Signature signature{"MaxPoolingGather", "values, x",
                                       "The elements at the maxima of another tensor's windows."};
  using OperatorOf::OperatorOf;

  static SymbolVar make(SymbolVar values, SymbolVar x, const Param& param,
                        const OperatorNodeConfig& config = {});

 private:
  std::vector<TensorType> infer(const Inference& inputs) const override;
  Implementation bind(const Binder& binder) const override;
  std::optional<SymbolVar> grad(const GradQuery& query) const override;
  void channels_last(ChannelsLast& layout) const override;
};

/// All four gradients of a `Recurrence`, as `dnn::RecurrenceBackward` says.
class RecurrenceBackward final : public OperatorOf<RecurrenceBackward, dnn::Recurrence::Param> {
 public:
  static constexpr Signature signature{
      "RecurrenceBackward", "projected, weights, state, lengths, extra, hidden_grad, state_grad",
      "The gradients of Recurrence."};
  using OperatorOf::OperatorOf;

  static SymbolVarArray make(const SymbolVarArray& inputs, const Param& param,
                             const OperatorNodeConfig& config = {});

 private:
  std::vector<TensorType> infer(const Inference& inputs) const override;
  Implementation bind(const Binder& binder) const override;
  SymbolVarArray decompose(const SymbolVarArray& inputs) const override;
};

/// The gradient of a `RegionPooling`.
class RegionPoolingBackward final
    : public OperatorOf<RegionPoolingBackward, dnn::RegionPooling::Param> {
 public:
  static constexpr Signature signature{"RegionPoolingBackward", "x, regions, images, grad",
                                       "The gradient of RegionPooling."};
  using OperatorOf::OperatorOf;

  static SymbolVar make(SymbolVar x, SymbolVar regions, SymbolVar images, SymbolVar grad,
                        const Param& param, const OperatorNodeConfig& config = {});

 private:
  std::vector<TensorType> infer(const Inference& inputs) const override;
  Implementation bind(const Binder& binder) const override;
  std::optional<SymbolVar> grad(const GradQuery& query) const override;
};

/// The adjoint of `RegionPoolingBackward`, as `dnn::RegionPoolingGather` says.
class RegionPoolingGather final
    : public OperatorOf<RegionPoolingGather, dnn::RegionPooling::Param> {
 public:
  static constexpr Signature signature{
      "RegionPoolingGather", "x, regions, images, values",
      "Pools one tensor at the places that another's pooling reads."};
  using OperatorOf::OperatorOf;

  static SymbolVar make(SymbolVar x, SymbolVar regions, SymbolVar images, SymbolVar values,
                        const Param& param, const OperatorNodeConfig& config = {});

 private:
  std::vector<TensorType> infer(const Inference& inputs) const override;
  Implementation bind(const Binder& binder) const override;
  std::optional<SymbolVar> grad(const GradQuery& query) const override;
};

/// The adjoint of resizing `like` to `target`.
class ResizeBackward final : public OperatorOf<ResizeBackward, dnn::ResizeOptions> {
 public:
  static constexpr Signature signature{"ResizeBackward", "grad, like, target, region?",
                                       "The gradient of Resize."};
  using OperatorOf::OperatorOf;

  static SymbolVar make(SymbolVar grad, SymbolVar like, SymbolVar target, const Param& param = {},
                        const OperatorNodeConfig& config = {});

 private:
  Use use(size_t input) const override {
    return input == 0 ? Use::Data : (input == 1 ? Use::Shape : Use::Value);
  }
  std::vector<TensorType> infer(const Inference& inputs) const override;
  Implementation bind(const Binder& binder) const override;
  std::optional<SymbolVar> grad(const GradQuery& query) const override;
  void channels_last(ChannelsLast& layout) const override;
};

/// The adjoint of `Slice`: zeros in the shape of `like`, with `grad` in the sliced part.
class SliceBackward final : public OperatorOf<SliceBackward> {
 public:
  static constexpr Signature signature{"SliceBackward", "grad, like, starts, ends, axes?, steps?",
                                       "The gradient of Slice."};
  using OperatorOf::OperatorOf;

  /// `lists` are the inputs of the `Slice` after its first.
  static SymbolVar make(SymbolVar grad, SymbolVar like, const SymbolVarArray& lists,
                        const OperatorNodeConfig& config = {});

 private:
  Traits traits() const override { return {Traits::Kind::Movement}; }
  Use use(size_t input) const override {
    return input == 0 ? Use::Data : (input == 1 ? Use::Shape : Use::Value);
  }
  std::vector<TensorType> infer(const Inference& inputs) const override;
  Implementation bind(const Binder& binder) const override;
  std::optional<SymbolVar> grad(const GradQuery& query) const override;
};

}  // namespace graft::opr
