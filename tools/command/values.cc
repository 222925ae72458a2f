#include "graft/tools/command/values.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <filesystem>
#include <optional>

#include "graft/dnn/error.h"
#include "graft/graph/suggestion.h"

namespace graft::command {
namespace {

std::string_view trimmed(std::string_view text) {
  const size_t first = text.find_first_not_of(" \t\r\n");
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(" \t\r\n") + 1 - first);
}

template <class T>
std::optional<T> to_number(std::string_view text) {
  text = trimmed(text);
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  T value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  const bool is_whole = error == std::errc() && end == text.data() + text.size();
  return is_whole && std::isfinite(value) ? std::optional(value) : std::nullopt;
}

// The items of a list that may stand in brackets and end in a comma, as Python prints them.
std::vector<std::string_view> split_list(std::string_view text, std::string_view separators) {
  text = trimmed(text);
  if ((text.starts_with('[') && text.ends_with(']')) ||
      (text.starts_with('(') && text.ends_with(')'))) {
    text = trimmed(text.substr(1, text.size() - 2));
    if (text.ends_with(',')) text.remove_suffix(1);
    if (text.empty()) return {};
  }
  GRAFT_CHECK(!text.starts_with('[') && !text.starts_with('('), "expected a closing bracket in ",
              quote(text), "; a list with spaces needs quotes around it");
  std::vector<std::string_view> items;
  for (size_t end = 0; end != std::string_view::npos; text.remove_prefix(end + 1)) {
    end = text.find_first_of(separators);
    items.push_back(text.substr(0, end));
  }
  return items;
}

}  // namespace

int64_t parse_integer(std::string_view text, int64_t low, int64_t high) {
  const auto value = to_number<int64_t>(text);
  GRAFT_CHECK(value && *value >= low && *value <= high, "expected a whole number from ", low,
              " to ", high, ", got ", quote(text));
  return *value;
}

double parse_amount(std::string_view text, double limit) {
  const auto value = to_number<double>(text);
  GRAFT_CHECK(value && *value >= 0, "expected a number of at least 0, such as 0.5, got ",
              quote(text));
  GRAFT_CHECK(*value < limit, "expected a number below ", limit, ", got ", quote(text));
  return *value;
}

size_t parse_mebibytes(std::string_view text) {
  const double mib = parse_amount(text, 1e12);
  GRAFT_CHECK(mib > 0, "expected a number of MiB above 0, got ", quote(text));
  return static_cast<size_t>(std::ceil(mib * (1 << 20)));
}

size_t parse_choice(std::string_view text, const std::vector<std::string>& names) {
  std::string plain(trimmed(text));
  for (char& c : plain) {
    c = c == '_' ? '-' : static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  }
  const auto found = std::ranges::find(names, plain);
  GRAFT_CHECK(found != names.end(), "there is no choice ", quote(text), suggestion(plain, names));
  return found - names.begin();
}

std::vector<int64_t> parse_indices(std::string_view text) {
  std::vector<int64_t> indices;
  for (const std::string_view item : split_list(text, ",")) {
    indices.push_back(parse_integer(item, 0, INT32_MAX));
  }
  return indices;
}

std::vector<float> parse_numbers(std::string_view text) {
  std::vector<float> numbers;
  for (const std::string_view item : split_list(text, ",")) {
    const auto value = to_number<float>(item);
    GRAFT_CHECK(value, "expected numbers such as 0.485,0.456,0.406, got ", quote(text));
    numbers.push_back(*value);
  }
  return numbers;
}

TensorShape parse_shape(std::string_view text) {
  constexpr std::string_view times = "×";
  std::string plain(text);
  for (size_t at = 0; (at = plain.find(times, at)) != std::string::npos;) {
    plain.replace(at, times.size(), "x");
  }
  TensorShape shape;
  for (const std::string_view item : split_list(plain, "xX,")) {
    const auto size = to_number<int64_t>(item);
    GRAFT_CHECK(size && *size >= 0, "expected a shape such as 1x3x224x224, got ", quote(text));
    shape.push_back(*size);
  }
  return shape;
}

std::pair<std::string, std::string> split_named_file(const std::string& text) {
  const auto split_at = [&](size_t at) {
    return std::pair(text.substr(0, at), text.substr(at + 1));
  };
  std::error_code ignored;
  const size_t first = text.find('=');
  if (first == std::string::npos || std::filesystem::exists(text, ignored)) return {"", text};
  for (size_t at = first; at != std::string::npos; at = text.find('=', at + 1)) {
    if (std::filesystem::exists(text.substr(at + 1), ignored)) return split_at(at);
  }
  return split_at(first);
}

}  // namespace graft::command
