// Changes files in ways that their syntax and their checksums do not give away.
#pragma once

#include <deque>
#include <functional>
#include <unordered_map>

#include "graft/graph/tensor_generator.h"
#include "graft/test/fuzz/tree.h"

namespace graft::fuzz {

class Mutator {
 public:
  /// Changes bytes blindly.
  using Scrambler = std::function<void(std::string& bytes, Random& random)>;
  static void change_a_byte(std::string& bytes, Random& random);

  /// The parts of `seeds` are its vocabulary: operators, attributes, names of modes, tensors.
  Mutator(const Syntax& syntax, const std::vector<std::string>& seeds,
          Scrambler scramble = change_a_byte);

  /// `file` with a few changes, most of them to its tree and some to its bytes.
  std::string mutated(const std::string& file, Random& random) const;

 private:
  class Edit;

  const Syntax& syntax_;
  Scrambler scramble_;
  std::deque<Tree> seeds_;
  // By role, and by role and place.
  std::unordered_map<uint64_t, std::vector<const Tree*>> vocabulary_;
};

}  // namespace graft::fuzz
