// Bounding the memory and the time that graft takes. docs/embedding.md is the manual.
//
//   const LimitScope scope({.memory = MemoryLimit(1 << 30),
//                           .deadline = std::chrono::steady_clock::now() + 2s});
//   Model model = Model::open(path);
//   model.run(inputs);
#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <optional>

namespace graft {

/// A bound on a running total of memory: tensors, arenas, packed weights, plans and nodes. Copies
/// share the total, so one limit can cover a model in all its threads and requests.
class MemoryLimit {
 public:
  /// No limit.
  MemoryLimit() = default;
  explicit MemoryLimit(size_t bytes);

  /// `SIZE_MAX` if there is no limit.
  size_t bytes() const;
  /// What was allocated under this limit and has not been freed.
  size_t used() const;

 private:
  friend struct ActiveLimits;
  friend class MemoryCharge;
  struct Account;

  std::shared_ptr<Account> account_;
};

/// Each may be left out.
struct ResourceLimits {
  /// An allocation that would pass it throws `OutOfMemoryError`.
  MemoryLimit memory;
  /// Work that would begin after it throws `DeadlineError`.
  std::optional<std::chrono::steady_clock::time_point> deadline;
  /// Asked on the scope's thread before each kernel and each new node, so it must be cheap, and it
  /// must not throw. Once it has said true, all work in the scope throws `CancelledError`.
  std::function<bool()> should_stop;
};

/// While it lives, its limits bind all that this thread does in graft: loading, compiling, running
/// and training. Scopes nest like local variables, and all of them apply.
class LimitScope {
 public:
  explicit LimitScope(ResourceLimits limits);
  ~LimitScope();
  LimitScope(const LimitScope&) = delete;
  LimitScope& operator=(const LimitScope&) = delete;

 private:
  friend struct ActiveLimits;

  ResourceLimits limits_;
  const LimitScope* outer_;
  mutable bool is_cancelled_ = false;
};

}  // namespace graft
