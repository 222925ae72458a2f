// Building messages from pieces: cat("expected ", 3, " inputs, got ", shape).
#pragma once

#include <concepts>
#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>

namespace graft {

/// An enumeration with a function `enum_names(E)` that lists its values' names, from 0 upward.
template <class E>
concept NamedEnum = std::is_enum_v<E> && requires(E value) { enum_names(value); };

namespace detail {

void append_signed(std::string& text, int64_t value);
void append_unsigned(std::string& text, uint64_t value);
void append_real(std::string& text, double value);
void append_real(std::string& text, float value);

template <class T>
void append(std::string& text, const T& value) {
  if constexpr (std::convertible_to<const T&, std::string_view>) {
    text += std::string_view(value);
  } else if constexpr (std::same_as<T, char>) {
    text += value;
  } else if constexpr (std::same_as<T, bool>) {
    text += value ? "true" : "false";
  } else if constexpr (std::signed_integral<T>) {
    append_signed(text, value);
  } else if constexpr (std::unsigned_integral<T>) {
    append_unsigned(text, value);
  } else if constexpr (std::floating_point<T>) {
    append_real(text, value);
  } else if constexpr (NamedEnum<T>) {
    text += enum_names(value)[static_cast<size_t>(value)];
  } else if constexpr (requires { value.to_string(); }) {
    text += value.to_string();
  } else {
    const char* separator = "";
    text += '[';
    for (const auto& element : value) {
      text += separator;
      append(text, element);
      separator = ", ";
    }
    text += ']';
  }
}

}  // namespace detail

/// Joins strings, numbers, named enumerations, objects with `to_string()`, and lists of those.
template <class... Pieces>
std::string cat(const Pieces&... pieces) {
  std::string text;
  (detail::append(text, pieces), ...);
  return text;
}

/// `text` with control characters and invalid UTF-8 escaped, so that a terminal shows it as text.
std::string printable(std::string_view text);

/// A name from a user or a file as messages show it: printable, in single quotes.
std::string quote(std::string_view text);

}  // namespace graft
