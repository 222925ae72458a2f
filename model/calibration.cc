#include "graft/model/calibration.h"

#include <algorithm>

#include "graft/model/place_of.h"

namespace graft {
namespace {

// The batches of one input.
class Feed {
 public:
  explicit Feed(SymbolVar input) : name_(input.name()) {
    const Shape& shape = input->example().type.shape;
    if (shape.has_rank() && shape.rank() > 0 && shape[0].is_known()) {
      batch_ = std::max<int64_t>(shape[0].value(), 1);
    }
  }

  void add(const Samples& samples) {
    GRAFT_CHECK(samples.size() > 0, "the calibration data for the input ", quote(name_),
                " is empty: expected at least one sample");
    parts_.push_back(samples);
    nr_runs_ += runs_of(samples);
  }

  const std::string& name() const { return name_; }
  int64_t nr_runs() const { return nr_runs_; }

  HostTensorND take(int64_t run) const {
    GRAFT_CHECK(run >= 0 && run < nr_runs_, "expected one of ", nr_runs_, " runs, got ", run);
    auto part = parts_.begin();
    for (; run >= runs_of(*part); ++part) run -= runs_of(*part);
    std::vector<int64_t> indices(batch_);
    for (int64_t i = 0; i < batch_; ++i) indices[i] = (run * batch_ + i) % part->size();
    return part->take(indices);
  }

 private:
  int64_t runs_of(const Samples& samples) const { return (samples.size() - 1) / batch_ + 1; }

  std::string name_;
  int64_t batch_ = 1;
  int64_t nr_runs_ = 0;
  std::vector<Samples> parts_;
};

}  // namespace

Calibration Calibration::of(const Network& network,
                            const std::vector<std::pair<std::string, Samples>>& samples) {
  std::vector<Feed> feeds(network.inputs.begin(), network.inputs.end());
  const std::vector<TensorInfo> infos = inputs_of(network);
  for (const auto& [name, part] : samples) feeds[place_of(name, infos, "input")].add(part);
  for (const Feed& feed : feeds) {
    GRAFT_CHECK(feed.nr_runs() > 0, "expected calibration data for the input ", quote(feed.name()),
                ", got nothing");
    GRAFT_CHECK(feed.nr_runs() == feeds[0].nr_runs(), "expected as many calibration samples for ",
                quote(feed.name()), " as for ", quote(feeds[0].name()), ", got ", feed.nr_runs(),
                " and ", feeds[0].nr_runs());
  }
  return {static_cast<size_t>(feeds.empty() ? 1 : feeds[0].nr_runs()), [feeds](size_t run) {
            NamedTensors inputs;
            for (const Feed& feed : feeds)
              inputs.add(feed.name(), feed.take(static_cast<int64_t>(run)));
            return inputs;
          }};
}

}  // namespace graft
