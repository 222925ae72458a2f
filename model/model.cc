#include "graft/model/model.h"

#include <algorithm>

#include "graft/graph/entry_point.h"
#include "graft/graph/evaluate.h"
#include "graft/graph/facts.h"
#include "graft/model/formats.h"
#include "graft/model/place_of.h"

namespace graft {
namespace {

template <class Place>
Model open_at(const Place& place, const ModelOptions& options) {
  return entry_point([&] {
    return Model(cut(read_network(place, options.reading), options.inputs, options.outputs),
                 options.compile);
  });
}

// A network need not own its graph, and a model may outlive the owner.
Network owning(const Network& network) {
  return network.graph.use_count() > 0 ? network : network.clone();
}

// Throws if the shape rules of the graph as written refuse the context's inputs. Their message has
// the nodes and the order of axes that the user knows, which the optimized graph's may not.
void check_shapes(const Network& network, const Context& context) {
  std::vector<Facts> facts;
  std::string described;
  for (const SymbolVar input : network.inputs) {
    facts.push_back(facts_of(context.input(facts.size())));
    described +=
        cat(described.empty() ? "with " : ", ", quote(input.name()), ' ', facts.back().type);
  }
  try {
    Subgraph(network).infer(Inference(pointers_to(facts)));
  } catch (const AbortedError&) {
    throw;
  } catch (const Error& error) {
    fail(error.what(), " (", described, ')');
  }
}

}  // namespace

Model Model::open(const std::filesystem::path& path, const ModelOptions& options) {
  return open_at(path, options);
}

Model Model::open(std::span<const std::byte> bytes, const ModelOptions& options) {
  return open_at(*serialization::InputFile::make_mem_proxy(bytes.data(), bytes.size()), options);
}

Model::Model(const Network& network, const CompileOptions& options)
    : Model(owning(network), Context(Executable::make(network, options))) {}

Model::Model(Network network, Context context)
    : network_(std::move(network)),
      inputs_(inputs_of(network_)),
      outputs_(outputs_of(network_)),
      context_(std::move(context)) {}

Model Model::clone() const {
  return entry_point([&] { return Model(network_, context_.clone()); });
}

void Model::set_inputs(const NamedTensors& inputs) {
  std::vector<bool> given(inputs_.size());
  for (const auto& [name, tensor] : inputs) {
    const size_t place = place_of(name, inputs_, "input");
    GRAFT_CHECK(!given[place], "expected one tensor for the input ", quote(name), ", got two");
    given[place] = true;
    context_.set_input(place, tensor);
  }
  for (size_t i = 0; i < inputs_.size(); ++i) {
    GRAFT_CHECK(given[i], "expected ", inputs_[i].type, " for the input ", quote(inputs_[i].name),
                ", got nothing");
  }
}

NamedTensors Model::run(const NamedTensors& inputs) {
  return entry_point([&] {
    set_inputs(inputs);
    try {
      context_.run();
    } catch (const AbortedError&) {
      throw;
    } catch (const Error&) {
      if (!network_.inputs.empty()) check_shapes(network_, context_);
      throw;
    }
    NamedTensors outputs;
    for (size_t i = 0; i < network_.outputs.size(); ++i) {
      const NamedVar& output = network_.outputs[i];
      if (!output.discarded) outputs.add(output.name, context_.output(i));
    }
    return outputs;
  });
}

void Model::save(const std::filesystem::path& path) const { write_network(network_, path); }

}  // namespace graft
