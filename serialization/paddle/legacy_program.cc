// The protobuf program of Paddle 1 and 2.
#include <algorithm>

#include "graft/dnn/error.h"
#include "graft/serialization/importing/counts.h"
#include "graft/serialization/importing/wire.h"
#include "graft/serialization/paddle/graft_paddle.pb.h"
#include "graft/serialization/paddle/program.h"

namespace graft::serialization::paddle {
namespace {

using namespace std::string_view_literals;
using Integers = std::vector<int64_t>;
using Reals = std::vector<double>;
using StoredAttribute = proto::OpDesc::Attribute;

enum class AttributeKind : uint8_t {
  Int,
  Float,
  String,
  Ints,
  Floats,
  Strings,
  Boolean,
  Booleans,
  Block,
  Long,
  Blocks,
  Longs,
  Doubles,
  Variable,
  Variables,
  Double,
  Scalar,
  Scalars,
};

// The feed and fetch lists, readers and raw buffers are persistable, and never stored.
constexpr int unstored_kinds[] = {9, 10, 15, 17};
constexpr int dense_tensor_kind = 7;

// The slots that override an attribute. Of several, the first that is filled counts.
constexpr std::pair<std::string_view, std::string_view> overrides[] = {
    {"Axis", "axis"},
    {"AxisTensor", "axis"},
    {"AxisTensorList", "axis"},
    {"AxesTensorList", "axes"},
    {"AxesTensor", "axes"},
    {"ShapeTensor", "shape"},
    {"ShapeTensorList", "shape"},
    {"Shape", "shape"},
    {"expand_shapes_tensor", "shape"},
    {"StartsTensor", "starts"},
    {"StartsTensorList", "starts"},
    {"EndsTensor", "ends"},
    {"EndsTensorList", "ends"},
    {"StridesTensor", "strides"},
    {"StridesTensorList", "strides"},
    {"RepeatTimes", "repeat_times"},
    {"repeat_times_tensor", "repeat_times"},
    {"SectionsTensorList", "sections"},
    {"ShiftsTensor", "shifts"},
    {"Paddings", "paddings"},
    {"ValueTensor", "value"},
    {"ScaleTensor", "scale"},
    {"FactorTensor", "factor"},
    {"Min", "min"},
    {"Max", "max"},
    {"K", "k"},
    {"depth_tensor", "depth"},
};

// Attributes that operators call by different names.
constexpr std::pair<std::string_view, std::string_view> synonyms[] = {
    {"Axis", "axis"}, {"dim", "axis"}, {"keep_dim", "keepdim"}, {"data_layout", "data_format"}};

template <class List, class Repeated>
List list_of(const Repeated& values) {
  return List(values.begin(), values.end());
}

Attribute scalars_of(const std::vector<proto::OpDesc::Scalar>& scalars) {
  Integers integers;
  Reals reals;
  for (const auto& scalar : scalars) {
    const int64_t integer = scalar.has_flag() ? int64_t{scalar.flag()} : scalar.integer();
    if (!scalar.has_real()) integers.push_back(integer);
    reals.push_back(scalar.has_real() ? scalar.real() : static_cast<double>(integer));
  }
  return integers.size() == reals.size() ? Attribute(integers) : Attribute(reals);
}

std::optional<Attribute> value_of(const StoredAttribute& stored, AttributeKind kind) {
  switch (kind) {
    case AttributeKind::Int:
      return Integers{stored.int32_value()};
    case AttributeKind::Long:
      return Integers{stored.int64_value()};
    case AttributeKind::Boolean:
      return Integers{stored.flag()};
    case AttributeKind::Ints:
      return list_of<Integers>(stored.int32_list());
    case AttributeKind::Longs:
      return list_of<Integers>(stored.int64_list());
    case AttributeKind::Booleans:
      return list_of<Integers>(stored.flags());
    case AttributeKind::Float:
      return Reals{stored.float_value()};
    case AttributeKind::Double:
      return Reals{stored.double_value()};
    case AttributeKind::Floats:
      return list_of<Reals>(stored.float_list());
    case AttributeKind::Doubles:
      return list_of<Reals>(stored.double_list());
    case AttributeKind::String:
      return stored.text();
    case AttributeKind::Scalar:
      return scalars_of({stored.scalar()});
    case AttributeKind::Scalars:
      return scalars_of({stored.scalars().begin(), stored.scalars().end()});
    default:
      return std::nullopt;
  }
}

void add_attribute(const StoredAttribute& stored, Operation& operation) {
  if (stored.kind() < 0 || stored.kind() > static_cast<int>(AttributeKind::Scalars)) return;
  std::string name = stored.name();
  for (const auto& [synonym, usual] : synonyms) {
    if (name == synonym) name = usual;
  }
  const auto kind = static_cast<AttributeKind>(stored.kind());
  if (kind == AttributeKind::Variable) {
    operation.inputs[name] = {stored.variable()};
  } else if (kind == AttributeKind::Variables && !stored.variables().empty()) {
    operation.inputs[name] = list_of<Names>(stored.variables());
  } else if (auto value = value_of(stored, kind)) {
    operation.attributes[name] = std::move(*value);
  }
}

template <class Slots>
ByName<Names> slots_of(const Slots& stored) {
  ByName<Names> slots;
  for (const auto& slot : stored) {
    if (!slot.variables().empty()) slots[slot.name()] = list_of<Names>(slot.variables());
  }
  return slots;
}

Operation operation_of(const proto::OpDesc& stored) {
  check_attribute_count(stored.attributes_size());
  Operation operation{stored.type(), stored.type(), "", slots_of(stored.inputs()),
                      slots_of(stored.outputs())};
  for (const auto& [slot, attribute] : overrides) {
    if (auto entry = operation.inputs.extract(std::string(slot))) {
      operation.inputs.try_emplace(std::string(attribute), std::move(entry.mapped()));
    }
  }
  for (const StoredAttribute& attribute : stored.attributes()) add_attribute(attribute, operation);
  for (const auto& [slot, names] : operation.outputs) {
    const bool is_main = slot == "Out" || slot == "Output" || slot == "Y";
    if (is_main || operation.name.empty()) operation.name = names[0];
  }
  return operation;
}

Declaration declaration_of(const proto::TensorDesc& tensor) {
  return {element_type_name(tensor.element_type()),
          declared_shape(list_of<Integers>(tensor.sizes()))};
}

Declaration declaration_of(const proto::VarDesc& variable) {
  const int kind = variable.type().kind();
  return kind == dense_tensor_kind ? declaration_of(variable.type().dense().tensor())
                                   : Declaration{element_type_name(kind)};
}

// Before parsing, which takes far longer.
void check_operator_count(std::span<const std::byte> bytes) {
  size_t count = 0;
  for_each_field(bytes, [&](const WireField& block) {
    if (block.number != proto::ProgramDesc::kBlocksFieldNumber) return;
    check_node_count(++count);
    for_each_field(block.payload, [&](const WireField& field) {
      if (field.number == proto::BlockDesc::kOperatorsFieldNumber) check_node_count(++count);
    });
  });
}

// The variables of the feeds or the fetches, by their columns.
class Columns {
 public:
  void add(const Operation& operation, const ByName<Names>& slots) {
    const auto column = operation.attributes.find("col");
    const auto* number =
        column == operation.attributes.end() ? nullptr : std::get_if<Integers>(&column->second);
    if (number == nullptr || number->size() != 1 || slots.size() != 1) {
      fail<FileError>("expected a column and a variable in each ", operation.type);
    }
    if (!variables_.try_emplace(number->front(), slots.begin()->second[0]).second) {
      fail<FileError>("it has the ", operation.type, " column ", number->front(), " twice");
    }
  }

  const std::map<int64_t, std::string>& variables() const { return variables_; }

 private:
  std::map<int64_t, std::string> variables_;
};

void read_main_block(const proto::BlockDesc& block, Program& program) {
  Columns feeds;
  Columns fetches;
  for (const proto::OpDesc& stored : block.operators()) {
    Operation operation = operation_of(stored);
    if (operation.type == "feed") {
      feeds.add(operation, operation.outputs);
    } else if (operation.type == "fetch") {
      fetches.add(operation, operation.inputs);
    } else {
      program.operations.push_back(std::move(operation));
    }
  }
  std::map<std::string_view, const proto::VarDesc*> variables;
  for (const proto::VarDesc& variable : block.variables()) variables[variable.name()] = &variable;
  for (const auto& [column, name] : feeds.variables()) {
    if (!variables.contains(name)) fail<FileError>("it does not declare its input ", quote(name));
    program.inputs.push_back({name, declaration_of(*variables[name])});
  }
  for (const auto& [column, name] : fetches.variables()) program.outputs.push_back({name, name});
}

}  // namespace

// Field 1 and its length, then a block whose index is 0 and the tag of its parent.
bool starts_as_legacy_program(std::span<const std::byte> bytes) {
  const std::string_view start(reinterpret_cast<const char*>(bytes.data()),
                               std::min<size_t>(bytes.size(), 9));
  if (!start.starts_with('\n')) return false;
  size_t end = 1;
  while (end < start.size() && (start[end] & 0x80) != 0) ++end;
  return end < start.size() && start.substr(end + 1).starts_with("\x08\x00\x10"sv);
}

Program parse_legacy_program(std::span<const std::byte> bytes) {
  check_operator_count(bytes);
  proto::ProgramDesc stored;
  parse_except(bytes, {}, stored);
  if (stored.blocks().empty()) fail<FileError>("it is damaged: it has no block");
  Program program{.metadata = {{"paddle.format", "legacy"}}};
  if (const int64_t version = stored.version().number(); version > 0) {
    program.metadata["paddle.version"] =
        cat(version / 1000000, '.', version / 1000 % 1000, '.', version % 1000);
  }
  read_main_block(stored.blocks(0), program);
  for (const proto::BlockDesc& block : stored.blocks()) {
    for (const proto::VarDesc& variable : block.variables()) {
      if (variable.persistable() &&
          std::ranges::count(unstored_kinds, variable.type().kind()) == 0) {
        program.weights.try_emplace(variable.name(), declaration_of(variable));
      }
    }
    if (&block == &stored.blocks(0)) continue;
    for (const proto::OpDesc& inner : block.operators())
      program.nested.push_back({inner.type(), inner.type()});
  }
  return program;
}

Declaration parse_tensor_description(std::span<const std::byte> bytes) {
  proto::TensorDesc stored;
  parse_except(bytes, {}, stored);
  return declaration_of(stored);
}

}  // namespace graft::serialization::paddle
