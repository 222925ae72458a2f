#pragma once

#include <cstdint>
#include <string_view>

namespace graft {

/// Folds `value` into a running 64-bit hash. Order matters.
constexpr uint64_t hash_combine(uint64_t hash, uint64_t value) {
  const auto scramble = [](uint64_t bits) {
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
  };
  return scramble(scramble(hash + 0x9e3779b97f4a7c15) + value);
}

/// FNV-1a, which is the same in every build.
constexpr uint64_t hash_of_text(std::string_view text) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const char c : text) hash = (hash ^ static_cast<uint8_t>(c)) * 0x100000001b3;
  return hash;
}

}  // namespace graft
