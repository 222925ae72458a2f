// Crossing between Python and graft: the GIL, exceptions, references and the end of the process.
//
// Python ends a daemon thread by unwinding it as it takes the GIL, and destructors would then touch
// objects without the lock. Whatever may take the GIL therefore goes through this header, where
// such a thread sleeps until the process is gone.
#pragma once

#include <nanobind/nanobind.h>

#include <forward_list>
#include <memory>

#include "graft/dnn/error.h"
#include "graft/graph/resource_limits.h"

namespace graft::python {

namespace nb = nanobind;

/// Releases the GIL while it lives. graft's work meanwhile heeds `graft.Limits`, and stops for what
/// a signal handler raises, such as KeyboardInterrupt, or when the process ends.
class WithoutGil {
 public:
  WithoutGil();
  ~WithoutGil();
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;

 private:
  LimitScope signals_;
  std::forward_list<LimitScope> limits_;
  size_t outer_;
};

/// Runs `body` that way. It must not touch a Python object.
template <class Body>
auto without_gil(const Body& body) {
  const WithoutGil unlocked;
  return body();
}

/// Holds the GIL while it lives, on any thread, which may hold it already. Throws if Python has
/// ended.
class WithGil {
 public:
  WithGil();
  ~WithGil();
  WithGil(const WithGil&) = delete;
  WithGil& operator=(const WithGil&) = delete;

 private:
  PyThreadState* released_;
  PyGILState_STATE state_{};
};

/// A reference to a Python object that any thread may copy and drop at any time, without the GIL.
using Reference = std::shared_ptr<PyObject>;
Reference share(nb::handle object);

/// A Python exception on its way through graft. It arrives as itself, with a note of the context
/// that was added meanwhile, such as the node's name.
class PythonError : public AbortedError {
 public:
  /// Needs the GIL.
  explicit PythonError(const nb::python_error& error);
  /// Makes it Python's current exception. Needs the GIL.
  void restore() const;

 private:
  Reference exception_;
  size_t own_length_;
};

/// Runs `body` with the GIL. It must not return a Python object.
template <class Body>
auto with_python(const Body& body) {
  const WithGil gil;
  try {
    return body();
  } catch (const nb::python_error& error) {
    throw PythonError(error);
  } catch (const nb::cast_error&) {
    fail("a Python function returned a value of the wrong type");
  }
}

/// Put one on the stack around a function of Python's C API that may release the GIL, with no
/// Python object made after it, and call `returned` next.
class MayEndThread {
 public:
  MayEndThread() = default;
  ~MayEndThread();
  MayEndThread(const MayEndThread&) = delete;
  MayEndThread& operator=(const MayEndThread&) = delete;

  void returned() { has_returned_ = true; }

 private:
  bool has_returned_ = false;
};

/// Calls Python code, in place of `function(arguments...)`. Needs the GIL.
nb::object apply(nb::handle function, const nb::tuple& arguments, nb::handle keywords = {});
template <class... Arguments>
nb::object call(nb::handle function, Arguments&&... arguments) {
  return python::apply(function, nb::make_tuple(std::forward<Arguments>(arguments)...));
}

/// The new reference that a function of the C API gave. Throws its exception if that is null.
nb::object checked(PyObject* result);

/// Issues a `graft.Notice` through the module `warnings`, from any thread.
void warn(std::string_view message);

/// The attribute `name` of the package, such as a class. `name` is a literal.
nb::handle package_attribute(const char* name);

}  // namespace graft::python
