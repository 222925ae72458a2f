// Ranks sentences by how close their meaning is to a query's:
//
//   rank_sentences onnx/model.onnx vocab.txt QUERY SENTENCE...
//
// Both files are those of Xenova/all-MiniLM-L6-v2 on Hugging Face.

#include <cmath>
#include <fstream>
#include <iomanip>
#include <iostream>
#include <numeric>

#include "graft/examples/word_piece.h"
#include "graft/graft.h"

namespace {

using graft::HostTensorND;
using Embedding = std::vector<double>;

double dot(const Embedding& a, const Embedding& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

// The sum of the tokens' vectors. Each sentence runs at its own length, so nothing is padded.
Embedding embed(graft::Model& model, const std::vector<int64_t>& tokens) {
  const graft::TensorShape shape{1, tokens.size()};
  const graft::NamedTensors outputs =
      model.run({{"input_ids", HostTensorND::of(shape, tokens)},
                 {"attention_mask", HostTensorND::full(shape, 1, graft::DType::Int64)},
                 {"token_type_ids", HostTensorND::zeros(shape, graft::DType::Int64)}});
  const HostTensorND& vectors = outputs["last_hidden_state"];
  Embedding sum(vectors.size() / tokens.size());
  for (size_t i = 0; i < vectors.size(); ++i) sum[i % sum.size()] += vectors.ptr<float>()[i];
  return sum;
}

}  // namespace

int main(int argc, char** argv) try {
  GRAFT_CHECK(argc >= 5, "usage: rank_sentences MODEL VOCABULARY QUERY SENTENCE...");
  std::ifstream vocabulary(argv[2]);
  GRAFT_CHECK(vocabulary.is_open(), "cannot open the vocabulary ", graft::quote(argv[2]));
  const examples::WordPiece tokenizer(vocabulary);
  graft::Model model = graft::Model::open(argv[1]);

  const Embedding query = embed(model, tokenizer.encode(argv[3]));
  std::multimap<double, std::string, std::greater<>> ranking;
  for (const char* sentence : std::span(argv + 4, argv + argc)) {
    const Embedding other = embed(model, tokenizer.encode(sentence));
    ranking.emplace(dot(query, other) / std::sqrt(dot(query, query) * dot(other, other)), sentence);
  }
  std::cout << std::fixed << std::setprecision(3);
  for (const auto& [cosine, sentence] : ranking) {
    std::cout << std::setw(6) << cosine << "  " << graft::printable(sentence) << '\n';
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
