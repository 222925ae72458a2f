#include "graft/train/gradient_sums.h"

#include <algorithm>

namespace graft::train {
namespace {

size_t padded_size(const Parameter& parameter) {
  return dnn::align_up(parameter.weight->layout().bytes()) / sizeof(float);
}

}  // namespace

GradientSums::GradientSums(const Trainable& model) : statistics_(model.statistics) {
  size_t size = 1;
  for (const Parameter& parameter : model.weights) size += padded_size(parameter);
  for (const Parameter& parameter : statistics_) size += parameter.weight->value().size();
  block_ = HostTensorND::zeros({size});
  const auto owner = std::make_shared<HostTensorND>(block_);
  for (const Parameter& parameter : model.weights) {
    const TensorLayout& layout = parameter.weight->layout();
    const auto part = std::make_shared<HostTensorND>(HostTensorND::borrow(
        block_.ptr<float>() + gradients_end_, layout.bytes(), layout, layout.dtype, owner));
    sums_.push_back({cat(parameter.name, "/gradient"), std::make_shared<Weight>(part)});
    gradients_end_ += padded_size(parameter);
  }
}

void GradientSums::clear() { std::fill_n(block_.ptr<float>(), gradients_end_, 0.F); }

float GradientSums::reduce(Group& group, float loss, float share) {
  float* next = block_.ptr<float>() + gradients_end_;
  for (const Parameter& parameter : statistics_) {
    const HostTensorND& value = parameter.weight->value();
    next = std::transform(value.ptr<float>(), value.ptr<float>() + value.size(), next,
                          [&](float x) { return x * share; });
  }
  *next = loss;
  group.sum({block_.ptr<float>(), block_.size()});
  next = block_.ptr<float>() + gradients_end_;
  for (const Parameter& parameter : statistics_) {
    const TensorLayout& layout = parameter.weight->layout();
    parameter.weight->assign(HostTensorND::borrow(next, layout.bytes(), layout, layout.dtype));
    next += layout.total_nr_elems();
  }
  return *next;
}

}  // namespace graft::train
