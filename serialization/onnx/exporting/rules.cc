#include "graft/serialization/onnx/exporting/rules.h"

#include <algorithm>

#include "graft/dnn/locks.h"
#include "graft/graph/node_queries.h"
#include "graft/graph/registration.h"
#include "graft/opr/cast.h"
#include "graft/opr/reshape.h"

namespace graft::serialization::exporting {
namespace {

struct Rules {
  Rules() {
    for (const auto add : {add_elementwise, add_movement, add_reductions, add_products, add_windows,
                           add_resampling, add_recurrence, add_control, add_adjoints}) {
      add(built_in);
    }
  }

  RuleTable built_in;
  dnn::Mutex mutex;
  std::map<std::string, Spelling, std::less<>> custom;
};

Rules& rules() {
  const dnn::ForkBarrier barrier;
  static Rules instance;
  return instance;
}

// Few of ONNX's operators that compute take bfloat16, and graft computes it in float32 too.
bool computes_in_bfloat16(const OperatorNode& node) {
  const Attributes attributes = node.op().attributes();
  const bool has_body = std::ranges::any_of(attributes, [](const Attribute& attribute) {
    return std::holds_alternative<Subgraph>(attribute.value);
  });
  if (has_body || is_any<opr::Cast, opr::BitCast>(node)) return false;
  for (size_t i = 0; i < node.inputs().size(); ++i) {
    if (node.op().use(i) != Use::Shape && node.input(i).dtype() == DType::BFloat16) return true;
  }
  return false;
}

}  // namespace

void register_onnx_spelling(const std::string& name, const std::string& domain,
                            const std::string& type) {
  const Spelling spelling{.type = type, .domain = domain == "ai.onnx" ? "" : domain};
  register_together([&] {
    submit({.conflict = cat("the operator ", quote(name), " has two spellings in ONNX"),
            .is_taken = [] { return false; },
            .add =
                [name, spelling] {
                  const std::scoped_lock lock(rules().mutex);
                  rules().custom[name] = spelling;
                },
            .remove =
                [name] {
                  const std::scoped_lock lock(rules().mutex);
                  rules().custom.erase(name);
                }});
  });
}

SymbolVarArray apply_rule(const OperatorNode& node) {
  const auto& built_in = rules().built_in.entries;
  if (const auto rule = built_in.find(node.type_name()); rule != built_in.end()) {
    return computes_in_bfloat16(node) ? computed_in(node, DType::BFloat16, DType::Float32)
                                      : rule->second(node);
  }
  const std::scoped_lock lock(rules().mutex);
  const auto custom = rules().custom.find(node.type_name());
  if (custom == rules().custom.end()) return {};
  Spelling spelling = custom->second;
  spelling.attributes = node.op().attributes();
  spelling.stateful = node.op().traits().stateful;
  for (const Attribute& attribute : spelling.attributes) {
    if (std::holds_alternative<Subgraph>(attribute.value)) return {};
  }
  return spell_as(node, std::move(spelling), node.inputs());
}

void refuse(std::string_view why) { fail<UnsupportedError>(why); }

bool has_rank(SymbolVar x, int rank) {
  return x.type().shape.has_rank() && x.type().shape.rank() == rank;
}

int rank_of(SymbolVar x) {
  if (!x.type().shape.has_rank()) refuse("ONNX needs the rank of its input, which is not known");
  return x.type().shape.rank();
}

SymbolVar optional_input(const OperatorNode& node, size_t index) {
  return index < node.inputs().size() ? node.input(index) : SymbolVar();
}

SymbolVar as_list(SymbolVar integers) {
  if (!integers) return {};
  const SymbolVar wide = opr::Cast::make(integers, DType::Int64);
  return has_rank(wide, 1) ? wide : wide.flatten();
}

SymbolVar as_scalar(SymbolVar x) {
  return x.type().shape == Shape{} ? x : x.reshape(TensorShape{});
}

SymbolVarArray computed_in(const OperatorNode& node, DType narrow, DType wide) {
  SymbolVarArray inputs = node.inputs();
  for (SymbolVar& input : inputs) {
    if (input.dtype() == narrow) input = opr::Cast::make(input, wide);
  }
  SymbolVarArray outputs = insert_node(node.shared_op(), inputs).outputs();
  for (size_t i = 0; i < outputs.size(); ++i) {
    outputs[i] = opr::Cast::make(outputs[i], node.output(i).dtype());
  }
  return outputs;
}

SymbolVarArray on_wider_integers(const OperatorNode& node, DType dtype) {
  if (dtype == DType::Uint32) return computed_in(node, dtype, DType::Int64);
  if (is_floating(dtype) || size_of(dtype) >= 4) return {};
  return computed_in(node, dtype, DType::Int32);
}

}  // namespace graft::serialization::exporting
