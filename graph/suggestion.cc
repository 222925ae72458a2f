#include "graft/graph/suggestion.h"

#include <algorithm>
#include <cctype>
#include <numeric>
#include <vector>

#include "graft/dnn/text.h"

namespace graft {
namespace {

// Insertions, deletions, substitutions and swaps of neighbours, ignoring case.
size_t edit_distance(std::string_view a, std::string_view b) {
  const auto lower = [](char c) { return std::tolower(static_cast<unsigned char>(c)); };
  const auto same = [&](size_t i, size_t j) { return lower(a[i - 1]) == lower(b[j - 1]); };
  // The distances to each start of `b`, from the starts of `a` of i, i - 1 and i - 2 characters.
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  std::vector<size_t> above = row;
  std::vector<size_t> two_above = row;
  for (size_t i = 1; i <= a.size(); ++i) {
    two_above.swap(above);
    above.swap(row);
    row[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({above[j - 1] + (same(i, j) ? 0 : 1), above[j] + 1, row[j - 1] + 1});
      if (i > 1 && j > 1 && same(i, j - 1) && same(i - 1, j)) {
        row[j] = std::min(row[j], two_above[j - 2] + 1);
      }
    }
  }
  return row.back();
}

}  // namespace

std::string suggestion(std::string_view typed, std::span<const std::string> names) {
  constexpr size_t longest_compared = 256;
  constexpr size_t most_listed = 12;
  const std::string* closest = nullptr;
  size_t limit = (typed.size() + 1) / 3 + 1;
  for (const std::string& name : names) {
    if (std::max(typed.size(), name.size()) > longest_compared) continue;
    if (const size_t distance = edit_distance(typed, name); distance < limit) {
      limit = distance;
      closest = &name;
    }
  }
  if (closest != nullptr) return cat("; did you mean ", quote(*closest), '?');
  std::string text;
  if (names.size() > most_listed) return text;
  for (const std::string& name : names)
    text += cat(text.empty() ? "; expected " : " or ", quote(name));
  return text;
}

}  // namespace graft
