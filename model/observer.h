// Watching a run, kernel by kernel.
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

/// An observer that ends the run at the first kernel whose result holds a NaN, with an error that
/// names its node: `model.context().set_observer(stop_at_nan)`.
void stop_at_nan(const StepReport& step);

}  // namespace graft
