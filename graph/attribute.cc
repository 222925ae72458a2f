#include "graft/graph/attribute.h"

#include <algorithm>
#include <bit>
#include <functional>

#include "graft/graph/hash.h"

namespace graft {
namespace {

template <class T>
bool same(const T& a, const T& b) {
  if constexpr (std::same_as<T, double>) {
    return std::bit_cast<uint64_t>(a) == std::bit_cast<uint64_t>(b);
  } else if constexpr (std::same_as<T, std::vector<double>>) {
    return std::ranges::equal(a, b, same<double>);
  } else if constexpr (std::same_as<T, HostTensorND>) {
    return a.identical_to(b);
  } else {
    return a == b;
  }
}

template <class T>
uint64_t hash_value(const T& value) {
  if constexpr (std::same_as<T, HostTensorND>) {
    // A prefix tells most tensors apart, and leaves a mapped weight's pages untouched.
    const std::string_view prefix(static_cast<const char*>(value.raw_ptr()),
                                  std::min<size_t>(value.bytes(), 256));
    return hash_combine(std::hash<std::string_view>()(prefix), value.bytes());
  } else if constexpr (std::same_as<T, Subgraph>) {
    return value.hash();
  } else if constexpr (std::is_arithmetic_v<T> || std::same_as<T, std::string>) {
    return std::hash<T>()(value);
  } else {
    uint64_t hash = 0;
    for (const auto& element : value) hash = hash_combine(hash, hash_value(element));
    return hash;
  }
}

template <class T>
std::string text_of(const T& value) {
  if constexpr (std::same_as<T, double>) {
    // Most reals were floats, whose shortest form is shorter.
    const auto narrow = static_cast<float>(value);
    return narrow == value ? cat(narrow) : cat(value);
  } else if constexpr (std::same_as<T, std::vector<double>>) {
    std::vector<std::string> texts;
    for (const double element : value) texts.push_back(text_of(element));
    return cat(texts);
  } else {
    return printable(cat(value));
  }
}

}  // namespace

std::string Attribute::to_string() const {
  return cat(printable(name), '=', std::visit([](const auto& v) { return text_of(v); }, value));
}

const AttributeValue* find_attribute(const Attributes& attributes, std::string_view name) {
  const auto found = std::ranges::find(attributes, name, &Attribute::name);
  return found == attributes.end() ? nullptr : &found->value;
}

bool identical(const AttributeValue& a, const AttributeValue& b) {
  return a.index() == b.index() &&
         std::visit([&]<class T>(const T& value) { return same(value, std::get<T>(b)); }, a);
}

bool identical(const Attributes& a, const Attributes& b) {
  return std::ranges::equal(a, b, [](const Attribute& x, const Attribute& y) {
    return x.name == y.name && identical(x.value, y.value);
  });
}

uint64_t detail::hash_of(const Attributes& attributes) {
  uint64_t hash = 0;
  for (const Attribute& attribute : attributes) {
    hash = hash_combine(hash,
                        std::visit([](const auto& v) { return hash_value(v); }, attribute.value));
  }
  return hash;
}

namespace detail {

void fail_attribute(const Attribute& attribute, std::string_view expected) {
  fail("expected attribute ", quote(attribute.name), " to be ", expected, ", got ", attribute);
}

void add_spec(std::vector<AttributeSpec>& specs, std::string_view name, AttributeValue value,
              std::span<const std::string_view> choices) {
  specs.push_back({{std::string(name), std::move(value)}, {choices.begin(), choices.end()}});
}

size_t enum_index(const Attribute& attribute, std::span<const std::string_view> names) {
  if (const auto* name = std::get_if<std::string>(&attribute.value)) {
    const auto found = std::ranges::find(names, *name);
    if (found != names.end()) return found - names.begin();
    fail<UnsupportedError>("expected attribute ", quote(attribute.name), " to be one of ", names,
                           ", got ", attribute);
  }
  fail_attribute(attribute, cat("one of ", names));
}

}  // namespace detail
}  // namespace graft
