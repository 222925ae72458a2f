#include "graft/dnn/text.h"

#include <array>
#include <charconv>

namespace graft {
namespace {

template <class T>
void append_number(std::string& text, T value) {
  std::array<char, 32> digits{};
  text.append(digits.data(), std::to_chars(digits.begin(), digits.end(), value).ptr);
}

// The length of the character that starts `text`, or 0 if it is invalid or controls the terminal.
size_t visible_character_length(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return lead >= 0x20 && lead != 0x7f ? 1 : 0;
  if (lead < 0xc2 || lead > 0xf4) return 0;
  const size_t length = lead < 0xe0 ? 2 : (lead < 0xf0 ? 3 : 4);
  if (text.size() < length) return 0;
  uint32_t code = lead & (0xffU >> (length + 1));
  for (size_t i = 1; i < length; ++i) {
    const auto next = static_cast<unsigned char>(text[i]);
    if ((next & 0xc0) != 0x80) return 0;
    code = code << 6 | (next & 0x3fU);
  }
  constexpr std::array<uint32_t, 5> smallest = {0, 0, 0xa0, 0x800, 0x10000};
  const bool surrogate = code >= 0xd800 && code <= 0xdfff;
  const bool reorders = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
  const bool noncharacter = code == 0xfffe || code == 0xffff || code > 0x10ffff;
  return code < smallest[length] || surrogate || reorders || noncharacter ? 0 : length;
}

}  // namespace

void detail::append_signed(std::string& text, int64_t value) { append_number(text, value); }
void detail::append_unsigned(std::string& text, uint64_t value) { append_number(text, value); }
void detail::append_real(std::string& text, double value) { append_number(text, value); }
void detail::append_real(std::string& text, float value) { append_number(text, value); }

std::string printable(std::string_view text) {
  constexpr std::string_view hex = "0123456789abcdef";
  std::string result;
  while (!text.empty()) {
    if (const size_t length = visible_character_length(text)) {
      result += text.substr(0, length);
      text.remove_prefix(length);
    } else {
      const auto byte = static_cast<unsigned char>(text[0]);
      result += {'\\', 'x', hex[byte >> 4], hex[byte & 15]};
      text.remove_prefix(1);
    }
  }
  return result;
}

std::string quote(std::string_view text) { return cat('\'', printable(text), '\''); }

}  // namespace graft
