#include "graft/train/objective.h"

#include <algorithm>
#include <cmath>

#include "graft/opr/arg_reduce.h"
#include "graft/opr/arithmetic.h"
#include "graft/opr/cast.h"
#include "graft/opr/reduce.h"
#include "graft/opr/reshape.h"
#include "graft/opr/scatter.h"
#include "graft/opr/softmax.h"
#include "graft/train/batch_size.h"
#include "graft/train/scores.h"

namespace graft::train {
namespace {

using opr::Cast;
using Mode = opr::Elemwise::Mode;

SymbolVar floats(SymbolVar x, const TensorShape& shape) {
  return Cast::make(x.type().shape == Shape(shape) ? x : x.reshape(shape), DType::Float32);
}

SymbolVar share_of(SymbolVar truths) {
  return opr::reduce_mean(Cast::make(truths, DType::Float32));
}

TensorShape without_ones(const TensorShape& shape) {
  TensorShape rest;
  for (const int64_t size : shape) {
    if (size != 1) rest.push_back(size);
  }
  return rest;
}

bool are_alike(const TensorShape& a, const TensorShape& b) {
  return without_ones(a) == without_ones(b);
}

// The second axis, as in PyTorch, or else the last, as in sequences and channels-last images.
int class_axis(const TensorShape& scores, const TensorShape& labels, std::optional<int> preferred) {
  for (const int axis : {preferred.value_or(1), 1, scores.ndim - 1}) {
    if (axis < 1 || axis >= scores.ndim || scores[axis] < 2) continue;
    TensorShape indices = scores;
    indices[axis] = 1;
    if (are_alike(indices, labels) || are_alike(scores, labels)) return axis;
  }
  GRAFT_CHECK(scores.total_nr_elems() != static_cast<size_t>(scores[0]),
              "cross-entropy needs scores for at least two classes, but the model gives ", scores,
              ": use binary cross-entropy or a regression loss");
  fail("expected a class index or a row of probabilities for each row of the model's output ",
       scores, ", got labels of the shape ", labels);
}

Objective cross_entropy(SymbolVar output, const TensorShape& shape, SymbolVar labels) {
  const auto [raw, ending, last, softmax_axis] = scores_of(output);
  const TensorShape given = labels.type().shape.known();
  const int axis = class_axis(shape, given, softmax_axis);
  GRAFT_CHECK(ending != Ending::Sigmoid,
              "cross-entropy needs scores or their softmax, but the model ends in ", *last,
              ": use binary cross-entropy, or the tensor before it as the output");
  const SymbolVar scores = floats(raw, shape);
  const SymbolVar logs = opr::Softmax::make(scores, {.axis = axis, .log = true});
  const auto best = [&](SymbolVar x) {
    return opr::ArgReduce::make(x, {.axis = axis, .keep_dims = true});
  };
  if (are_alike(shape, given)) {
    const SymbolVar wanted = floats(labels, shape);
    return {-opr::reduce_mean(opr::reduce_sum(logs * wanted, {axis})),
            share_of(opr::equal(best(scores), best(wanted))),
            {.are_probabilities = true}};
  }
  TensorShape column = shape;
  column[axis] = 1;
  const SymbolVar indices = Cast::make(labels.reshape(column), DType::Int64);
  return {-opr::reduce_mean(opr::GatherElements::make(logs, indices, axis)),
          share_of(opr::equal(best(scores), indices)),
          {.nr_classes = shape[axis]}};
}

Objective binary_cross_entropy(SymbolVar output, const TensorShape& shape, SymbolVar wanted) {
  const Scores found = scores_of(output);
  GRAFT_CHECK(found.ending != Ending::Softmax,
              "binary cross-entropy needs scores or their sigmoid, but the model ends in ",
              *found.last, ": use cross-entropy, or the tensor before it as the output");
  const SymbolVar scores = floats(found.var, shape);
  return {opr::reduce_mean(opr::Elemwise::make({scores}, Mode::Softplus) - scores * wanted),
          share_of(opr::equal(scores > 0, wanted > 0.5)),
          {.are_probabilities = true}};
}

}  // namespace

void LabelRange::check(const HostTensorND& labels) const {
  if (labels.empty()) return;
  // In pieces, since the labels of a whole data set may be larger than memory.
  const auto per_sample = static_cast<int64_t>(labels.size()) / labels.shape(0);
  const int64_t piece = std::max<int64_t>(1, (int64_t{1} << 16) / per_sample);
  for (int64_t first = 0; first < labels.shape(0); first += piece) {
    const int64_t count = std::min(piece, labels.shape(0) - first);
    int64_t place = first * per_sample;
    for (const double label : samples_of(labels, first, count).to_vector<double>()) {
      const int64_t sample = place++ / per_sample;
      const bool is_index =
          label >= 0 && label < static_cast<double>(nr_classes) && label == std::floor(label);
      GRAFT_CHECK(nr_classes == 0 || is_index, "expected labels from 0 to ", nr_classes - 1,
                  " for the model's ", nr_classes, " classes, got ", label, " in sample ", sample);
      GRAFT_CHECK(!are_probabilities || (label >= 0 && label <= 1),
                  "expected labels from 0 to 1, got ", label, " in sample ", sample);
      GRAFT_CHECK(std::isfinite(label), "expected finite labels, got ", label, " in sample ",
                  sample);
    }
  }
}

Objective make_objective(const TrainOptions& options, SymbolVar output, const TensorShape& shape,
                         SymbolVar labels) {
  if (options.custom_loss) {
    const SymbolVar loss = options.custom_loss(output, labels);
    GRAFT_CHECK(loss && !differ(loss.type().shape.nr_elements(), 1),
                "expected the custom loss to have one element");
    return {floats(loss, {})};
  }
  const TensorShape given = labels.type().shape.known();
  GRAFT_CHECK(shape.ndim > 0 && shape.total_nr_elems() > 0,
              "expected an output for each sample, got one of the shape ", shape);
  if (options.loss == Loss::CrossEntropy) return cross_entropy(output, shape, labels);
  GRAFT_CHECK(are_alike(shape, given), "expected labels in the shape of the model's output, ",
              shape, ", got ", given);
  const SymbolVar wanted = floats(labels, shape);
  if (options.loss == Loss::BinaryCrossEntropy) return binary_cross_entropy(output, shape, wanted);
  const SymbolVar error = floats(output, shape) - wanted;
  return {opr::reduce_mean(options.loss == Loss::L1 ? opr::abs(error) : error * error)};
}

}  // namespace graft::train
