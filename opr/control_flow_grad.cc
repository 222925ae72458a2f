// The gradients of branches and loops. Both run their bodies again instead of keeping what those
// computed, so a body that has state or draws random numbers has none.

#include <algorithm>

#include "graft/graph/network.h"
#include "graft/opr/arithmetic.h"
#include "graft/opr/body_building.h"
#include "graft/opr/broadcast.h"
#include "graft/opr/concat.h"
#include "graft/opr/gather.h"
#include "graft/opr/io.h"
#include "graft/opr/pad.h"
#include "graft/opr/reduce.h"
#include "graft/opr/reshape.h"
#include "graft/opr/slice.h"

namespace graft::opr {
namespace {

using Places = std::vector<size_t>;

BodyBuilder applying(const Subgraph& body) {
  return [&body](const SymbolVarArray& inputs) { return body.apply(inputs); };
}

SymbolVarArray part(const SymbolVarArray& vars, size_t first, size_t count) {
  const auto some = std::span(vars).subspan(first, count);
  return {some.begin(), some.end()};
}

// `gradients` gives those of several inputs in one node. An input that has no gradient must not
// spoil the others.
SymbolVar gradient_among(const GradQuery& query, size_t first,
                         const std::function<SymbolVarArray(const Places&)>& gradients) {
  if (!query.node.op().traits().is_pure()) {
    fail<UnsupportedError>("a body that has state or draws random numbers has no gradient rule");
  }
  if (query.memo.empty()) {
    query.memo.resize(query.node.inputs().size());
    const Places all = real_places(query.node.inputs(), first);
    try {
      const SymbolVarArray together = gradients(all);
      for (size_t i = 0; i < all.size(); ++i) query.memo[all[i]] = together[i];
    } catch (const UnsupportedError&) {  // NOLINT(bugprone-empty-catch): each is tried alone below.
    }
  }
  const SymbolVar known = query.memo[query.wrt];
  return reshape_like(known ? known : gradients({query.wrt})[0], query.input(query.wrt));
}

// One more loop records the carried values of each iteration, and another goes through them
// backward. Places count the body's inputs: the iteration, the carried and the captured values.
class LoopGradient {
 public:
  LoopGradient(const GradQuery& query, const Loop::Param& param)
      : node_(query.node),
        seeds_(query.output_grads.begin(), query.output_grads.end()),
        body_(param.body),
        nr_carried_(param.nr_carried),
        arguments_(node_.inputs().begin() + 1, node_.inputs().end()),
        carried_reals_(real_places(std::span(arguments_).first(1 + nr_carried_), 1)) {
    record();
  }

  SymbolVarArray gradients(const Places& node_places) const {
    // Each gradient is carried: those of the carried values change, and the others add up.
    Places places = carried_reals_;
    SymbolVarArray starts;
    for (const size_t place : places) {
      starts.push_back(seeds_[place - 1] ? seeds_[place - 1] : zeros_like(node_.output(place - 1)));
    }
    for (const size_t node_place : node_places) {
      if (node_place <= 1 + nr_carried_) continue;
      places.push_back(node_place - 1);
      starts.push_back(zeros_like(node_.input(node_place)));
    }
    const SymbolVarArray ends = backward(places, starts);
    SymbolVarArray result;
    for (const size_t node_place : node_places) {
      result.push_back(ends[std::ranges::find(places, node_place - 1) - places.begin()]);
    }
    return result;
  }

 private:
  const TensorType& type_at(size_t place) const { return body_.network().inputs[place].type(); }

  // Runs the loop again, and gives what `collect` makes of each iteration's inputs and of `extra`.
  SymbolVarArray collected(const SymbolVarArray& extra, const BodyBuilder& collect) const {
    const SymbolVarArray& own = body_.network().inputs;
    const Subgraph body = make_subgraph(types_of(joined({own, extra})), [&](const auto& in) {
      return joined({part(body_.apply(part(in, 0, own.size())), 0, 1 + nr_carried_), collect(in)});
    });
    const SymbolVarArray outputs = Loop::make(
        node_.input(0), node_.input(1), joined({part(arguments_, 1, arguments_.size() - 1), extra}),
        {body, static_cast<int64_t>(nr_carried_)});
    return part(outputs, nr_carried_, outputs.size() - nr_carried_);
  }

  // A value whose shape may change is recorded flat, padded to its largest size.
  void record() {
    for (size_t place = 1; place <= nr_carried_; ++place) {
      if (!type_at(place).shape.is_known()) varying_.push_back(place);
    }
    SymbolVarArray widths;
    if (!varying_.empty()) {
      widths = collected({}, [&](const SymbolVarArray& in) {
        SymbolVarArray sizes;
        for (const size_t place : varying_) sizes.push_back(nr_elements(in[place], DType::Int64));
        return sizes;
      });
      for (SymbolVar& width : widths) width = max(reduce_max(width), 0).flatten();
    }
    records_ = collected(widths, [&](const SymbolVarArray& in) {
      SymbolVarArray records = part(in, 0, 1 + nr_carried_);
      for (size_t i = 0; i < varying_.size(); ++i) {
        const SymbolVar value = in[varying_[i]];
        const SymbolVar room = in[arguments_.size() + i] - nr_elements(value, DType::Int64);
        records[varying_[i]] =
            Pad::make(value.flatten(), Concat::make({integers(room.graph(), {0}), room}, 0));
        records.push_back(value.symshape());
      }
      return records;
    });
  }

  // The body's first inputs in one iteration.
  SymbolVarArray recalled(const SymbolVarArray& records, SymbolVar iteration) const {
    SymbolVarArray values;
    for (const SymbolVar record : records) values.push_back(Gather::make(record, iteration));
    for (size_t i = 0; i < varying_.size(); ++i) {
      const SymbolVar shape = values[1 + nr_carried_ + i];
      SymbolVar& value = values[varying_[i]];
      value = Slice::make(value, integers(shape.graph(), {0}), reduce_prod(shape, {0}, true))
                  .reshape(shape);
    }
    return part(values, 0, 1 + nr_carried_);
  }

  SymbolVarArray backward(const Places& places, const SymbolVarArray& starts) const {
    const SymbolVar count = nr_elements(records_[0], DType::Int64);
    const SymbolVarArray captured =
        part(arguments_, 1 + nr_carried_, arguments_.size() - 1 - nr_carried_);
    const Places seeded = real_places(seeds_, nr_carried_);
    const SymbolVarArray inputs =
        joined({starts, {count}, records_, captured, picked(seeds_, seeded)});

    const auto step = [&](const SymbolVarArray& in) {
      size_t next = 1;
      const auto take = [&](size_t size) {
        return part(in, std::exchange(next, next + size), size);
      };
      const SymbolVarArray sums = take(starts.size());
      const SymbolVar iteration = take(1)[0] - 1 - in[0];
      const SymbolVarArray carried = recalled(take(records_.size()), iteration);
      const SymbolVarArray arguments = joined({carried, take(captured.size())});
      SymbolVarArray seeds(1 + seeds_.size());
      for (size_t i = 0; i < carried_reals_.size(); ++i) seeds[carried_reals_[i]] = sums[i];
      for (const size_t output : seeded) seeds[1 + output] = Gather::make(take(1)[0], iteration);
      SymbolVarArray gradients = partial_gradients(applying(body_), arguments, seeds, places);
      for (size_t i = carried_reals_.size(); i < sums.size(); ++i) {
        gradients[i] = gradients[i] + sums[i];
      }
      return joined({{scalar(in[0].graph(), 1, DType::Bool)}, gradients});
    };
    std::vector<TensorType> types = types_of(joined({{count}, inputs}));
    for (size_t i = 0; i < carried_reals_.size(); ++i) {
      types[1 + i].shape =
          either_shape(type_at(places[i]).shape, node_.output(places[i] - 1).type().shape);
    }
    return Loop::make(count, scalar(count.graph(), 1, DType::Bool), inputs,
                      {make_subgraph(types, step), std::ssize(starts)});
  }

  const OperatorNode& node_;
  SymbolVarArray seeds_;
  const Subgraph& body_;
  size_t nr_carried_;
  // By place. The first is a stand-in.
  SymbolVarArray arguments_;
  Places carried_reals_;
  Places varying_;
  // Stacked by iteration: its number, the carried values, and the shapes of those that vary.
  SymbolVarArray records_;
};

}  // namespace

std::optional<SymbolVar> If::grad(const GradQuery& query) const {
  const size_t count = query.node.inputs().size() - 1;
  const Places seeded = real_places(query.output_grads);
  return gradient_among(query, 1, [&](Places places) {
    for (size_t& place : places) --place;
    const auto backward = [&](const Subgraph& branch) -> BodyBuilder {
      return [&](const SymbolVarArray& in) {
        SymbolVarArray seeds(query.output_grads.size());
        for (size_t i = 0; i < seeded.size(); ++i) seeds[seeded[i]] = in[count + i];
        return partial_gradients(applying(branch), part(in, 0, count), seeds, places);
      };
    };
    return make(query.input(0),
                joined({part(query.node.inputs(), 1, count), picked(query.output_grads, seeded)}),
                backward(param().then_branch), backward(param().else_branch));
  });
}

std::optional<SymbolVar> Loop::grad(const GradQuery& query) const {
  return gradient_among(query, 2, [&](const Places& places) {
    return LoopGradient(query, param()).gradients(places);
  });
}

}  // namespace graft::opr
