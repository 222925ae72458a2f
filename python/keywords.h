// Filling a struct of options from a function's keyword arguments.
#pragma once

#include "graft/python/conversions.h"
#include "graft/serialization/picture.h"

namespace graft::python {

/// An option that is absent or None keeps its default.
class Keywords {
 public:
  explicit Keywords(nb::handle keywords) : left_(dict_of(keywords)) {}

  /// The value, or None.
  nb::object take(const char* name);

  template <class T>
  void take(const char* name, T& field) {
    read(name, [&](nb::handle value) { field = from_python<T>(value); });
  }
  /// For an enumeration whose values, from 0, have these names.
  template <class E>
  void take(const char* name, E& field, std::span<const std::string_view> names) {
    read(name, [&](nb::handle value) { field = static_cast<E>(choose(value, names)); });
  }

  /// Raises TypeError for a keyword that has not been taken.
  void finish() const;

 private:
  void read(const char* name, const std::function<void(nb::handle)>& convert);
  static size_t choose(nb::handle value, std::span<const std::string_view> names);

  nb::dict left_;
  std::vector<std::string> known_;
};

CompileOptions take_compile_options(Keywords& keywords);
serialization::PictureOptions take_picture_options(Keywords& keywords);

}  // namespace graft::python
