// How a built-in operator's test says which check cannot apply to it, and why.
//
//   const Exemptions exemptions = {without_gradient("NonZero", "gives indices")};
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string_view>

namespace graft {

struct Exemption {
  enum class Check : uint8_t { Gradient, Export };

  Check check;
  std::string_view name;
  std::string_view reason;
};

constexpr Exemption without_gradient(std::string_view name, std::string_view reason) {
  return {Exemption::Check::Gradient, name, reason};
}

/// For an operator that has neither a decomposition nor a rule of export to ONNX.
constexpr Exemption without_export(std::string_view name, std::string_view reason) {
  return {Exemption::Check::Export, name, reason};
}

/// Takes effect as the program starts.
struct Exemptions {
  Exemptions(std::initializer_list<Exemption> list);
};

}  // namespace graft
