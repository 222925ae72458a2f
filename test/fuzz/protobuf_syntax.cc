// ONNX files and legacy Paddle programs as trees. A field's role is "Message.number", and its tag
// is the one on the wire.

#include <bit>
#include <map>

#include "graft/serialization/onnx/element_type.h"

#include "graft/serialization/recognition.h"
#include "graft/test/fuzz/paddle_files.h"
#include "graft/test/fuzz/tree.h"
#include "graft/test/serialization/onnx/model_builder.h"

namespace graft::fuzz {
namespace {

enum WireType : uint8_t { Varint = 0, Fixed64 = 1, Delimited = 2, Fixed32 = 5 };

// The message that a field holds, or "label" or "code". Other fields are numbers and texts.
std::string_view meaning_of(const std::string& role) {
  static const std::map<std::string, std::string_view> fields = {
      {"Model.1", "code"},       {"Model.7", "Graph"},
      {"Model.8", "Opset"},      {"Model.25", "Function"},
      {"Opset.2", "code"},       {"Function.7", "Node"},
      {"Function.9", "Opset"},   {"Function.11", "Attribute"},
      {"Graph.1", "Node"},       {"Graph.5", "Tensor"},
      {"Graph.11", "Value"},     {"Graph.12", "Value"},
      {"Graph.15", "Sparse"},    {"Node.4", "label"},
      {"Node.5", "Attribute"},   {"Attribute.1", "label"},
      {"Attribute.5", "Tensor"}, {"Attribute.6", "Graph"},
      {"Attribute.20", "code"},  {"Attribute.22", "Sparse"},
      {"Tensor.2", "code"},      {"Tensor.13", "Entry"},
      {"Tensor.14", "code"},     {"Sparse.1", "Tensor"},
      {"Sparse.2", "Tensor"},    {"Value.2", "Type"},
      {"Type.1", "TensorType"},  {"TensorType.1", "code"},
      {"TensorType.2", "Shape"}, {"Shape.1", "Size"},
      {"Program.1", "Block"},    {"Block.1", "code"},
      {"Block.2", "code"},       {"Block.3", "Variable"},
      {"Block.4", "Op"},         {"Variable.2", "Kind"},
      {"Variable.3", "code"},    {"Kind.1", "code"},
      {"Kind.3", "Dense"},       {"Dense.1", "Description"},
      {"Description.1", "code"}, {"Op.1", "Slot"},
      {"Op.2", "Slot"},          {"Op.3", "label"},
      {"Op.4", "Setting"},       {"Slot.1", "label"},
      {"Setting.1", "label"},    {"Setting.2", "code"},
      {"Setting.10", "code"},    {"Setting.20", "Scalar"},
      {"Setting.21", "Scalar"}};
  const auto found = fields.find(role);
  return found == fields.end() ? "" : found->second;
}

std::string_view take_bytes(std::string_view& rest, uint64_t count) {
  GRAFT_CHECK(count <= rest.size(), "cut short");
  return std::exchange(rest, rest.substr(count)).substr(0, count);
}

uint64_t take_varint(std::string_view& rest) {
  uint64_t value = 0;
  for (int shift = 0; shift < 64; shift += 7) {
    const auto byte = static_cast<uint8_t>(take_bytes(rest, 1)[0]);
    value |= uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80) break;
  }
  return value;
}

template <class T>
T take_fixed(std::string_view& rest) {
  T value = 0;
  take_bytes(rest, sizeof value).copy(reinterpret_cast<char*>(&value), sizeof value);
  return value;
}

DType element_type_of(const Tree& tensor) {
  try {
    return serialization::onnx::dtype_from_code(tensor["Tensor.2"].integer);
  } catch (const Error&) {
    return DType::Uint8;
  }
}

void decode_message(Tree& tree, std::string_view type, std::string_view rest, int depth = 0) {
  GRAFT_CHECK(depth < 64, "too deep");
  while (!rest.empty()) {
    const int tag = static_cast<int>(take_varint(rest) & 0xffff);
    const std::string role = cat(type, '.', tag >> 3);
    const std::string_view meaning = meaning_of(role);
    if ((tag & 7) == Varint) {
      tree.add_integer(role, static_cast<int64_t>(take_varint(rest)),
                       meaning == "code" ? Tree::Kind::Code : Tree::Kind::Integer);
    } else if ((tag & 7) == Fixed32 || (tag & 7) == Fixed64) {
      tree.add_real(role,
                    (tag & 7) == Fixed32 ? take_fixed<float>(rest) : take_fixed<double>(rest));
    } else {
      GRAFT_CHECK((tag & 7) == Delimited, "unknown wire type");
      const std::string_view payload = take_bytes(rest, take_varint(rest));
      if (role == "Tensor.9") {
        const DType dtype = element_type_of(tree);
        add_elements(tree.add(role), payload, dtype);
      } else if (meaning.empty() || meaning == "label" || meaning == "code") {
        tree.add_text(role, payload).is_label = meaning == "label";
      } else {
        decode_message(tree.add(role), meaning, payload, depth + 1);
      }
    }
    tree.children.back().tag = tag;
  }
}

template <class T>
std::string fixed_field(int number, T value) {
  // The tag of an empty delimited field, with another wire type.
  std::string bytes = onnx_test::bytes_field(number, "");
  bytes.pop_back();
  bytes[0] = static_cast<char>((bytes[0] & ~7) | (sizeof value == 4 ? Fixed32 : Fixed64));
  return bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

std::string encode_message(const Tree& tree) {
  std::string bytes;
  for (const Tree& field : tree.children) {
    const int number = field.tag >> 3;
    if (number == 0) continue;
    if (field.kind == Tree::Kind::Real) {
      bytes += (field.tag & 7) == Fixed32 ? fixed_field(number, static_cast<float>(field.real))
                                          : fixed_field(number, field.real);
    } else if (field.kind == Tree::Kind::Text) {
      bytes += onnx_test::bytes_field(number, field.text);
    } else if (field.kind != Tree::Kind::Record) {
      bytes += onnx_test::number_field(number, field.integer);
    } else if (field.role == "Tensor.9") {
      bytes += onnx_test::bytes_field(
          number, repeated_elements(field, tree.integers("Tensor.1"), element_type_of(tree)));
    } else {
      bytes += onnx_test::bytes_field(number, encode_message(field));
    }
  }
  return bytes;
}

Tree decode_onnx(std::string_view bytes) {
  Tree root;
  const bool is_model = serialization::looks_like_onnx(std::as_bytes(std::span(bytes)));
  decode_message(root, is_model ? "Model" : "Tensor", bytes);
  return root;
}

Tree decode_legacy_paddle(std::string_view bytes) {
  const PaddleFiles files = PaddleFiles::split(bytes);
  Tree root;
  decode_message(root, "Program", files.program);
  if (!files.weights.empty()) root.add_text("weights", files.weights);
  return root;
}

}  // namespace

const Syntax onnx_syntax = {decode_onnx, encode_message};

const Syntax paddle_legacy_syntax = {
    decode_legacy_paddle, [](const Tree& root) {
      return PaddleFiles{encode_message(root), root["weights"].text}.joined();
    }};

}  // namespace graft::fuzz
