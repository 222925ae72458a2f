#include "graft/graph/executable.h"

#include <malloc.h>

#include "graft/graph/decomposition.h"
#include "graft/graph/entry_point.h"
#include "graft/graph/pass.h"
#include "graft/graph/program.h"

namespace graft {

std::shared_ptr<const Executable> Executable::make(const Network& network,
                                                   const CompileOptions& options) {
  return entry_point([&] {
    GRAFT_CHECK(options.graph_opt_level >= 0 && options.graph_opt_level <= 2,
                "expected an optimization level of 0, 1 or 2, got ", options.graph_opt_level);
    GRAFT_CHECK(network.graph != nullptr, "expected a network with a graph, got an empty one");
    network.check_interface();
    Network copy = network.clone();
    run_passes(copy, options);
    return std::make_shared<Executable>(Key(), std::move(copy), options);
  });
}

Executable::Executable(Key key, Network network, CompileOptions options)
    : network_(std::move(network)), options_(std::move(options)) {
  const SymbolVarArray outputs = network_.output_vars();
  decompose_nodes(network_, options_.graph_opt_level == 0);
  if (network_.output_vars() != outputs) network_ = network_.clone();
  // They may refer to what the caller had only while compiling.
  options_.after_pass = nullptr;
  options_.on_declined = nullptr;
  program_ = std::make_unique<Program>(network_, options_);

  // The passes have been through the subgraphs already.
  for (size_t position = 0; position < program_->schedule.nodes.size(); ++position) {
    const Schedule::Node& entry = program_->schedule.nodes[position];
    if (!entry.traits.dynamic_shapes) continue;
    for (const Attribute& attribute : entry.node->op().attributes()) {
      if (const auto* subgraph = std::get_if<Subgraph>(&attribute.value)) {
        program_->subgraphs[position].push_back(
            std::make_shared<Executable>(key, subgraph->network().clone(), options_));
      }
    }
  }
  program_->share_with_subgraphs();
}

Executable::~Executable() = default;

size_t Executable::plan_cache_bytes() const { return program_->plans->bytes(); }
size_t Executable::nr_plans_made() const { return program_->nr_segments; }
size_t Executable::packed_bytes() const { return program_->packed_bytes(); }

void Executable::trim() const {
  program_->plans->clear();
  // Plans are many small blocks, which the allocator would keep.
  malloc_trim(0);
}

}  // namespace graft
