// A network as the value of an attribute: the body of a composite node, a branch or a loop.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace graft {

class Inference;
class SymbolVar;
struct Network;
struct TensorType;

/// An immutable network, shared by its copies. All that it needs from outside comes through its
/// inputs. Subgraphs nest at most `max_depth` deep, so code may recurse into them.
class Subgraph {
 public:
  static constexpr int max_depth = 32;

  /// None. `network()` then throws.
  Subgraph() = default;
  /// Clones `network`. Throws if it reads an input that it does not list, or nests too deep.
  explicit Subgraph(const Network& network);

  explicit operator bool() const { return network_ != nullptr; }
  /// To change it, `clone` it first.
  const Network& network() const;

  /// The types of the outputs, given all that is known of the inputs.
  std::vector<TensorType> infer(const Inference& inputs) const;
  /// Adds its nodes to the graph of `inputs`, of which there must be some, and gives the outputs.
  std::vector<SymbolVar> apply(const std::vector<SymbolVar>& inputs) const;

  /// True if both have the same operators, connected in the same way. Names do not count.
  friend bool operator==(const Subgraph& a, const Subgraph& b);
  /// Internal.
  uint64_t hash() const { return hash_; }
  /// As "{3 nodes}". `text_form` shows them.
  std::string to_string() const;

 private:
  std::shared_ptr<const Network> network_;
  uint64_t hash_ = 0;
  int depth_ = 0;
};

}  // namespace graft
