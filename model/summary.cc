#include "graft/model/summary.h"

#include <algorithm>
#include <cmath>

#include "graft/dnn/element.h"
#include "graft/graph/entry_point.h"
#include "graft/graph/operator.h"
#include "graft/graph/weight.h"

namespace graft {

NetworkSummary summarize(const Network& network) {
  return entry_point([&]() -> NetworkSummary {
    NetworkSummary summary{inputs_of(network), outputs_of(network)};
    std::map<std::string, size_t> counts;
    for (const OperatorNode* node : network.nodes()) {
      const Source* source = node->op().source();
      if (source == nullptr) {
        ++counts[node->op().title()];
        ++summary.nr_nodes;
      } else if (source->weight != nullptr) {
        ++summary.nr_weights;
        summary.weight_elements += source->weight->layout().total_nr_elems();
        summary.weight_bytes += source->weight->layout().bytes();
      }
    }
    summary.operators.assign(counts.begin(), counts.end());
    std::ranges::stable_sort(summary.operators, std::greater(),
                             [](const auto& entry) { return entry.second; });
    return summary;
  });
}

TensorSummary summarize(const HostTensorND& tensor) {
  return entry_point([&] {
    TensorSummary summary;
    const size_t size = tensor.size();
    double sum = 0;
    visit_dtype(tensor.dtype(), [&]<class T>() {
      const T* elements = tensor.ptr<T>();
      for (size_t i = 0; i < size; ++i) {
        const auto x = dnn::convert<double>(elements[i]);
        if (std::isnan(x)) {
          ++summary.nr_nans;
          continue;
        }
        sum += x;
        if (!(x >= summary.min)) summary.min = x;
        if (!(x <= summary.max)) {
          summary.max = x;
          summary.argmax = i;
        }
      }
    });
    if (size > summary.nr_nans) summary.mean = sum / static_cast<double>(size - summary.nr_nans);
    return summary;
  });
}

}  // namespace graft
