#include "graft/serialization/onnx/census.h"

#include "graft/serialization/importing/counts.h"
#include "graft/serialization/importing/wire.h"
#include "graft/serialization/onnx/graft_onnx.pb.h"

namespace graft::serialization::onnx {
namespace {

class Census {
 public:
  void add_model(Bytes bytes) {
    for_each_field(bytes, [&](const WireField& field) {
      if (field.number == proto::ModelProto::kGraphFieldNumber) add_graph(field.payload, 0);
      if (field.number == proto::ModelProto::kFunctionsFieldNumber) add_function(field.payload);
    });
  }

 private:
  void add_graph(Bytes bytes, int depth) {
    check_nesting(depth);
    for_each_field(bytes, [&](const WireField& field) {
      switch (field.number) {
        case proto::GraphProto::kNodeFieldNumber:
          return add_node(field.payload, depth);
        case proto::GraphProto::kInitializerFieldNumber:
        case proto::GraphProto::kSparseInitializerFieldNumber:
        case proto::GraphProto::kInputFieldNumber:
          return check_node_count(++nr_nodes_);
        default:
          return;
      }
    });
  }

  void add_function(Bytes bytes) {
    check_node_count(++nr_nodes_);
    size_t nr_attributes = 0;
    for_each_field(bytes, [&](const WireField& field) {
      const bool has_default = field.number == proto::FunctionProto::kAttributeProtoFieldNumber;
      if (has_default || field.number == proto::FunctionProto::kAttributeFieldNumber) {
        check_attribute_count(++nr_attributes);
      }
      if (has_default) add_attribute(field.payload, 0);
      if (field.number == proto::FunctionProto::kNodeFieldNumber) add_node(field.payload, 0);
    });
  }

  void add_node(Bytes bytes, int depth) {
    check_node_count(++nr_nodes_);
    size_t nr_attributes = 0;
    for_each_field(bytes, [&](const WireField& field) {
      if (field.number != proto::NodeProto::kAttributeFieldNumber) return;
      check_attribute_count(++nr_attributes);
      add_attribute(field.payload, depth);
    });
  }

  void add_attribute(Bytes bytes, int depth) {
    for_each_field(bytes, [&](const WireField& field) {
      if (field.number == proto::AttributeProto::kGFieldNumber) add_graph(field.payload, depth + 1);
    });
  }

  size_t nr_nodes_ = 0;
};

}  // namespace

void check_limits(Bytes model) { Census().add_model(model); }

}  // namespace graft::serialization::onnx
