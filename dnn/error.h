// The one exception family, and the check that throws it.
#pragma once

#include <exception>
#include <string>
#include <utility>

#include "graft/dnn/text.h"

namespace graft {

/// Everything that graft throws. The message says what was expected and what came.
class Error : public std::exception {
 public:
  explicit Error(std::string message) : message_(std::move(message)) {}

  const char* what() const noexcept override { return message_.c_str(); }

  /// Puts "`place`: " before the message. Catch by reference, call this, and `throw;`.
  void add_context(std::string_view place) { message_ = cat(place, ": ", message_); }

 private:
  std::string message_;
};

/// A file that is missing, unwritable, cut short, damaged or of another format.
class FileError : public Error {
 public:
  using Error::Error;
};

/// A valid request that graft cannot carry out: an unknown operator, type or attribute value.
class UnsupportedError : public Error {
 public:
  using Error::Error;
};

/// Work that was given up for want of memory or time. It says nothing against the model or its
/// inputs, so code that passes over other errors lets this one through.
class AbortedError : public Error {
 public:
  using Error::Error;
};

/// The system, or the caller's `MemoryLimit`, has no more memory.
class OutOfMemoryError : public AbortedError {
 public:
  using AbortedError::AbortedError;
};

/// `ResourceLimits::should_stop` said so.
class CancelledError : public AbortedError {
 public:
  using AbortedError::AbortedError;
};

/// `ResourceLimits::deadline` has passed.
class DeadlineError : public AbortedError {
 public:
  using AbortedError::AbortedError;
};

/// Throws `E` with the pieces joined as by `cat`.
template <class E = Error, class... Pieces>
[[noreturn, gnu::cold, gnu::noinline]] void fail(const Pieces&... pieces) {
  throw E(cat(pieces...));
}

}  // namespace graft

/// Throws `graft::Error` unless `condition` holds. The pieces are evaluated only on failure.
#define GRAFT_CHECK(condition, ...) \
  ((condition) ? static_cast<void>(0) : ::graft::fail(__VA_ARGS__))
