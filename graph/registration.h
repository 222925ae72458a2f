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
  /// Takes the place of an entry of the same name, which stays valid for those who have found it.
  std::function<void()> add;
  /// Undoes `add`, in the same way. May be empty.
  std::function<void()> remove;
};

/// Calls `body`, then adds all that it submitted and returns their number. If a name is taken or
/// `body` throws, it adds nothing and throws. A call inside another's `body` leaves both the adding
/// and the throwing to the outer one, and returns 0.
size_t register_together(const std::function<void()>& body);

/// The same, in place of all that the last call with this `key` registered. This is for interactive
/// languages, where a definition runs many times.
void register_again(const std::string& key, const std::function<void()>& body);

/// For the `body` of `register_together`.
void submit(Registration registration);

}  // namespace graft
