#include "graft/graph/pattern_names.h"

#include <algorithm>
#include <map>
#include <set>

#include "graft/dnn/locks.h"
#include "graft/graph/pattern_node.h"
#include "graft/graph/suggestion.h"
#include "graft/graph/transient_operators.h"

namespace graft {
namespace {

// The words by which patterns know one operator.
struct Vocabulary {
  // Its name and its titles.
  std::set<std::string> names;
  std::vector<AttributeSpec> attributes;
};

using Vocabularies = std::vector<const Vocabulary*>;

// Entries never change or go, so they are read without the mutex.
struct KnownWords {
  dnn::Mutex mutex;
  std::map<const RegisteredOperator*, Vocabulary> registered;
  std::map<std::pair<const RegisteredOperator*, std::string>, Vocabulary> declared;
};

KnownWords& known_words() {
  const dnn::ForkBarrier barrier;
  static KnownWords instance;
  return instance;
}

// The members of a family differ in one enumeration or flag, so trying each finds their titles.
Vocabulary vocabulary_of(const RegisteredOperator& entry) {
  Vocabulary words{{std::string(entry.signature.name)}};
  if (entry.attributes) words.attributes = entry.attributes();
  std::vector<Attributes> members(1);
  for (const auto& [attribute, choices, is_required] : words.attributes) {
    for (const std::string& choice : choices) members.push_back({{attribute.name, choice}});
    if (const bool* flag = std::get_if<bool>(&attribute.value)) {
      members.push_back({{attribute.name, !*flag}});
    }
  }
  for (const Attributes& member : members) {
    try {
      words.names.insert(entry.create(member)->title());
    } catch (const AbortedError&) {
      throw;
    } catch (const Error&) {
      continue;  // The operator has no such member.
    }
  }
  return words;
}

Vocabularies known_vocabularies() {
  KnownWords& known = known_words();
  Vocabularies all;
  std::vector<const RegisteredOperator*> entries = registered_operators();
  std::ranges::copy(transient_operators(), std::back_inserter(entries));
  for (const RegisteredOperator* entry : entries) {
    std::unique_lock lock(known.mutex);
    if (!known.registered.contains(entry)) {
      lock.unlock();
      Vocabulary words = vocabulary_of(*entry);
      lock.lock();
      known.registered.emplace(entry, std::move(words));
    }
    all.push_back(&known.registered.at(entry));
  }
  const std::scoped_lock lock(known.mutex);
  for (const auto& [key, words] : known.declared) all.push_back(&words);
  return all;
}

// For operators that are not registered, or no longer so, and for titles that come from files.
void add_vocabularies(const ComputingGraph& graph, std::vector<Vocabulary>& all) {
  for (const OperatorNode& node : graph.nodes()) {
    Vocabulary words{{std::string(node.type_name()), node.op().title()}};
    for (Attribute& attribute : node.op().attributes()) {
      const auto* subgraph = std::get_if<Subgraph>(&attribute.value);
      if (subgraph != nullptr && *subgraph) add_vocabularies(*subgraph->network().graph, all);
      const auto* text = std::get_if<std::string>(&attribute.value);
      std::vector<std::string> choices;
      if (text != nullptr) choices.push_back(*text);
      words.attributes.push_back({std::move(attribute), std::move(choices)});
    }
    all.push_back(std::move(words));
  }
}

// Whether the node that `pattern` matches may be of that operator.
bool may_be(const Pattern& pattern, const Vocabulary& words) {
  const PatternNode& node = *pattern.node();
  if (node.parts.empty()) return !node.name || words.names.contains(*node.name);
  if (node.kind == PatternNode::Kind::Dominates) return may_be(node.parts[2], words);
  return may_be(node.parts[0], words) ||
         (node.kind == PatternNode::Kind::Either && may_be(node.parts[1], words));
}

// Other frameworks abbreviate, as in "Conv", so the longer names are a second resort.
std::string hint_among(const std::string& typed, const std::set<std::string>& names) {
  std::string hint = suggestion(typed, std::vector(names.begin(), names.end()));
  if (!hint.empty()) return hint;
  std::vector<std::string> longer;
  for (const std::string& name : names) {
    if (name.starts_with(typed)) longer.push_back(name);
  }
  return suggestion(typed, longer);
}

std::optional<std::string> operator_mistake(const std::string& name, const Vocabularies& all) {
  const auto has_name = [&](const Vocabulary* words) { return words->names.contains(name); };
  if (std::ranges::any_of(all, has_name)) return std::nullopt;
  std::set<std::string> names;
  for (const Vocabulary* words : all) names.insert(words->names.begin(), words->names.end());
  return cat("is_op: there is no operator named ", quote(name), hint_among(name, names));
}

std::optional<std::string> attribute_mistake(const std::string& name, const PatternNode& node,
                                             const Vocabularies& all) {
  std::set<std::string> names;
  std::set<std::string> values;
  for (const Vocabulary* words : all) {
    if (!may_be(node.parts[0], *words)) continue;
    for (const auto& [attribute, choices, is_required] : words->attributes) {
      names.insert(attribute.name);
      if (attribute.name != name) continue;
      const bool is_any_text =
          choices.empty() && std::holds_alternative<std::string>(attribute.value);
      if (!node.text || is_any_text) return std::nullopt;
      values.insert(choices.begin(), choices.end());
    }
  }
  if (!node.text || !names.contains(name)) {
    return cat("has_attr: no operator that the pattern matches has the attribute ", quote(name),
               hint_among(name, names));
  }
  if (values.contains(*node.text)) return std::nullopt;
  return cat("has_attr: the attribute ", quote(name), " is never ", quote(*node.text),
             hint_among(*node.text, values));
}

std::optional<std::string> mistake_in(const PatternNode& node, const Vocabularies& all) {
  if (!node.name) return std::nullopt;
  return node.parts.empty() ? operator_mistake(*node.name, all)
                            : attribute_mistake(*node.name, node, all);
}

void check_names_against(const Pattern& pattern, const ComputingGraph& graph,
                         const Vocabularies& known) {
  const PatternNode& node = *pattern.node();
  if (!node.is_unchecked()) return;
  for (const Pattern& part : node.parts) check_names_against(part, graph, known);
  if (mistake_in(node, known)) {
    std::vector<Vocabulary> present;
    add_vocabularies(graph, present);
    Vocabularies all = known;
    for (const Vocabulary& words : present) all.push_back(&words);
    if (const auto mistake = mistake_in(node, all)) fail(*mistake);
  }
  node.is_unchecked() = false;
}

}  // namespace

void check_names(const Pattern& pattern, const ComputingGraph& graph) {
  if (pattern.node()->is_unchecked()) check_names_against(pattern, graph, known_vocabularies());
}

void declare_title(const RegisteredOperator& entry, const std::string& title) {
  Vocabulary words{{title}};
  if (entry.attributes) words.attributes = entry.attributes();
  const std::scoped_lock lock(known_words().mutex);
  known_words().declared.try_emplace({&entry, title}, std::move(words));
}

}  // namespace graft
