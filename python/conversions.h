// How graft's values cross into Python and back. With this header, bound functions, `call`,
// `from_python` and `to_python` take and give them directly, and say what is wrong with a value.
// So do not overload bound functions, or include nanobind's headers for the standard library.
//
//   DType                            numpy.dtype
//   HostTensorND                     numpy.ndarray, read-only on the way out (see arrays.h)
//   Dim                              int or graft.Dim; on the way in also a name, or None
//   Shape, TensorShape               a tuple of those, or None for an unknown rank
//   TensorType                       graft.TensorType(dtype, shape), a named tuple
//   Attributes                       dict
//   SymbolVar                        graft.Var; None for a null one on the way out
//   const OperatorNode*              graft.Node; None for a null one on the way out
//   std::shared_ptr<ComputingGraph>  graft.Graph
//   Network                          graft.Network
//   std::string                      str, with bytes that are not UTF-8 escaped as in file names
//   vector, optional, map            list (any iterable on the way in), None, dict
//
// The classes are written in Python. An instance holds a `_handle`, which keeps its graph alive.
#pragma once

#include <filesystem>
#include <map>
#include <optional>

#include "graft/graph/attribute.h"
#include "graft/graph/network.h"
#include "graft/python/arrays.h"

namespace graft::python {

/// The `_handle` for an instance of the package's class `class_name`, a literal.
nb::object make_handle(const char* class_name, std::shared_ptr<const void> object);
/// A new instance of that class with such a handle. Its `__init__` is not called.
nb::object wrap(const char* class_name, std::shared_ptr<const void> object);
/// What `instance`, or its handle, holds. Raises TypeError unless it is of that class.
std::shared_ptr<void> held_by(nb::handle instance, const char* class_name);
template <class T>
std::shared_ptr<T> unwrap(nb::handle instance, const char* class_name) {
  return std::static_pointer_cast<T>(held_by(instance, class_name));
}

/// From a bool, an int, a float, a str, a list of one of the last three, an array (which is copied)
/// or a Network. `like` is the attribute's default, if known: it settles what an empty list or a
/// list of integers is, and lets a dtype stand for its name.
AttributeValue to_attribute_value(nb::handle value, const AttributeValue* like = nullptr);
nb::object from_attribute_value(const AttributeValue& value);

/// Another owner of `graph`. Throws if it has none.
std::shared_ptr<ComputingGraph> share(ComputingGraph& graph);

/// Raises TypeError: "expected `expected`, got ...".
[[noreturn]] void fail_type(std::string_view expected, nb::handle value);

/// For each type that crosses: `static T read(nb::handle)` and `static nb::object write(const T&)`.
template <class T>
struct Conversion;

#define GRAFT_DECLARE_CONVERSION(Type)           \
  template <>                                    \
  struct Conversion<Type> {                      \
    using Value = Type;                          \
    static Value read(nb::handle object);        \
    static nb::object write(const Value& value); \
  }

GRAFT_DECLARE_CONVERSION(std::string);
GRAFT_DECLARE_CONVERSION(std::filesystem::path);
GRAFT_DECLARE_CONVERSION(DType);
GRAFT_DECLARE_CONVERSION(HostTensorND);
GRAFT_DECLARE_CONVERSION(Dim);
GRAFT_DECLARE_CONVERSION(Shape);
GRAFT_DECLARE_CONVERSION(TensorShape);
GRAFT_DECLARE_CONVERSION(TensorType);
GRAFT_DECLARE_CONVERSION(Attributes);
GRAFT_DECLARE_CONVERSION(SymbolVar);
GRAFT_DECLARE_CONVERSION(const OperatorNode*);
GRAFT_DECLARE_CONVERSION(std::shared_ptr<ComputingGraph>);
GRAFT_DECLARE_CONVERSION(Network);

template <class T>
concept Converted = requires { sizeof(Conversion<T>); };

template <class T>
T from_python(nb::handle object) {
  if constexpr (Converted<T>) {
    return Conversion<T>::read(object);
  } else if constexpr (std::is_arithmetic_v<T>) {
    T value{};
    // nanobind would read an integer out of a string.
    const bool may_convert = std::floating_point<T> || PyIndex_Check(object.ptr()) != 0;
    if (nb::try_cast(object, value, may_convert)) return value;
    fail_type(std::same_as<T, bool>       ? "True or False"
              : std::floating_point<T>    ? "a number"
              : std::unsigned_integral<T> ? "an integer of at least 0"
                                          : "an integer",
              object);
  } else if constexpr (std::same_as<T, nb::handle>) {
    return object;
  } else {
    return nb::cast<T>(object);
  }
}

template <class T>
nb::object to_python(const T& value) {
  if constexpr (Converted<T>) {
    return Conversion<T>::write(value);
  } else {
    return nb::cast(value);
  }
}

/// The items of any iterable but a string, a variable or a dict.
nb::list items_of(nb::handle iterable);
/// Any mapping as a dict.
nb::dict dict_of(nb::handle mapping);

template <class T>
struct Conversion<std::vector<T>> {
  static std::vector<T> read(nb::handle object) {
    std::vector<T> values;
    for (const nb::handle item : items_of(object)) values.push_back(from_python<T>(item));
    return values;
  }
  static nb::object write(const std::vector<T>& values) {
    nb::list list;
    for (const T& value : values) list.append(to_python(value));
    return list;
  }
};

template <class T>
struct Conversion<std::optional<T>> {
  static std::optional<T> read(nb::handle object) {
    return object.is_none() ? std::nullopt : std::optional<T>(from_python<T>(object));
  }
  static nb::object write(const std::optional<T>& value) {
    return value ? to_python(*value) : nb::none();
  }
};

template <class T>
struct Conversion<std::map<std::string, T>> {
  static std::map<std::string, T> read(nb::handle object) {
    std::map<std::string, T> values;
    for (const auto [key, item] : dict_of(object)) {
      values.emplace(from_python<std::string>(key), from_python<T>(item));
    }
    return values;
  }
  static nb::object write(const std::map<std::string, T>& values) {
    nb::dict dict;
    for (const auto& [key, value] : values) dict[to_python(key)] = to_python(value);
    return dict;
  }
};

/// Makes the exception in flight Python's current one.
void raise_in_python() noexcept;

/// For results alone. Arguments go through `Module` of bindings.h.
template <class T>
struct Caster {
  static constexpr auto Name = nb::detail::const_name("object");  // NOLINT: nanobind's spelling

  static nb::handle from_cpp(const T& given, nb::rv_policy /*policy*/,
                             nb::detail::cleanup_list* /*cleanup*/) noexcept {
    try {
      return Conversion<T>::write(given).release();
    } catch (...) {
      raise_in_python();
      return {};
    }
  }
};

}  // namespace graft::python

template <graft::python::Converted T>
struct nanobind::detail::type_caster<T> : graft::python::Caster<T> {};
// nanobind has a caster of its own for enumerations.
template <>
struct nanobind::detail::type_caster<graft::DType> : graft::python::Caster<graft::DType> {};
// nanobind looks a pointer's caster up by the class.
template <>
struct nanobind::detail::type_caster<graft::OperatorNode>
    : graft::python::Caster<const graft::OperatorNode*> {};
