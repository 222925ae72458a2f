#include "graft/graph/dim.h"

#include <deque>
#include <numeric>
#include <unordered_map>

#include "graft/dnn/error.h"
#include "graft/dnn/locks.h"
#include "graft/graph/hash.h"

namespace graft {
namespace {

// Labels are interned, which keeps `Dim` a plain value. Index 0 is the empty label.
struct Labels {
  dnn::Mutex mutex;
  std::deque<std::string> texts{""};
  std::unordered_map<std::string_view, uint32_t> indices{{"", 0}};
};

Labels& labels() {
  const dnn::ForkBarrier barrier;
  static Labels instance;
  return instance;
}

int64_t floor_div(int64_t a, int64_t b) { return a / b - (a % b < 0 ? 1 : 0); }

// A symbol is never negative, so what might be is unknown.
Dim commutative_opaque(uint64_t function, const Dim& a, const Dim& b) {
  if (!a.is_never_negative() || !b.is_never_negative()) return {};
  return a.hash() < b.hash() ? Dim::opaque(function, a, b) : Dim::opaque(function, b, a);
}

}  // namespace

Dim Dim::named(std::string_view label) {
  Labels& all = labels();
  const std::scoped_lock lock(all.mutex);
  auto found = all.indices.find(label);
  if (found == all.indices.end()) {
    const auto index = static_cast<uint32_t>(all.texts.size());
    found = all.indices.emplace(all.texts.emplace_back(label), index).first;
  }
  Dim dim;
  dim.label_ = found->second;
  return dim;
}

int64_t Dim::value() const {
  GRAFT_CHECK(is_known(), "the size ", *this, " is not known until the graph runs");
  return add_;
}

std::string_view Dim::label() const {
  if (label_ == 0 || mul_ != 1 || add_ != 0 || div_ != 1) return {};
  const std::scoped_lock lock(labels().mutex);
  return labels().texts[label_];
}

Dim Dim::or_symbol(uint64_t id) const {
  if (kind_ != Kind::Unknown) return *this;
  Dim dim = *this;
  dim.kind_ = Kind::Symbol;
  dim.symbol_ = id;
  return dim;
}

uint64_t Dim::hash() const {
  uint64_t hash = hash_combine(static_cast<uint64_t>(kind_), symbol_);
  for (const int64_t term : {mul_, add_, div_}) hash = hash_combine(hash, term);
  return hash;
}

std::string Dim::to_string() const {
  if (is_known()) return cat(add_);
  if (label_ == 0) return "?";
  std::string text = printable(with_terms(1, 0, 1).label());
  if (mul_ != 1) text = cat(mul_, '*', text);
  if (add_ != 0) text += cat(add_ > 0 ? "+" : "", add_);
  if (div_ == 1) return text;
  return add_ == 0 ? cat(text, '/', div_) : cat('(', text, ")/", div_);
}

Dim Dim::opaque(uint64_t function, const Dim& a, const Dim& b) {
  if (a.kind_ == Kind::Unknown || b.kind_ == Kind::Unknown) return {};
  return Dim().or_symbol(hash_combine(hash_combine(function, a.hash()), b.hash()));
}

Dim Dim::with_terms(int64_t mul, int64_t add, int64_t div) const {
  if (mul == 0) return floor_div(add, div);
  if (mul == INT64_MIN) return {};
  const int64_t common = std::gcd(mul, div);
  Dim dim = *this;
  dim.mul_ = mul / common;
  dim.add_ = floor_div(add, common);
  dim.div_ = div / common;
  return dim;
}

bool operator==(const Dim& a, const Dim& b) {
  return a.kind_ != Dim::Kind::Unknown && a.kind_ == b.kind_ && a.symbol_ == b.symbol_ &&
         a.mul_ == b.mul_ && a.add_ == b.add_ && a.div_ == b.div_;
}

Dim operator+(const Dim& a, const Dim& b) {
  if (a.is_known() && b.is_symbol()) return b + a;
  if (a.kind_ == Dim::Kind::Unknown) return {};
  int64_t mul = 0;
  int64_t add = 0;
  if (b.is_known()) {
    if (__builtin_mul_overflow(b.add_, a.div_, &add) || __builtin_add_overflow(add, a.add_, &add)) {
      return {};
    }
    return a.is_known() ? Dim(add) : a.with_terms(a.mul_, add, a.div_);
  }
  if (b.is_symbol() && a.symbol_ == b.symbol_ && a.div_ == 1 && b.div_ == 1 &&
      !__builtin_add_overflow(a.mul_, b.mul_, &mul) &&
      !__builtin_add_overflow(a.add_, b.add_, &add)) {
    return a.with_terms(mul, add, 1);
  }
  return commutative_opaque('+', a, b);
}

Dim operator-(const Dim& a, const Dim& b) { return a == b ? Dim(0) : a + b * -1; }

Dim operator*(const Dim& a, const Dim& b) {
  if (a == 0 || b == 0) return 0;
  if (a.is_known() && b.is_symbol()) return b * a;
  if (a.kind_ == Dim::Kind::Unknown) return {};
  if (b == 1) return a;
  if (!b.is_known() || a.div_ != 1) return commutative_opaque('*', a, b);
  int64_t mul = 0;
  int64_t add = 0;
  if (__builtin_mul_overflow(a.mul_, b.add_, &mul) ||
      __builtin_mul_overflow(a.add_, b.add_, &add)) {
    return {};
  }
  return a.is_known() ? Dim(add) : a.with_terms(mul, add, 1);
}

Dim operator/(const Dim& a, const Dim& b) {
  if (!b.is_known())
    return a.is_never_negative() && b.is_never_negative() ? Dim::opaque('/', a, b) : Dim();
  int64_t div = 0;
  if (a.kind_ == Dim::Kind::Unknown || b.add_ <= 0 ||
      __builtin_mul_overflow(a.div_, b.add_, &div)) {
    return {};
  }
  return a.is_known() ? Dim(floor_div(a.add_, div)) : a.with_terms(a.mul_, a.add_, div);
}

}  // namespace graft
