// The limits on what graft reads. docs/limits.md lists them.
//
// Two more hold for graphs that no file has, and so stand with their types: `max_rank` axes of a
// tensor, and subgraphs `Subgraph::max_depth` deep.
#pragma once

#include <cstddef>

namespace graft::serialization {

/// The nodes, inputs and weights of a model, with each use of a subgraph or a function counted.
/// Readers count them before they build any.
inline constexpr size_t max_nodes = size_t{1} << 21;

/// Graphs within graphs and calls within functions, as an ONNX or Paddle file has them.
inline constexpr int max_nesting = 100;

/// The attributes of one node.
inline constexpr size_t max_attributes = 1024;

/// A `.graft` file without its weights.
inline constexpr size_t max_graph_bytes = size_t{1} << 30;

/// How often an importer may translate a model's nodes on average. It goes through the body of a
/// loop until the shapes settle, and through a graph attribute wherever a function refers to it.
inline constexpr size_t max_translations = 100;

/// What the sparse tensors of one file take when they are made dense. Every other tensor is as
/// large in its file as in memory.
inline constexpr size_t max_sparse_bytes = size_t{1} << 30;

}  // namespace graft::serialization
