// The formats that are text, or start with some, as trees: Paddle's JSON, .npy, fast-run's cache.

#include <algorithm>
#include <charconv>
#include <nlohmann/json.hpp>

#include "graft/dnn/error.h"
#include "graft/graph/hash.h"
#include "graft/test/fuzz/paddle_files.h"
#include "graft/test/fuzz/tree.h"

namespace graft::fuzz {
namespace {

using Json = nlohmann::json;

// A member's role is its key, and an element's is its list's with "[]". The tag is the JSON type.
void add_json(Tree& parent, const std::string& role, const Json& value, int depth) {
  GRAFT_CHECK(depth < 64, "too deep");
  if (value.is_boolean()) {
    parent.add_integer(role, value.get<bool>() ? 1 : 0, Tree::Kind::Code);
  } else if (value.is_number_integer()) {
    parent.add_integer(role, value.get<int64_t>(),
                       role == "%" ? Tree::Kind::Code : Tree::Kind::Integer);
  } else if (value.is_number()) {
    parent.add_real(role, value.get<double>());
  } else if (value.is_string()) {
    const auto& text = value.get_ref<const std::string&>();
    // "#" is the type of an operator, and also of an attribute or a tensor.
    const bool is_operator = role == "#" && parent.role == "ops[]";
    parent.add_text(role, text).is_label = role == "N" || is_operator;
  } else {
    Tree& tree = parent.add(role);
    for (auto item = value.begin(); item != value.end(); ++item) {
      add_json(tree, value.is_object() ? item.key() : role + "[]", *item, depth + 1);
    }
  }
  parent.children.back().tag = static_cast<int>(value.type());
}

Json json_of(const Tree& tree) {
  const auto type = static_cast<Json::value_t>(tree.tag);
  if (type == Json::value_t::boolean) return tree.integer % 2 != 0;
  if (tree.kind == Tree::Kind::Real) return tree.real;
  if (tree.kind == Tree::Kind::Text) return tree.text;
  if (tree.kind != Tree::Kind::Record) return tree.integer;
  Json value(type);
  for (const Tree& child : tree.children) {
    if (value.is_object()) {
      value[child.role] = json_of(child);
    } else {
      value.push_back(json_of(child));
    }
  }
  return value;
}

Tree decode_json_paddle(std::string_view bytes) {
  const PaddleFiles files = PaddleFiles::split(bytes);
  const Json program = Json::parse(files.program, nullptr, false);
  GRAFT_CHECK(!program.is_discarded(), "no JSON");
  Tree root;
  add_json(root, "file", program, 0);
  if (!files.weights.empty()) root.add_text("weights", files.weights);
  return root;
}

std::string encode_json_paddle(const Tree& root) {
  const std::string program =
      json_of(root["file"]).dump(-1, ' ', false, Json::error_handler_t::ignore);
  return PaddleFiles{program, root["weights"].text}.joined();
}

// Numbers, and the texts around them, which start anew at each of `separators`.
void add_tokens(Tree& tree, std::string_view rest, std::string_view separators) {
  const std::string stops = cat("0123456789", separators);
  while (!rest.empty()) {
    int64_t number = 0;
    const auto [end, error] = std::from_chars(rest.data(), rest.data() + rest.size(), number);
    const bool is_number = error == std::errc();
    const size_t length =
        is_number ? end - rest.data() : std::min(rest.find_first_of(stops, 1), rest.size());
    if (is_number) tree.add_integer("number", number);
    if (!is_number) tree.add_text("word", rest.substr(0, length));
    rest.remove_prefix(length);
  }
}

std::string joined_tokens(const Tree& tree) {
  std::string text;
  for (const Tree& token : tree.children) {
    text += token.kind == Tree::Kind::Integer ? cat(token.integer) : token.text;
  }
  return text;
}

constexpr std::string_view npy_magic = "\x93NUMPY";

Tree decode_npy(std::string_view bytes) {
  const size_t start = bytes.find('{');
  const size_t end = bytes.find('\n', start);
  GRAFT_CHECK(bytes.starts_with(npy_magic) && end != std::string_view::npos, "no header");
  Tree root;
  root.add_integer("version", bytes[npy_magic.size()], Tree::Kind::Code);
  add_tokens(root.add("header"), bytes.substr(start, end - start), "'(");
  // Files may be longer than their shape asks, so there is room for the shape to grow.
  root.add_text("elements", bytes.substr(end + 1));
  return root;
}

std::string encode_npy(const Tree& root) {
  const std::string header = joined_tokens(root["header"]) + '\n';
  const auto version = static_cast<char>(root["version"].integer);
  const uint64_t length = header.size();
  return cat(npy_magic, version, '\0',
             std::string_view(reinterpret_cast<const char*>(&length), version == 1 ? 2 : 4), header,
             root["elements"].text);
}

void reseal_fast_run(std::string& bytes) {
  bytes.resize(std::min(bytes.rfind("end "), bytes.size()));
  bytes += cat("end ", hash_of_text(bytes), '\n');
}

Tree decode_fast_run(std::string_view bytes) {
  Tree root;
  for (size_t end = 0; (end = bytes.find('\n')) != std::string_view::npos;) {
    if (!bytes.starts_with("end ")) add_tokens(root.add("line"), bytes.substr(0, end), "\t");
    bytes.remove_prefix(end + 1);
  }
  return root;
}

std::string encode_fast_run(const Tree& root) {
  std::string bytes;
  for (const Tree& line : root.children) bytes += joined_tokens(line) + '\n';
  reseal_fast_run(bytes);
  return bytes;
}

}  // namespace

const Syntax paddle_json_syntax = {decode_json_paddle, encode_json_paddle};
const Syntax npy_syntax = {decode_npy, encode_npy};
const Syntax fast_run_syntax = {decode_fast_run, encode_fast_run, reseal_fast_run};

}  // namespace graft::fuzz
