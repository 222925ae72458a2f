// Patterns, rewriting and passes. python/graft/pattern.py is the other half.
#include "graft/graph/evaluate.h"
#include "graft/graph/pass.h"
#include "graft/graph/pattern_rewrite.h"
#include "graft/graph/registration.h"
#include "graft/opr/composite.h"
#include "graft/opr/pattern.h"
#include "graft/python/bindings.h"
#include "graft/python/conversions.h"
#include "graft/python/returned_variable.h"

namespace graft::python {
namespace {

constexpr const char* pattern_class = "pattern.Pattern";
constexpr const char* match_class = "pattern.Match";

Pattern to_pattern(nb::handle object) { return *unwrap<Pattern>(object, pattern_class); }

nb::object from_pattern(const Pattern& pattern) {
  return wrap(pattern_class, std::make_shared<Pattern>(pattern));
}

// The attribute keeps the graph alive for the handle.
nb::object from_match(const Match& match) {
  nb::object object = wrap(match_class, std::make_shared<Match>(match));
  object.attr("root") = to_python(match.root());
  return object;
}

std::shared_ptr<Match> to_match(nb::handle object) { return unwrap<Match>(object, match_class); }

// Runs `body` with the GIL, and names `node` in what it throws.
template <class Body>
auto at_node(const OperatorNode& node, const Body& body) {
  try {
    return with_python(body);
  } catch (...) {
    rethrow_naming(node);
  }
}

void bind_pattern_makers(Module& module) {
  module.def("wildcard", [] { return from_pattern(wildcard()); });
  module.def("is_op", [](const std::string& name) { return from_pattern(is_op(name)); });
  module.def("is_var", [](const std::string& name) { return from_pattern(is_var(name)); });
  module.def("is_constant", [] { return from_pattern(is_constant()); });
  module.def("is_number", [](double value) { return from_pattern(is_constant(value)); });
  module.def("dominates", [](nb::handle parent, nb::handle path, nb::handle child) {
    return from_pattern(dominates(to_pattern(parent), to_pattern(path), to_pattern(child)));
  });
  module.def("pattern_either", [](nb::handle a, nb::handle b) {
    return from_pattern(to_pattern(a) | to_pattern(b));
  });
  module.def("pattern_sum", [](nb::handle a, nb::handle b) {
    return from_pattern(to_pattern(a) + to_pattern(b));
  });
}

void bind_pattern_methods(Module& module) {
  module.def("pattern_inputs", [](nb::handle pattern, nb::handle given) {
    std::vector<Pattern> inputs;
    for (const nb::handle input : items_of(given)) inputs.push_back(to_pattern(input));
    return from_pattern(to_pattern(pattern).with_inputs(std::move(inputs)));
  });
  module.def("pattern_output", [](nb::handle pattern, nb::handle index) {
    return from_pattern(to_pattern(pattern)[from_python<size_t>(index)]);
  });
  module.def("pattern_attribute",
             [](nb::handle pattern, const std::string& name, nb::handle value) {
               return from_pattern(to_pattern(pattern).has_attr(name, to_attribute_value(value)));
             });
  module.def("pattern_dtype", [](nb::handle pattern, DType dtype) {
    return from_pattern(to_pattern(pattern).has_dtype(dtype));
  });
  module.def("pattern_shape", [](nb::handle pattern, const Shape& shape) {
    return from_pattern(to_pattern(pattern).has_shape(shape));
  });
  module.def("pattern_where", [](nb::handle pattern, nb::handle predicate) {
    return from_pattern(to_pattern(pattern).where([test = share(predicate)](SymbolVar var) {
      return at_node(var.owner(), [&] { return from_python<bool>(call(test.get(), var)); });
    }));
  });
}

void bind_matches(Module& module) {
  module.def("match", [](nb::handle pattern, SymbolVar var) {
    const std::optional<Match> found = match(to_pattern(pattern), var);
    return found ? from_match(*found) : nb::none();
  });
  module.def("find_matches", [](nb::handle pattern, const Network& network) {
    nb::list all;
    for (const Match& found : find_matches(to_pattern(pattern), network)) {
      all.append(from_match(found));
    }
    return all;
  });
  module.def("match_part", [](nb::handle found, nb::handle part) {
    return (*to_match(found))[to_pattern(part)];
  });
  module.def("match_nodes", [](nb::handle found) { return to_match(found)->nodes(); });
  module.def("match_arguments", [](nb::handle found) { return to_match(found)->arguments(); });
}

// From a name, a pattern, a function and `is_fusion`. The function returns a variable, None, or its
// reason to decline.
Rule to_rule(nb::handle parts) {
  const auto replace = [function = share(parts[2])](Rewrite& found) {
    return at_node(found.old_node(), [&] {
      const nb::object result = call(function.get(), from_match(found));
      return nb::isinstance<nb::str>(result) ? found.decline(from_python<std::string>(result))
                                             : returned_variable(result, found.root().graph());
    });
  };
  return {from_python<std::string>(parts[0]), to_pattern(parts[1]), replace,
          from_python<bool>(parts[3])};
}

// Callbacks let other threads run, so this works on a graph of its own.
Network rewritten(const Network& network, nb::handle given, bool once, bool subgraphs,
                  nb::handle on_declined) {
  std::vector<Rule> rules;
  for (const nb::handle parts : items_of(given)) rules.push_back(to_rule(parts));
  RewriteOptions options{.until_stable = !once, .enter_subgraphs = subgraphs};
  if (!on_declined.is_none()) {
    options.on_declined = [&](std::string_view rule, const OperatorNode& node,
                              std::string_view reason) {
      at_node(node, [&] { call(on_declined, std::string(rule), &node, std::string(reason)); });
    };
  }
  Network result = network.clone();
  return rewrite(result, rules, options) ? result.clone() : result;
}

Network partitioned(const Network& network, nb::handle pattern, const std::string& name,
                    nb::handle check) {
  const auto accepts = [&](const Match& found) {
    return at_node(found.root().owner(),
                   [&] { return from_python<bool>(call(check, from_match(found))); });
  };
  Network result = network.clone();
  return partition(result, to_pattern(pattern), name, accepts) ? result.clone() : result;
}

void check_same_types(const SymbolVarArray& before, const SymbolVarArray& after,
                      std::string_view what) {
  for (size_t i = 0; i < std::min(before.size(), after.size()); ++i) {
    const TensorType& was = before[i].type();
    const TensorType& is = after[i].type();
    GRAFT_CHECK(was.dtype == is.dtype && !differ(was.shape, is.shape), "expected it to keep ", what,
                ' ', i, " as ", was, ", got ", is);
  }
}

// Python may keep both networks and add to their graphs, so the compilation shares neither.
void run_python_pass(nb::handle function, Network& network) {
  Network given = network.clone();
  with_python([&] {
    const auto result = from_python<std::optional<Network>>(call(function, given));
    if (!result) return;
    check_same_types(network.inputs, result->inputs, "input");
    check_same_types(network.output_vars(), result->output_vars(), "output");
    network = result->clone();
  });
}

// None as `function` removes the pass.
void set_pass(const std::string& name, nb::handle function, const std::string& description,
              int level, int stage) {
  constexpr std::array stages = {Pass::inlining, Pass::folding, Pass::simplification,
                                 Pass::fusion,   Pass::layout,  Pass::cleanup};
  const auto run = [kept = share(function)](Network& network, const CompileOptions& /*options*/) {
    run_python_pass(kept.get(), network);
  };
  register_again(cat("the pass ", quote(name)), [&] {
    if (!function.is_none()) register_pass({name, description, level, stages.at(stage) - 1, run});
  });
}

}  // namespace

void bind_patterns(Module& module) {
  bind_pattern_makers(module);
  bind_pattern_methods(module);
  bind_matches(module);
  module.def("rewrite", rewritten);
  module.def("partition", partitioned);
  module.def("set_pass", set_pass);
}

}  // namespace graft::python
