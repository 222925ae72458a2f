// An operator's parameters as a list of named values.
//
// A `Param` lists its fields once, and hashing, equality, printing, patterns and files all go
// through that list:
//
//   struct Param {
//     float m = 0;
//     void fields(auto&& field) { field("m", m); }
//   };
#pragma once

#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "graft/dnn/error.h"
#include "graft/graph/subgraph.h"
#include "graft/graph/tensor.h"

namespace graft {

/// Enumerations are held by name.
using AttributeValue =
    std::variant<bool, int64_t, double, std::string, std::vector<int64_t>, std::vector<double>,
                 std::vector<std::string>, HostTensorND, Subgraph>;

/// One parameter of an operator.
struct Attribute {
  std::string name;
  AttributeValue value;

  /// As "strides=[2, 2]".
  std::string to_string() const;
};

/// In the order of the fields.
using Attributes = std::vector<Attribute>;

/// The value called `name`, or null.
const AttributeValue* find_attribute(const Attributes& attributes, std::string_view name);

/// Compares bits, so NaN equals itself and -0 is not 0.
bool identical(const AttributeValue& a, const AttributeValue& b);
bool identical(const Attributes& a, const Attributes& b);

/// A field of a `Param` as an attribute holds it.
template <class T>
AttributeValue to_attribute(const T& value) {
  if constexpr (std::same_as<T, bool>) {
    return value;
  } else if constexpr (std::integral<T>) {
    return static_cast<int64_t>(value);
  } else if constexpr (std::floating_point<T>) {
    return static_cast<double>(value);
  } else if constexpr (NamedEnum<T> || std::convertible_to<const T&, std::string_view>) {
    return cat(value);
  } else if constexpr (std::same_as<T, std::vector<float>>) {
    return std::vector<double>(value.begin(), value.end());
  } else {
    return value;
  }
}

namespace detail {
uint64_t hash_of(const Attributes& attributes);

[[noreturn]] void fail_attribute(const Attribute& attribute, std::string_view expected);
size_t enum_index(const Attribute& attribute, std::span<const std::string_view> names);

template <class T>
constexpr std::string_view kind_of = "a list";
template <>
inline constexpr std::string_view kind_of<std::string> = "a string";
template <>
inline constexpr std::string_view kind_of<HostTensorND> = "a tensor";
template <>
inline constexpr std::string_view kind_of<Subgraph> = "a subgraph";

template <class T>
const T& held(const Attribute& attribute, std::string_view expected) {
  const T* value = std::get_if<T>(&attribute.value);
  if (value == nullptr) fail_attribute(attribute, expected);
  return *value;
}

template <class T>
void read_attribute(const Attribute& attribute, T& field) {
  if constexpr (std::same_as<T, bool>) {
    field = held<bool>(attribute, "true or false");
  } else if constexpr (std::integral<T>) {
    const int64_t value = held<int64_t>(attribute, "an integer");
    field = static_cast<T>(value);
    if (static_cast<int64_t>(field) != value) fail_attribute(attribute, "a smaller integer");
  } else if constexpr (std::floating_point<T>) {
    const auto* integer = std::get_if<int64_t>(&attribute.value);
    field = static_cast<T>(integer != nullptr ? static_cast<double>(*integer)
                                              : held<double>(attribute, "a number"));
  } else if constexpr (NamedEnum<T>) {
    field = static_cast<T>(enum_index(attribute, enum_names(field)));
  } else if constexpr (std::same_as<T, std::vector<float>>) {
    const auto& values = held<std::vector<double>>(attribute, "a list of numbers");
    field.assign(values.begin(), values.end());
  } else {
    field = held<T>(attribute, kind_of<T>);
  }
}

}  // namespace detail

/// All the fields of `param`, as `apply_operator` takes them.
template <class Param>
Attributes to_attributes(Param param) {
  Attributes attributes;
  param.fields([&](std::string_view name, const auto& field) {
    attributes.push_back({std::string(name), to_attribute(field)});
  });
  return attributes;
}

/// Fields that are not mentioned keep their defaults. Throws on an unknown name or a wrong type.
template <class Param>
Param from_attributes(const Attributes& attributes) {
  Param param;
  for (const Attribute& attribute : attributes) {
    bool found = false;
    param.fields([&](std::string_view name, auto& field) {
      if (name != attribute.name) return;
      detail::read_attribute(attribute, field);
      found = true;
    });
    if (!found) fail<UnsupportedError>("there is no attribute ", quote(attribute.name));
  }
  return param;
}

/// What an operator takes under one name.
struct AttributeSpec {
  /// With its default value, or if it `is_required`, with an example.
  Attribute attribute;
  /// The names of an enumeration's values, or nothing.
  std::vector<std::string> choices;
  bool is_required = false;
};

namespace detail {

void add_spec(std::vector<AttributeSpec>& specs, std::string_view name, AttributeValue value,
              std::span<const std::string_view> choices = {});

template <class Param>
std::vector<AttributeSpec> attribute_specs() {
  std::vector<AttributeSpec> specs;
  Param().fields([&]<class T>(std::string_view name, const T& field) {
    if constexpr (NamedEnum<T>) {
      add_spec(specs, name, to_attribute(field), enum_names(field));
    } else {
      add_spec(specs, name, to_attribute(field));
    }
  });
  return specs;
}

}  // namespace detail

/// The `Param` of an operator that has none.
struct NoParam {
  void fields(auto&& /*field*/) {}
};

}  // namespace graft
