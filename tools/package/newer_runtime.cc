// The functions that graft's compiler expects of the C++ runtime, and that GCC 11's lacks. With
// these the package runs on the system's libstdc++. It brings none of its own, because exceptions,
// streams and locales cannot pass between two. bundle.py gives all of this private names.
#include <cxxabi.h>
#include <pthread.h>

#include <condition_variable>
#include <exception>
#include <ios>
#include <string>

// NOLINTBEGIN: the names are the runtime's.

extern "C" [[noreturn]] void __cxa_call_terminate(void* exception) noexcept {
  if (exception != nullptr) abi::__cxa_begin_catch(exception);
  std::terminate();
}

extern "C" double __extendhfdf2(_Float16 value) {
  // In two steps, or the compiler would call this very function.
  const volatile float wider = value;
  return wider;
}

void std::condition_variable::wait(std::unique_lock<std::mutex>& lock) {
  pthread_cond_wait(native_handle(), lock.mutex()->native_handle());
}

#ifndef __clang__  // It refuses to name a private member here.
template void std::string::_M_replace_cold(char*, size_t, const char*, size_t, size_t);
#endif

// <iostream> refers to this function in place of constructing the standard streams.
namespace std {
void ios_base_library_init() {}
}  // namespace std

const std::ios_base::Init standard_streams;

// NOLINTEND
