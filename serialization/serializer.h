// Saving and loading in MegEngine's style.
//
//   GraphDumper::make(OutputFile::make_fs("model.graft"))->dump({y});
//
//   auto loaded = GraphLoader::make(InputFile::make_fs("model.graft"))->load();
//   loaded.tensor_map.at("x")->copy_from(host_x);
//   loaded.graph_compile({make_callback_copy(loaded.output_var_map.at("y"), host_y)})->execute();
#pragma once

#include <optional>
#include <unordered_map>

#include "graft/graph/function.h"
#include "graft/serialization/graft_file.h"

namespace graft::serialization {

/// A file's own entries, as `Network::metadata`.
using Metadata = std::map<std::string, std::string>;

/// There is one format.
enum class GraphDumpFormat : uint8_t { FLATBUFFERS };

/// For programs that come from MegEngine. Names and the order of nodes are always kept, whatever
/// this says.
struct GraphDumpConfig {
  int keep_var_name = 2;
  bool keep_param_name = true;
  bool keep_opr_priority = true;
  bool keep_op_name = true;
};

/// Writes one `.graft` file.
class GraphDumper {
 public:
  using DumpConfig = GraphDumpConfig;

  /// The names are those that loading will give.
  struct DumpResult : SaveSummary {
    std::vector<std::string> inputs;
    std::vector<std::string> outputs;
    std::vector<std::string> params;
  };

  static std::unique_ptr<GraphDumper> make(std::unique_ptr<OutputFile> file,
                                           GraphDumpFormat format = {});
  explicit GraphDumper(std::unique_ptr<OutputFile> file);

  /// Writes all that `outputs` need and commits the file, which takes one dump. An output whose
  /// name another has taken gets "#2", "#3" and so on after it. Throws if two inputs have one name.
  DumpResult dump(const SymbolVarArray& outputs, const DumpConfig& config = {},
                  const Metadata& metadata = {});

 private:
  std::unique_ptr<OutputFile> file_;
};

/// How `GraphLoader::load` builds the nodes.
struct GraphLoadConfig {
  /// Inputs take only the shapes that they were made with, so that more can be optimized.
  bool const_var_shape = false;
  /// The graph to add the nodes to. Null means a new one.
  std::shared_ptr<ComputingGraph> comp_graph;
};

/// A loaded graph, with its inputs and outputs by name.
struct LoadResult {
  using TensorMap = std::unordered_map<std::string, std::shared_ptr<HostTensorND>>;

  std::shared_ptr<ComputingGraph> graph;
  /// The tensor that each input reads. It has the saved shape if that is known, and is otherwise
  /// empty. Its elements are not initialized.
  TensorMap tensor_map;
  std::unordered_map<std::string, SymbolVar> output_var_map;
  /// In the order of the dump.
  SymbolVarArray output_var_list;
  Metadata metadata;

  std::unique_ptr<Function> graph_compile(const ComputingGraph::OutputSpec& outputs) const;
};

/// Reads one `.graft` file, as often as asked.
class GraphLoader {
 public:
  using LoadConfig = GraphLoadConfig;
  using LoadResult = serialization::LoadResult;

  static std::unique_ptr<GraphLoader> make(std::unique_ptr<InputFile> file,
                                           GraphDumpFormat format = {});
  explicit GraphLoader(std::unique_ptr<InputFile> file);

  /// Nothing if the file is not a `.graft` file.
  static std::optional<GraphDumpFormat> identify_graph_dump_format(const InputFile& file);

  /// Each call gives new nodes with inputs of their own, and all share their parameters. The result
  /// does not depend on this loader.
  LoadResult load(const LoadConfig& config = {}, bool rewind = true);

 private:
  std::unique_ptr<InputFile> file_;
  std::optional<Network> network_;
};

}  // namespace graft::serialization
