#include "graft/graph/suggestion.h"

#include <algorithm>
#include <cctype>
#include <numeric>
#include <utility>
#include <vector>

#include "graft/dnn/text.h"

namespace graft {
namespace {

// Insertions, deletions and substitutions, ignoring case.
size_t edit_distance(std::string_view a, std::string_view b) {
  const auto lower = [](char c) { return std::tolower(static_cast<unsigned char>(c)); };
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char c : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      const size_t substituted = diagonal + (lower(c) == lower(b[j - 1]) ? 0 : 1);
      diagonal = std::exchange(row[j], std::min({substituted, row[j] + 1, row[j - 1] + 1}));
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
