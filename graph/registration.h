// Adding operators, passes and converters all together or not at all. No exception may leave a
// plug-in's static initializers, so what they register waits until the library has loaded.
#pragma once

#include <functional>
#include <string>

namespace graft {

struct Registration {
  /// What is wrong if the name is taken. It also tells two registrations of one name.
  std::string conflict;
  std::function<bool()> is_taken;
  std::function<void()> add;
};

/// Calls `body`, then adds all that it submitted and returns their number. If a name is taken or
/// `body` throws, it adds nothing and throws. A call inside another's `body` leaves both the adding
/// and the throwing to the outer one, and returns 0.
size_t register_together(const std::function<void()>& body);

/// For the `body` of `register_together`.
void submit(Registration registration);

}  // namespace graft
