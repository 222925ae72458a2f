// Watching the runs of one scope.
#pragma once

#include "graft/graph/context.h"

namespace graft {

/// Gives a context an observer for as long as it lives.
class ScopedObserver {
 public:
  ScopedObserver(Context& context, std::function<void(const StepReport&)> observer)
      : context_(context) {
    context_.set_observer(std::move(observer));
  }
  ~ScopedObserver() { context_.set_observer(nullptr); }
  ScopedObserver(const ScopedObserver&) = delete;
  ScopedObserver& operator=(const ScopedObserver&) = delete;

 private:
  Context& context_;
};

}  // namespace graft
