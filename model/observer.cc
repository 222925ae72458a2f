#include "graft/model/observer.h"

#include "graft/model/summary.h"

namespace graft {

void stop_at_nan(const StepReport& step) {
  for (const auto& [data, layout] : step.outputs) {
    if (!is_floating(layout.dtype) || layout.total_nr_elems() == 0) continue;
    const size_t nr_nans =
        summarize(HostTensorND::borrow(data, layout.bytes(), layout.shape(), layout.dtype)).nr_nans;
    GRAFT_CHECK(nr_nans == 0, "the first NaN comes from ", step.node, ", in ", nr_nans, " of the ",
                layout.total_nr_elems(), " elements of its ", layout);
  }
}

}  // namespace graft
