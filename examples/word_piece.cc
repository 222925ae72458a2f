#include "graft/examples/word_piece.h"

#include <algorithm>
#include <cctype>
#include <stdexcept>

namespace examples {
namespace {

constexpr size_t longest_word = 100;

// In lower case. Each mark of punctuation is a word of its own.
std::vector<std::string> words_of(std::string_view text) {
  std::vector<std::string> words(1);
  for (const unsigned char letter : text) {
    if (std::ispunct(letter) != 0) words.emplace_back(1, letter);
    if (std::ispunct(letter) != 0 || std::isspace(letter) != 0) {
      words.emplace_back();
    } else if (std::iscntrl(letter) == 0) {
      words.back() += static_cast<char>(std::tolower(letter));
    }
  }
  std::erase(words, "");
  return words;
}

}  // namespace

WordPiece::WordPiece(std::istream& vocabulary) {
  int64_t number = 0;
  for (std::string line; std::getline(vocabulary, line); ++number) {
    if (line.ends_with('\r')) line.pop_back();
    numbers_.try_emplace(line, number);
  }
  for (const std::string token : {"[CLS]", "[SEP]", "[UNK]"}) {
    if (!numbers_.contains(token)) throw std::runtime_error("the vocabulary lacks " + token);
  }
}

// Takes the longest piece that fits, again and again. Those after the first are marked with "##".
std::vector<int64_t> WordPiece::pieces_of(const std::string& word) const {
  if (word.size() > longest_word) return {numbers_.at("[UNK]")};
  std::vector<int64_t> pieces;
  for (size_t start = 0; start < word.size();) {
    const std::string mark = start == 0 ? "" : "##";
    size_t length = word.size() - start;
    while (length > 0 && !numbers_.contains(mark + word.substr(start, length))) --length;
    if (length == 0) return {numbers_.at("[UNK]")};
    pieces.push_back(numbers_.at(mark + word.substr(start, length)));
    start += length;
  }
  return pieces;
}

std::vector<int64_t> WordPiece::encode(std::string_view text, size_t longest) const {
  std::vector<int64_t> tokens = {numbers_.at("[CLS]")};
  for (const std::string& word : words_of(text)) {
    for (const int64_t piece : pieces_of(word)) tokens.push_back(piece);
  }
  tokens.resize(std::min(tokens.size(), longest - 1));
  tokens.push_back(numbers_.at("[SEP]"));
  return tokens;
}

}  // namespace examples
