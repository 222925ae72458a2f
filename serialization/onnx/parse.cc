// The generated parser would copy every weight. So each message that can lead to one is parsed
// without those fields, which are then followed by hand.
#include "graft/serialization/onnx/parse.h"

#include <algorithm>

#include "graft/dnn/error.h"
#include "graft/serialization/importing/wire.h"
#include "graft/serialization/onnx/census.h"
#include "graft/serialization/onnx/graft_onnx.pb.h"

namespace graft::serialization::onnx {
namespace {

using proto::AttributeProto;
using proto::FunctionProto;
using proto::GraphProto;
using proto::ModelProto;
using proto::NodeProto;
using proto::SparseTensorProto;
using proto::TensorProto;

template <class T, class Repeated>
std::vector<T> list_of(const Repeated& values) {
  return {values.begin(), values.end()};
}

template <class Entries>
std::map<std::string, std::string> map_of(const Entries& entries) {
  std::map<std::string, std::string> map;
  for (const auto& entry : entries) map[entry.key()] = entry.value();
  return map;
}

template <class Message>
Opsets opsets_of(const Message& message) {
  Opsets opsets;
  for (const auto& entry : message.opset_import()) {
    int64_t& version = opsets[canonical_domain(entry.domain())];
    version = std::max(version, entry.version());
  }
  return opsets;
}

StoredTensor parse_sparse_tensor(Bytes bytes) {
  SparseTensorProto message;
  StoredTensor tensor;
  tensor.sparse.resize(2);
  constexpr int values = SparseTensorProto::kValuesFieldNumber;
  for (const WireField& field :
       parse_except(bytes, {values, SparseTensorProto::kIndicesFieldNumber}, message)) {
    tensor.sparse[field.number == values ? 0 : 1] = parse_tensor(field.payload);
  }
  tensor.name = tensor.sparse[0].name;
  tensor.element_type = tensor.sparse[0].element_type;
  tensor.sizes = list_of<int64_t>(message.dims());
  return tensor;
}

Port port_of(const proto::ValueInfoProto& message) {
  Port port{message.name()};
  const proto::TypeProto& type = message.type();
  if (type.has_sequence_type()) port.container = "sequence";
  if (type.has_map_type()) port.container = "map";
  if (type.has_optional_type()) port.container = "optional";
  if (type.has_sparse_tensor_type()) port.container = "sparse tensor";
  port.element_type = type.tensor_type().elem_type();
  if (!type.tensor_type().has_shape()) return port;
  port.shape = {};
  for (const auto& dim : type.tensor_type().shape().dim()) {
    // Some exporters write -1 or "?" for a size that may vary.
    if (dim.has_dim_value() && dim.dim_value() >= 0) {
      port.shape.push_back(dim.dim_value());
    } else {
      const bool is_named = !dim.dim_param().empty() && dim.dim_param() != "?";
      port.shape.push_back(is_named ? Dim::named(dim.dim_param()) : Dim());
    }
  }
  return port;
}

// The first IR version did not store the kind.
AttributeProto::AttributeType kind_of(const AttributeProto& message) {
  if (message.type() != AttributeProto::UNDEFINED) return message.type();
  if (message.has_i()) return AttributeProto::INT;
  if (message.has_f()) return AttributeProto::FLOAT;
  if (message.has_s()) return AttributeProto::STRING;
  if (message.floats_size() > 0) return AttributeProto::FLOATS;
  return message.strings_size() > 0 ? AttributeProto::STRINGS : AttributeProto::INTS;
}

Attribute::Value plain_value(const AttributeProto& message) {
  switch (kind_of(message)) {
    case AttributeProto::INT:
      return message.i();
    case AttributeProto::FLOAT:
      return message.f();
    case AttributeProto::STRING:
      return message.s();
    case AttributeProto::INTS:
      return list_of<int64_t>(message.ints());
    case AttributeProto::FLOATS:
      return list_of<float>(message.floats());
    case AttributeProto::STRINGS:
      return list_of<std::string>(message.strings());
    default:
      return {};
  }
}

void parse_graph(Bytes bytes, Graph& graph);

Attribute parse_attribute(Bytes bytes) {
  AttributeProto message;
  const auto fields = parse_except(bytes,
                                   {AttributeProto::kTFieldNumber, AttributeProto::kGFieldNumber,
                                    AttributeProto::kSparseTensorFieldNumber},
                                   message);
  Attribute attribute{message.name(), plain_value(message), message.ref_attr_name()};
  for (const WireField& field : fields) {
    if (field.number == AttributeProto::kGFieldNumber) {
      const auto graph = std::make_shared<Graph>();
      parse_graph(field.payload, *graph);
      attribute.value = graph;
    } else {
      const bool is_dense = field.number == AttributeProto::kTFieldNumber;
      attribute.value = std::make_shared<StoredTensor>(
          is_dense ? parse_tensor(field.payload) : parse_sparse_tensor(field.payload));
    }
  }
  return attribute;
}

Node parse_node(Bytes bytes) {
  NodeProto message;
  const auto fields =
      parse_except(bytes,
                   {NodeProto::kAttributeFieldNumber, NodeProto::kDocStringFieldNumber,
                    NodeProto::kMetadataPropsFieldNumber},
                   message);
  Node node{message.name(),
            canonical_domain(message.domain()),
            message.op_type(),
            message.overload(),
            list_of<std::string>(message.input()),
            list_of<std::string>(message.output())};
  for (const WireField& field : fields) {
    if (field.number != NodeProto::kAttributeFieldNumber) continue;
    node.attributes.push_back(parse_attribute(field.payload));
  }
  return node;
}

// The declared types of inner tensors are skipped: graft infers its own.
void parse_graph(Bytes bytes, Graph& graph) {
  GraphProto message;
  for (const WireField& field :
       parse_except(bytes,
                    {GraphProto::kNodeFieldNumber, GraphProto::kInitializerFieldNumber,
                     GraphProto::kSparseInitializerFieldNumber, GraphProto::kValueInfoFieldNumber},
                    message)) {
    if (field.number == GraphProto::kNodeFieldNumber) {
      graph.nodes.push_back(parse_node(field.payload));
    } else if (field.number == GraphProto::kInitializerFieldNumber) {
      graph.initializers.push_back(parse_tensor(field.payload));
    } else if (field.number == GraphProto::kSparseInitializerFieldNumber) {
      graph.initializers.push_back(parse_sparse_tensor(field.payload));
    }
  }
  if (message.has_name()) graph.name = message.name();
  for (const auto& input : message.input()) graph.inputs.push_back(port_of(input));
  for (const auto& output : message.output()) graph.outputs.push_back(port_of(output));
}

Function parse_function(Bytes bytes) {
  FunctionProto message;
  const auto fields = parse_except(
      bytes, {FunctionProto::kNodeFieldNumber, FunctionProto::kAttributeProtoFieldNumber}, message);
  Function function{canonical_domain(message.domain()), message.name(), message.overload(),
                    opsets_of(message), list_of<std::string>(message.attribute())};
  for (const std::string& name : message.input()) function.body.inputs.push_back({name});
  for (const std::string& name : message.output()) function.body.outputs.push_back({name});
  for (const WireField& field : fields) {
    if (field.number == FunctionProto::kNodeFieldNumber) {
      function.body.nodes.push_back(parse_node(field.payload));
    } else {
      function.defaults.push_back(parse_attribute(field.payload));
    }
  }
  return function;
}

std::map<std::string, std::string> metadata_of(const ModelProto& message) {
  std::map<std::string, std::string> metadata = map_of(message.metadata_props());
  const auto add = [&](std::string_view key, const std::string& value) {
    if (!value.empty()) metadata.try_emplace(cat("onnx.", key), value);
  };
  add("producer_name", message.producer_name());
  add("producer_version", message.producer_version());
  add("domain", message.domain());
  add("doc_string", message.doc_string());
  if (message.has_ir_version()) add("ir_version", cat(message.ir_version()));
  if (message.model_version() != 0) add("model_version", cat(message.model_version()));
  return metadata;
}

}  // namespace

StoredTensor parse_tensor(Bytes bytes) {
  TensorProto message;
  const auto fields =
      parse_except(bytes,
                   {TensorProto::kRawDataFieldNumber, TensorProto::kFloatDataFieldNumber,
                    TensorProto::kDoubleDataFieldNumber},
                   message);
  StoredTensor tensor{message.name(), message.data_type(), list_of<int64_t>(message.dims())};
  // On the wire, lists of floats are raw data too.
  for (const WireField& field : fields) {
    if (field.number == TensorProto::kRawDataFieldNumber && !field.payload.empty()) {
      tensor.chunks = {field.payload};
      break;
    }
    if (!field.payload.empty()) tensor.chunks.push_back(field.payload);
  }
  std::vector<int64_t>& words = tensor.words;
  words.insert(words.end(), message.int32_data().begin(), message.int32_data().end());
  words.insert(words.end(), message.int64_data().begin(), message.int64_data().end());
  words.insert(words.end(), message.uint64_data().begin(), message.uint64_data().end());
  if (message.data_location() == TensorProto::EXTERNAL) {
    tensor.external = map_of(message.external_data());
  }
  return tensor;
}

Model parse_model(Bytes bytes) {
  check_limits(bytes);
  ModelProto message;
  const auto fields =
      parse_except(bytes,
                   {ModelProto::kGraphFieldNumber, ModelProto::kFunctionsFieldNumber,
                    ModelProto::kTrainingInfoFieldNumber},
                   message);
  Model model{opsets_of(message), metadata_of(message)};
  for (const WireField& field : fields) {
    if (field.number == ModelProto::kGraphFieldNumber) {
      if (model.graph == nullptr) model.graph = std::make_unique<Graph>();
      parse_graph(field.payload, *model.graph);
    } else if (field.number == ModelProto::kFunctionsFieldNumber) {
      model.functions.push_back(parse_function(field.payload));
    }
  }
  return model;
}

bool starts_as_model(Bytes bytes) {
  WireReader reader(bytes);
  bool has_version = false;
  for (int count = 0; count < 16; ++count) {
    WireField field;
    const auto status = reader.next(field);
    if (status == WireReader::Status::Malformed) return false;
    if (field.number == 0) break;
    const bool is_version = field.number == ModelProto::kIrVersionFieldNumber;
    const bool is_number = is_version || field.number == ModelProto::kModelVersionFieldNumber;
    if (field.type != (is_number ? WireType::Varint : WireType::Delimited)) return false;
    has_version = has_version || is_version;
    if (field.number == ModelProto::kGraphFieldNumber) {
      return has_version || status == WireReader::Status::Read;
    }
    if (status != WireReader::Status::Read) break;
  }
  return has_version;
}

bool starts_as_tensor(Bytes bytes) {
  WireReader reader(bytes);
  for (WireField field; reader.next(field) == WireReader::Status::Read;) {
    if (field.number == TensorProto::kDataTypeFieldNumber) return field.type == WireType::Varint;
  }
  return false;
}

}  // namespace graft::serialization::onnx
