#include "graft/graph/pass.h"

#include <algorithm>
#include <map>

#include "graft/dnn/locks.h"
#include "graft/graph/error_context.h"
#include "graft/graph/limit_checks.h"
#include "graft/graph/registration.h"
#include "graft/graph/rewriter.h"
#include "graft/graph/suggestion.h"
#include "graft/graph/transient_operators.h"

namespace graft {
namespace {

struct Passes {
  dnn::Mutex mutex;
  std::map<std::string, Pass> by_name;
  // Compilations that have begun go on using them.
  std::vector<decltype(by_name)::node_type> retired;

  void retire(const std::string& name) {
    if (auto old = by_name.extract(name)) retired.push_back(std::move(old));
  }
};

Passes& passes() {
  static Passes instance;
  return instance;
}

void check_names(const std::vector<std::string>& asked, const std::vector<const Pass*>& all) {
  std::vector<std::string> names;
  for (const Pass* pass : all) names.push_back(pass->name);
  for (const std::string& name : asked) {
    GRAFT_CHECK(std::ranges::count(names, name) > 0, "there is no pass named ", quote(name),
                suggestion(name, names));
  }
}

bool holds_subgraph(const OperatorNode& node) {
  return node.op().source() == nullptr &&
         std::ranges::any_of(node.op().attributes(), [](const Attribute& attribute) {
           return std::holds_alternative<Subgraph>(attribute.value);
         });
}

void run_pass(const Pass& pass, Network& network, const CompileOptions& options, bool is_nested) {
  if (is_nested) {
    change_subgraphs(network, [&](Network& body, const OperatorNode& /*holder*/) {
      run_pass(pass, body, options, true);
    });
  }
  const Network before = network;
  const size_t nr_inputs = before.inputs.size();
  const size_t nr_outputs = before.outputs.size();
  pass.run(network, options);
  GRAFT_CHECK(network.inputs.size() == nr_inputs && network.outputs.size() == nr_outputs,
              "expected it to keep the ", nr_inputs, " inputs and ", nr_outputs, " outputs, got ",
              network.inputs.size(), " and ", network.outputs.size());
  // Replaced nodes would keep their weights in memory.
  if (network.output_vars() != before.output_vars()) network = network.clone();
}

}  // namespace

void register_pass(Pass pass) {
  register_together([&] {
    GRAFT_CHECK(!pass.name.empty() && pass.run, "expected a pass with a name and a function, got ",
                quote(pass.name));
    GRAFT_CHECK(pass.level >= 1, "expected the pass ", quote(pass.name),
                " to have a level of at least 1, got ", pass.level);
    const std::string name = pass.name;
    submit({.conflict = cat("a pass named ", quote(name), " is registered already"),
            .is_taken =
                [name] {
                  const std::scoped_lock lock(passes().mutex);
                  return passes().by_name.contains(name);
                },
            .add =
                [pass = std::move(pass)] {
                  const std::scoped_lock lock(passes().mutex);
                  passes().retire(pass.name);
                  passes().by_name.emplace(pass.name, pass);
                },
            .remove =
                [name] {
                  const std::scoped_lock lock(passes().mutex);
                  passes().retire(name);
                }});
  });
}

std::vector<const Pass*> registered_passes() {
  const std::scoped_lock lock(passes().mutex);
  std::vector<const Pass*> all;
  for (const auto& [name, pass] : passes().by_name) all.push_back(&pass);
  std::ranges::sort(all, {}, [](const Pass* pass) { return std::tie(pass->order, pass->name); });
  return all;
}

void run_passes(Network& network, const CompileOptions& options) {
  const std::vector<const Pass*> all = registered_passes();
  check_names(options.disabled_passes, all);
  const bool is_nested = std::ranges::any_of(network.graph->nodes(), holds_subgraph);
  for (const Pass* pass : all) {
    if (pass->level > options.graph_opt_level) continue;
    if (std::ranges::count(options.disabled_passes, pass->name) > 0) continue;
    check_stop();
    try {
      run_pass(*pass, network, options, is_nested);
    } catch (...) {
      rethrow_at(cat("pass ", quote(pass->name)));
    }
    if (options.after_pass) options.after_pass(pass->name, network);
  }
}

bool change_subgraphs(Network& network,
                      const std::function<void(Network&, const OperatorNode&)>& change) {
  if (std::ranges::none_of(network.graph->nodes(), holds_subgraph)) return false;
  Rewriter rewriter(network);
  return rewriter.run([&](const OperatorNode& node) -> SymbolVarArray {
    if (!holds_subgraph(node)) return {};
    Attributes attributes = node.op().attributes();
    bool changed = false;
    for (Attribute& attribute : attributes) {
      auto* subgraph = std::get_if<Subgraph>(&attribute.value);
      if (subgraph == nullptr || !*subgraph) continue;
      Network body = subgraph->network().clone();
      const Network before = body;
      change(body, node);
      if (body.output_vars() == before.output_vars()) continue;
      *subgraph = Subgraph(body);
      changed = true;
    }
    if (!changed) return {};
    const RegisteredOperator* entry = find_any_operator(node.type_name());
    GRAFT_CHECK(entry != nullptr, node, " holds a subgraph, so its operator must be registered");
    return network.graph->insert(entry->create(attributes), rewriter.get(node.inputs())).outputs();
  });
}

}  // namespace graft
