// The JSON program of Paddle 3, also known as PIR.
#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "graft/dnn/error.h"
#include "graft/serialization/importing/counts.h"
#include "graft/serialization/paddle/json_signatures.h"
#include "graft/serialization/paddle/program.h"

namespace graft::serialization::paddle {
namespace {

using Json = nlohmann::json;

const Json::array_t& list_in(const Json& object, const char* key) {
  static const Json::array_t none;
  return object.contains(key) ? object.at(key).get_ref<const Json::array_t&>() : none;
}

const std::string& tag_of(const Json& object) {
  return object.at("#").get_ref<const std::string&>();
}

int64_t integer_of(const Json& value) {
  if (value.is_boolean()) return value.get<bool>();
  if (!value.is_number_integer())
    fail<FileError>("it is damaged: expected an integer, got a ", value.type_name());
  return value.get<int64_t>();
}

Declaration declaration_of(const Json& result) {
  constexpr std::pair<std::string_view, std::string_view> stems[] = {{"0.t_f", "float"},
                                                                     {"0.t_bf", "bfloat"},
                                                                     {"0.t_i", "int"},
                                                                     {"0.t_ui", "uint"},
                                                                     {"0.t_bool", "bool"}};
  const Json& type = result.at("TT");
  if (tag_of(type) != "0.t_dtensor") return {tag_of(type)};
  std::vector<int64_t> sizes;
  for (const Json& size : type.at("D").at(1)) sizes.push_back(integer_of(size));
  Declaration declared{tag_of(type.at("D").at(0)), declared_shape(sizes)};
  for (const auto& [stem, word] : stems) {
    if (declared.element_type.starts_with(stem))
      declared.element_type.replace(0, stem.size(), word);
  }
  return declared;
}

// What a tagged value holds. A float that is not finite is spelled out under another key.
const Json& payload_of(const Json& value) {
  if (!value.is_object()) return value;
  return value.contains("VD") ? value.at("VD") : (value.contains("D") ? value.at("D") : value);
}
const Json& payload_of(Json&& value) = delete;

std::optional<double> real_of(const Json& value) {
  if (value.is_number()) return value.get<double>();
  if (value.is_boolean()) return value.get<bool>();
  if (value == "NaN") return NAN;
  if (value == "INF") return INFINITY;
  return value == "-INF" ? std::optional<double>(-INFINITY) : std::nullopt;
}

std::optional<Attribute> attribute_of(const Json& tagged) {
  const Json& payload = payload_of(tagged);
  if (payload.is_string() && !tagged.contains("VD")) return payload.get<std::string>();
  if (payload.is_object() || payload.is_null()) return std::nullopt;
  std::vector<int64_t> integers;
  std::vector<double> reals;
  for (const Json& element : payload) {  // A single value is iterated once.
    const Json& value = payload_of(element);
    const std::optional<double> real = real_of(value);
    if (!real) return std::nullopt;
    reals.push_back(*real);
    if (value.is_number_integer() || value.is_boolean()) integers.push_back(integer_of(value));
  }
  return integers.size() == reals.size() ? Attribute(integers) : Attribute(reals);
}

const Json& attribute_named(const Json& stored, const char* name) {
  for (const Json& attribute : list_in(stored, "A")) {
    if (attribute.at("N") == name) return payload_of(attribute.at("AT"));
  }
  fail<FileError>("expected the attribute ", quote(name), " in ", quote(tag_of(stored)),
                  ", got none");
}

// Without Paddle's own prefix, and without the mark of a variant that works in place.
std::string spelling_of(const Json& stored) {
  std::string_view name = tag_of(stored);
  if (name.starts_with("1.")) name.remove_prefix(2);
  if (name.ends_with('_')) name.remove_suffix(1);
  return std::string(name);
}

class Reader {
 public:
  Program read(const Json& root) && {
    const int64_t version = integer_of(root.at("base_code").at("version"));
    program_.metadata = {{"paddle.format", cat("JSON, version ", version)}};
    const Json& block = root.at("program").at("regions").at(0).at("blocks").at(0);
    for (const Json& stored : list_in(block, "ops")) add(stored);
    for (auto& entry : fetches_) program_.outputs.push_back(std::move(entry.second));
    return std::move(program_);
  }

 private:
  void add(const Json& stored) {
    const std::string spelling = spelling_of(stored);
    if (spelling == "p") {
      add_parameter(stored);
    } else if (spelling == "data" || spelling == "feed") {
      add_input(stored);
    } else if (spelling == "fetch") {
      add_output(stored);
    } else if (spelling == "0.combine" || spelling == "0.split" || spelling == "0.slice") {
      regroup(stored, spelling);
    } else if (spelling != "0.shadow_output") {
      add_operation(stored, spelling);
      add_nested(stored);
    }
  }

  void define(const Json& result, Names names) {
    const int64_t id = integer_of(result.at("%"));
    if (id != 0) variables_[id] = std::move(names);
  }

  const Names& variables_of(const Json& operand) {
    const int64_t id = integer_of(operand.at("%"));
    if (!variables_.contains(id)) fail<FileError>("nothing defines the tensor '%", id, '\'');
    // Each use of a list repeats its members, so a small file could stand for a huge program.
    const Names& names = variables_.at(id);
    if (names.size() > 1) check_node_count(nr_listed_ += names.size());
    return names;
  }

  const std::string& only_variable(const Json& operand) {
    const Names& names = variables_of(operand);
    if (names.size() != 1) fail<FileError>("expected one tensor as an operand, got ", names.size());
    return names[0];
  }

  void add_parameter(const Json& stored) {
    const auto name = stored.at("A").at(3).get<std::string>();
    const bool is_stored = !stored.contains("OA") || integer_of(stored.at("OA").at(0)) != 0;
    if (is_stored) program_.weights.try_emplace(name, declaration_of(stored.at("O")));
    define(stored.at("O"), {name});
  }

  void add_input(const Json& stored) {
    const auto name = attribute_named(stored, "name").get<std::string>();
    const Json& result = stored.at("O").at(0);
    const bool is_stored = std::ranges::any_of(list_in(stored, "OA"), [](const Json& note) {
      return note.at("N") == "persistable" &&
             attribute_of(note.at("AT")) == Attribute(std::vector<int64_t>{1});
    });
    if (is_stored) {
      program_.weights.try_emplace(name, declaration_of(result));
    } else {
      program_.inputs.push_back({name, declaration_of(result)});
    }
    define(result, {name});
  }

  void add_output(const Json& stored) {
    const int64_t column = integer_of(attribute_named(stored, "col"));
    const Program::Output output{attribute_named(stored, "name").get<std::string>(),
                                 only_variable(stored.at("I").at(0))};
    if (!fetches_.try_emplace(column, output).second)
      fail<FileError>("it has the fetch column ", column, " twice");
  }

  // Lists of tensors are made and taken apart here, so that converters see only their members.
  void regroup(const Json& stored, std::string_view spelling) {
    const Json::array_t& results = list_in(stored, "O");
    if (spelling == "0.combine") {
      Names members;
      for (const Json& operand : list_in(stored, "I")) members.push_back(only_variable(operand));
      return define(stored.at("O").at(0), members);
    }
    const Names members = variables_of(stored.at("I").at(0));
    size_t next = spelling == "0.slice" ? integer_of(attribute_named(stored, "index")) : 0;
    for (const Json& result : results) {
      if (next >= members.size())
        fail<FileError>("it asks for member ", next, " of a list of ", members.size());
      define(result, {members[next++]});
    }
  }

  Names define_result(const Json& result) {
    const std::string name = cat('%', integer_of(result.at("%")));
    Names names = {name};
    if (result.contains("TT") && tag_of(result.at("TT")) == "0.t_vec") {
      names.resize(list_in(result.at("TT"), "D").size());
      for (size_t i = 0; i < names.size(); ++i) names[i] = cat(name, '.', i);
    }
    define(result, names);
    return names;
  }

  void add_operation(const Json& stored, const std::string& spelling) {
    static const JsonSignature unknown;
    const JsonSignature* found = find_json_signature(spelling);
    const JsonSignature& signature = found != nullptr ? *found : unknown;
    Operation operation{signature.type, spelling};
    check_attribute_count(list_in(stored, "A").size());
    const auto fill = [](ByName<Names>& slots, const Names& known, size_t place,
                         const Names& names) {
      const std::string slot = place < known.size() ? known[place] : cat("number ", place);
      if (!names.empty() && slot != "_") slots[slot] = names;
    };
    for (size_t place = 0; const Json& operand : list_in(stored, "I")) {
      fill(operation.inputs, signature.operands, place++, variables_of(operand));
    }
    for (size_t place = 0; const Json& result : list_in(stored, "O")) {
      if (place == 0) operation.name = cat('%', integer_of(result.at("%")));
      fill(operation.outputs, signature.results, place++, define_result(result));
    }
    for (const Json& attribute : list_in(stored, "A")) {
      const auto name = attribute.at("N").get<std::string>();
      const auto renamed = signature.attributes.find(name);
      auto value = attribute_of(attribute.at("AT"));
      if (!value) continue;
      if (name == "struct_name" && std::holds_alternative<std::string>(*value)) {
        operation.name.insert(0, std::get<std::string>(*value));
      }
      operation.attributes[renamed == signature.attributes.end() ? name : renamed->second] =
          std::move(*value);
    }
    program_.operations.push_back(std::move(operation));
  }

  void add_nested(const Json& outermost) {
    for (std::vector<const Json*> pending = {&outermost}; !pending.empty();) {
      const Json& stored = *pending.back();
      pending.pop_back();
      for (const Json& region : list_in(stored, "regions")) {
        for (const Json& block : list_in(region, "blocks")) {
          for (const Json& inner : list_in(block, "ops")) pending.push_back(&inner);
        }
      }
      if (&stored == &outermost || !tag_of(stored).starts_with("1.")) continue;
      const JsonSignature* signature = find_json_signature(spelling_of(stored));
      program_.nested.push_back({signature != nullptr ? signature->type : "", spelling_of(stored)});
    }
  }

  Program program_;
  // Id 0 is an operand that is left out.
  std::map<int64_t, Names> variables_ = {{0, {}}};
  std::map<int64_t, Program::Output> fetches_;
  size_t nr_listed_ = 0;
};

// Before parsing, which takes far longer. It goes by the brackets alone.
void check_depth_and_size(std::string_view text) {
  // An operator lies in a list in a block in a list in a region in a list in its owner.
  constexpr int levels_per_graph = 6;
  constexpr int operator_level = 2 + levels_per_graph;
  size_t nr_operators = 0;
  int level = 0;
  bool is_string = false;
  for (size_t i = 0; i < text.size() && level >= 0; ++i) {
    const char c = text[i];
    if (c == '"') {
      is_string = !is_string;
    } else if (is_string) {
      i += c == '\\' ? 1 : 0;
    } else if (c == '{' || c == '[') {
      if (++level == operator_level) check_node_count(++nr_operators);
      check_nesting(level / levels_per_graph);
    } else if (c == '}' || c == ']') {
      --level;
    }
  }
}

std::string_view text_of(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

}  // namespace

bool starts_as_json_program(std::span<const std::byte> bytes) {
  std::string start(text_of(bytes).substr(0, 64));
  if (start.starts_with("\xef\xbb\xbf")) start.erase(0, 3);
  std::erase_if(start, [](char c) { return c == ' ' || c == '\n' || c == '\r' || c == '\t'; });
  return start.starts_with(R"({"base_code")") || start.starts_with(R"({"program":{"regions")");
}

Program parse_json_program(std::span<const std::byte> bytes) {
  try {
    const std::string_view text = text_of(bytes);
    check_depth_and_size(text);
    return Reader().read(Json::parse(text.begin(), text.end()));
  } catch (const Json::parse_error& error) {
    if (error.byte > bytes.size()) fail<FileError>("it is cut short: its JSON does not end");
    fail<FileError>("it is damaged: it is not JSON at byte ", error.byte);
  } catch (const Json::exception& error) {
    const std::string_view message = error.what();
    fail<FileError>("it is damaged: ", printable(message.substr(message.find("] ") + 2, 200)));
  }
}

}  // namespace graft::serialization::paddle
