// An integer that may not be known until a graph runs.
#pragma once

#include <concepts>
#include <cstdint>
#include <string>
#include <string_view>

namespace graft {

/// A size, or an element of a small integer tensor: a number, a symbol or unknown. Arithmetic keeps
/// what it can, so that `(h + 2 - 3) / 1 + 1` is still provably `h`. It gives unknown on overflow.
class Dim {
 public:
  /// Unknown.
  Dim() = default;
  template <std::integral T>
  Dim(T value) : kind_(Kind::Number), add_(static_cast<int64_t>(value)) {}
  /// Unknown, but shown by a name such as "batch". Equal names do not promise equal sizes, because
  /// exporters reuse them freely.
  static Dim named(std::string_view label);

  bool is_known() const { return kind_ == Kind::Number; }
  bool is_symbol() const { return kind_ == Kind::Symbol; }
  /// True if it cannot be negative. Symbols stand for sizes.
  bool is_never_negative() const { return kind_ != Kind::Unknown && mul_ > 0 && add_ >= 0; }
  /// The number. Throws unless `is_known()`.
  int64_t value() const;
  /// The name from `named`, or nothing.
  std::string_view label() const;

  /// Internal. This, or the symbol `id` if it is unknown.
  Dim or_symbol(uint64_t id) const;
  /// Internal.
  uint64_t hash() const;
  /// The number, an expression such as "(height+1)/2", or "?".
  std::string to_string() const;

  /// True only if the two are equal on every run. Its negation proves nothing: see `differ`.
  friend bool operator==(const Dim& a, const Dim& b);
  friend Dim operator+(const Dim& a, const Dim& b);
  friend Dim operator-(const Dim& a, const Dim& b);
  friend Dim operator*(const Dim& a, const Dim& b);
  /// Rounds down. Unknown where `b` is 0 or negative.
  friend Dim operator/(const Dim& a, const Dim& b);

  /// Internal. The result of some other function of `a` and `b`, which `function` identifies.
  static Dim opaque(uint64_t function, const Dim& a, const Dim& b);

 private:
  enum class Kind : uint8_t { Unknown, Number, Symbol };

  Dim with_terms(int64_t mul, int64_t add, int64_t div) const;

  Kind kind_ = Kind::Unknown;
  uint32_t label_ = 0;
  // A symbol stands for floor((symbol * mul + add) / div), and a number is `add`.
  uint64_t symbol_ = 0;
  int64_t mul_ = 1;
  int64_t add_ = 0;
  int64_t div_ = 1;
};

/// True if both are known and they are not equal.
inline bool differ(const Dim& a, const Dim& b) {
  return a.is_known() && b.is_known() && a.value() != b.value();
}

/// The more informative of two descriptions of one size.
inline Dim merge(const Dim& a, const Dim& b) {
  return a.is_known() || (a.is_symbol() && !b.is_known()) ? a : b;
}

}  // namespace graft
