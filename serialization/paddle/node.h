// One operator of a program, as its converter sees it.
#pragma once

#include <initializer_list>
#include <optional>
#include <set>

#include "graft/dnn/image_format.h"
#include "graft/graph/graph.h"
#include "graft/serialization/paddle/program.h"

namespace graft::serialization::paddle {

/// An argument is an attribute, or the input of that name if there is one. Paddle's operators carry
/// many attributes that mean nothing here, but one with an input that was not read is refused.
class Node {
 public:
  /// `used` has the variables that anything reads.
  Node(const Operation& operation, ComputingGraph& graph, ByName<SymbolVarArray> inputs,
       const std::set<std::string_view>& used, bool needs_rank);

  const std::string& type() const { return operation_.type; }
  ComputingGraph& graph() const { return graph_; }

  /// These throw if the slot is empty.
  SymbolVar input(std::string_view slot = "X");
  const SymbolVarArray& inputs(std::string_view slot = "X");
  /// Null if it is empty.
  SymbolVar optional_input(std::string_view slot);
  /// The rank of `x`, without which the operator is unsupported.
  int rank(SymbolVar x) const;

  bool has(std::string_view name) const;
  bool has_input(std::string_view slot) const { return inputs_.contains(slot); }
  /// These need a constant, and throw if it is missing and has no default.
  int64_t integer(std::string_view name, std::optional<int64_t> fallback = {});
  double real(std::string_view name, std::optional<double> fallback = {});
  bool flag(std::string_view name, bool fallback = false) { return integer(name, fallback) != 0; }
  std::string text(std::string_view name, std::optional<std::string_view> fallback = {}) const;
  /// These are empty if the argument is missing.
  HostTensorND constant(std::string_view name);
  std::vector<int64_t> integers(std::string_view name) {
    return constant(name).to_vector<int64_t>();
  }
  /// An argument that may vary, as a rank-1 tensor.
  SymbolVar list(std::string_view name, DType dtype = DType::Int64);
  /// The same for one number, as a rank-0 tensor.
  SymbolVar number(std::string_view name, DType dtype, std::optional<double> fallback = {});
  /// True unless the argument is only known when the network runs.
  bool is_constant(std::string_view name);

  /// The fallback also serves where the attribute says "as the input".
  DType dtype(std::string_view name, DType fallback);
  /// The layout of images, whose word may be that of any rank.
  dnn::Format format();

  /// What a string attribute stands for; the first choice if it is missing. Refuses other strings.
  template <class T>
  T choice(std::string_view name, std::initializer_list<std::pair<std::string_view, T>> choices) {
    const std::string value = text(name, choices.begin()->first);
    for (const auto& [spelling, meaning] : choices) {
      if (spelling == value) return meaning;
    }
    refuse(name);
    return choices.begin()->second;
  }

  /// Lists the attribute's value as unsupported. The converter goes on, and its result is dropped.
  void refuse(std::string_view name);
  /// Ends the conversion, and lists the operator followed by `what`: "on a size that varies".
  [[noreturn]] void unsupported(std::string_view what) const;

  size_t nr_outputs(std::string_view slot) const;
  bool wants(std::string_view slot) const;
  /// False if the result only leaves the network, so that its rank may vary.
  bool needs_rank() const { return needs_rank_; }
  void set(std::string_view slot, const SymbolVarArray& outputs);

  /// For the translator, once the converter is done.
  void check_all_was_handled();
  const Names& refusals() const { return refusals_; }
  const std::vector<std::pair<std::string, SymbolVar>>& results() const { return results_; }

 private:
  const Attribute* find(std::string_view name) const;
  HostTensorND single(std::string_view name);

  const Operation& operation_;
  ComputingGraph& graph_;
  ByName<SymbolVarArray> inputs_;
  const std::set<std::string_view>& used_;
  bool needs_rank_;
  std::set<std::string, std::less<>> read_;
  Names refusals_;
  std::vector<std::pair<std::string, SymbolVar>> results_;
};

}  // namespace graft::serialization::paddle
