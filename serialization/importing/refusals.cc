#include "graft/serialization/importing/refusals.h"

#include "graft/dnn/error.h"

namespace graft::serialization {

void Refusals::report() const {
  if (counts_.empty()) return;
  std::string list;
  for (const auto& [what, count] : counts_) {
    list += cat(list.empty() ? "" : ", ", what, " (", count, count == 1 ? " use)" : " uses)");
  }
  fail<UnsupportedError>("graft does not support ", list);
}

}  // namespace graft::serialization
