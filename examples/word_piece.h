// The tokenizer of BERT's uncased models, for English: letters beyond ASCII keep their case and
// their accents, where BERT's own would drop both.
#pragma once

#include <cstdint>
#include <istream>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace examples {

class WordPiece {
 public:
  /// Reads one token from each line. Throws unless [CLS], [SEP] and [UNK] are among them.
  explicit WordPiece(std::istream& vocabulary);

  /// [CLS], the pieces of `text`, and [SEP]. Pieces are left off to stay within `longest`.
  std::vector<int64_t> encode(std::string_view text, size_t longest = 256) const;

 private:
  std::vector<int64_t> pieces_of(const std::string& word) const;

  std::unordered_map<std::string, int64_t> numbers_;
};

}  // namespace examples
