#include "graft/python/interpreter.h"

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <ctime>
#include <unordered_map>

#include "graft/python/bindings.h"
#include "graft/python/conversions.h"

namespace graft::python {
namespace {

// Set once the interpreter is gone, before the destructors of static objects run.
std::atomic<bool> has_ended = false;
// The threads that are in graft without the GIL.
std::atomic<int> nr_working = 0;
// The one that runs signal handlers.
std::atomic<unsigned long> main_thread = 0;

// What this thread released the GIL from, or null.
thread_local PyThreadState* released_state = nullptr;
// The exception that asked this thread's work to stop.
thread_local PyObject* stop_reason = nullptr;
// How many of the active `graft.Limits` bind this thread already.
thread_local size_t nr_bound_limits = 0;

// A function of its own, since nothing is unwound in one that may not throw.
[[gnu::noinline]] void take_gil(PyThreadState* state) {
  --nr_working;
  MayEndThread guard;
  if (has_ended) return;
  PyEval_RestoreThread(state);
  guard.returned();
}

PyThreadState* release_gil() {
  ++nr_working;
  return PyEval_SaveThread();
}

int64_t coarse_milliseconds() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

// A `should_stop` that asks Python at most once in `period` milliseconds, since that takes the GIL
// from other threads. `ask` follows the C API: it gives -1 with an exception set.
template <class Ask>
bool poll_python(int64_t& due, int64_t period, const Ask& ask) {
  if (has_ended) return true;
  if (coarse_milliseconds() < due) return false;
  const WithGil gil;
  const int answer = ask();
  if (answer < 0) Py_XDECREF(std::exchange(stop_reason, PyErr_GetRaisedException()));
  due = coarse_milliseconds() + period;
  return answer != 0;
}

std::function<bool()> signal_check() {
  if (PyThread_get_thread_ident() != main_thread) return [] { return has_ended.load(); };
  constexpr int64_t period = 50;
  return [due = coarse_milliseconds() + period]() mutable {
    return poll_python(due, period, PyErr_CheckSignals);
  };
}

int is_true_of_call(PyObject* function) {
  MayEndThread guard;
  PyObject* result = PyObject_CallNoArgs(function);
  const int answer = result != nullptr ? PyObject_IsTrue(result) : -1;
  Py_XDECREF(result);
  guard.returned();
  return answer;
}

// From (memory limit, deadline by time.monotonic(), should_stop), each of which may be None.
ResourceLimits limits_of(nb::handle entry) {
  ResourceLimits limits;
  if (!entry[0].is_none()) limits.memory = *unwrap<MemoryLimit>(entry[0], "Limits");
  if (!entry[1].is_none()) {
    // Python's monotonic clock is the same one.
    const std::chrono::duration<double> seconds(from_python<double>(entry[1]));
    limits.deadline = std::chrono::steady_clock::time_point(
        std::chrono::duration_cast<std::chrono::steady_clock::duration>(seconds));
  }
  if (!entry[2].is_none()) {
    limits.should_stop = [function = share(entry[2]), due = int64_t{0}]() mutable {
      return poll_python(due, 10, [&] { return is_true_of_call(function.get()); });
    };
  }
  return limits;
}

// Daemon threads may still be in graft, whose static objects are about to go. They stop at their
// next kernel. The wait is bounded, since one may need a lock that a sleeping thread holds.
void end_work() {
  has_ended = true;
  for (int waited_ms = 0; nr_working > 0 && waited_ms < 10000; ++waited_ms) usleep(1000);
}

void start_child() {
  nr_working = released_state != nullptr ? 1 : 0;
  main_thread = PyThread_get_thread_ident();
}

template <class E>
bool is_a(const Error& error) {
  return dynamic_cast<const E*>(&error) != nullptr;
}

const char* class_name_of(const Error& error) {
  if (is_a<FileError>(error)) return "FileError";
  if (is_a<UnsupportedError>(error)) return "UnsupportedError";
  if (is_a<OutOfMemoryError>(error)) return "OutOfMemoryError";
  if (is_a<CancelledError>(error)) return "CancelledError";
  if (is_a<DeadlineError>(error)) return "DeadlineError";
  return is_a<AbortedError>(error) ? "AbortedError" : "Error";
}

void raise_error(const Error& error) {
  if (stop_reason != nullptr && is_a<CancelledError>(error)) {
    PyErr_SetRaisedException(std::exchange(stop_reason, nullptr));
    return;
  }
  const nb::object message = to_python(std::string(error.what()));
  PyErr_SetObject(package_attribute(class_name_of(error)).ptr(), message.ptr());
}

}  // namespace

WithoutGil::WithoutGil() : signals_({.should_stop = signal_check()}), outer_(nr_bound_limits) {
  const nb::object active = package_attribute("_limits.active.get")();
  const size_t count = nb::len(active);
  for (size_t i = outer_; i < count; ++i) limits_.emplace_front(limits_of(active[i]));
  nr_bound_limits = std::max(outer_, count);
  released_state = release_gil();
}

WithoutGil::~WithoutGil() {
  take_gil(std::exchange(released_state, nullptr));
  nr_bound_limits = outer_;
}

WithGil::WithGil() : released_(std::exchange(released_state, nullptr)) {
  if (released_ != nullptr) {
    take_gil(released_);
    return;
  }
  GRAFT_CHECK(!has_ended, "Python has ended");
  MayEndThread guard;
  state_ = PyGILState_Ensure();
  guard.returned();
}

WithGil::~WithGil() {
  if (released_ != nullptr) {
    released_state = release_gil();
  } else {
    PyGILState_Release(state_);
  }
}

MayEndThread::~MayEndThread() {
  while (!has_returned_) pause();
}

Reference share(nb::handle object) {
  return {object.inc_ref().ptr(), [](PyObject* last) {
            if (has_ended) return;
            const WithGil gil;
            Py_XDECREF(last);
          }};
}

PythonError::PythonError(const nb::python_error& error)
    : AbortedError(from_python<std::string>(error.type().attr("__name__"))),
      exception_(share(error.value())),
      own_length_(std::string_view(what()).size()) {}

void PythonError::restore() const {
  const std::string_view message = what();
  constexpr size_t separator = std::string_view(": ").size();
  if (message.size() > own_length_ + separator) {
    const std::string_view place = message.substr(0, message.size() - own_length_ - separator);
    try {
      call(nb::handle(exception_.get()).attr("add_note"), cat("in ", place));
    } catch (const nb::python_error&) {  // NOLINT(bugprone-empty-catch): it goes without the note.
    }
  }
  PyErr_SetRaisedException(Py_NewRef(exception_.get()));
}

nb::object apply(nb::handle function, const nb::tuple& arguments, nb::handle keywords) {
  MayEndThread guard;
  PyObject* result = PyObject_Call(function.ptr(), arguments.ptr(), keywords.ptr());
  guard.returned();
  return checked(result);
}

nb::object checked(PyObject* result) {
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

void warn(std::string_view message) {
  with_python([&] { call(package_attribute("_errors.notify"), std::string(message)); });
}

nb::handle package_attribute(const char* name) {
  static std::unordered_map<const char*, nb::handle> found;
  if (const auto entry = found.find(name); entry != found.end()) return entry->second;
  // Kept, since nothing can be imported once Python has begun to end.
  static const nb::handle package = nb::module_::import_("graft").release();
  nb::object attribute = nb::borrow(package);
  for (std::string_view rest = name; !rest.empty();) {
    const std::string part(rest.substr(0, rest.find('.')));
    attribute = attribute.attr(part.c_str());
    rest.remove_prefix(std::min(part.size() + 1, rest.size()));
  }
  return found[name] = attribute.release();
}

void raise_in_python() noexcept {
  try {
    try {
      throw;
    } catch (const PythonError& error) {
      error.restore();
    } catch (const Error& error) {
      raise_error(error);
    }
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
  }
}

void bind_interpreter(Module& module) {
  // The package's classes and functions live until the process ends.
  nb::set_leak_warnings(false);
  nb::register_exception_translator([](const std::exception_ptr& exception, void* /*payload*/) {
    try {
      std::rethrow_exception(exception);
    } catch (const Error&) {
      raise_in_python();
    }
  });
  main_thread = from_python<unsigned long>(
      nb::module_::import_("threading").attr("main_thread")().attr("ident"));
  pthread_atfork(nullptr, nullptr, start_child);
  if (Py_AtExit(end_work) != 0) std::atexit(end_work);

  module.def("memory_limit", [](size_t bytes) {
    return make_handle("Limits", std::make_shared<MemoryLimit>(bytes));
  });
  module.def("memory_used",
             [](nb::handle limit) { return unwrap<MemoryLimit>(limit, "Limits")->used(); });
}

}  // namespace graft::python
