#include "graft/opr/io.h"

#include "graft/graph/registry.h"

namespace graft::opr {
namespace {

uint64_t address_hash(const void* address) { return std::hash<const void*>()(address); }

Shape shape_of(const InputParam& param) {
  if (!param.has_rank) return Shape::unknown();
  GRAFT_CHECK(param.labels.empty() || param.labels.size() == param.sizes.size(), "expected ",
              param.sizes.size(), " labels, got ", param.labels.size());
  Shape shape;
  for (size_t i = 0; i < param.sizes.size(); ++i) {
    const int64_t size = param.sizes[i];
    GRAFT_CHECK(size >= -1, "expected sizes of at least 0, got ", param.sizes);
    shape.push_back(size >= 0 ? size
                              : (param.labels.empty() ? Dim() : Dim::named(param.labels[i])));
  }
  return shape;
}

std::vector<TensorType> type_of(const Weight& weight) {
  return {{weight.layout().dtype, weight.layout().shape()}};
}

}  // namespace

GRAFT_REGISTER_OPERATOR(Host2DeviceCopy);

Host2DeviceCopy::Host2DeviceCopy(Param param, std::shared_ptr<HostTensorND> host)
    : OperatorOf(std::move(param)), source_{Source::Kind::Input, std::move(host)} {
  if (source_.host == nullptr) source_.host = std::make_shared<HostTensorND>(this->param().dtype);
}

SymbolVar Host2DeviceCopy::make(ComputingGraph& graph, std::shared_ptr<HostTensorND> host,
                                const OperatorNodeConfig& config) {
  GRAFT_CHECK(host != nullptr, "Host2DeviceCopy: expected a host tensor, got a null pointer");
  const TensorShape& shape = host->shape();
  // A tensor that has not been given a size yet says nothing about those to come.
  const bool is_sized = host->raw_ptr() != nullptr || shape != TensorShape{0};
  Param param{.dtype = host->dtype(), .sizes = {shape.begin(), shape.end()}, .has_rank = is_sized};
  return graph.insert(std::make_shared<Host2DeviceCopy>(param, std::move(host)), {}, config)
      .output();
}

SymbolVar Host2DeviceCopy::make(ComputingGraph& graph, const TensorType& type,
                                const OperatorNodeConfig& config) {
  Param param{.dtype = type.dtype, .declared = true, .has_rank = type.shape.has_rank()};
  for (int i = 0; param.has_rank && i < type.shape.rank(); ++i) {
    const Dim& dim = type.shape[i];
    GRAFT_CHECK(!dim.is_known() || dim.value() >= 0, "the shape ", type.shape,
                " has a negative size");
    param.sizes.push_back(dim.is_known() ? dim.value() : -1);
    param.labels.emplace_back(dim.label());
  }
  return graph.insert(std::make_shared<Host2DeviceCopy>(param), {}, config).output();
}

std::vector<TensorType> Host2DeviceCopy::infer(const Inference& /*inputs*/) const {
  return {{param().dtype, param().declared ? shape_of(param()) : Shape::unknown()}};
}

std::optional<TensorType> Host2DeviceCopy::example() const {
  if (param().declared || !param().has_rank) return std::nullopt;
  return TensorType{param().dtype, shape_of(param())};
}

bool Host2DeviceCopy::same_as(const Operator& other) const {
  return other.source()->host == source_.host;
}

uint64_t Host2DeviceCopy::hash() const { return address_hash(source_.host.get()); }

GRAFT_REGISTER_OPERATOR(SharedDeviceTensor);

SharedDeviceTensor::SharedDeviceTensor(std::shared_ptr<Weight> weight, std::string name)
    : OperatorOf({.name = std::move(name)}),
      source_{.kind = Source::Kind::Parameter, .weight = std::move(weight)} {}

SharedDeviceTensor::SharedDeviceTensor(const Param& param)
    : SharedDeviceTensor(std::make_shared<Weight>(param.value.clone()), param.name) {}

SymbolVar SharedDeviceTensor::make(ComputingGraph& graph, const HostTensorND& value,
                                   const OperatorNodeConfig& config) {
  const auto op = std::make_shared<SharedDeviceTensor>(Param{value, config.name()});
  return graph.insert(op, {}, config).output();
}

SymbolVar SharedDeviceTensor::make(ComputingGraph& graph, std::shared_ptr<HostTensorND> storage,
                                   const OperatorNodeConfig& config) {
  const auto weight = std::make_shared<Weight>(std::move(storage));
  return graph.insert(std::make_shared<SharedDeviceTensor>(weight, config.name()), {}, config)
      .output();
}

Attributes SharedDeviceTensor::attributes() const {
  return to_attributes(Param{weight().value(), param().name});
}

std::vector<TensorType> SharedDeviceTensor::infer(const Inference& /*inputs*/) const {
  return type_of(weight());
}

bool SharedDeviceTensor::same_as(const Operator& other) const {
  return other.source()->weight->has_storage_of(weight());
}

uint64_t SharedDeviceTensor::hash() const { return address_hash(&weight().value()); }

GRAFT_REGISTER_OPERATOR(ImmutableTensor);

ImmutableTensor::ImmutableTensor(Param param)
    : OperatorOf(std::move(param)),
      source_{.kind = Source::Kind::Constant,
              .weight = std::make_shared<Weight>(this->param().value)} {}

SymbolVar ImmutableTensor::make(ComputingGraph& graph, const HostTensorND& value,
                                const OperatorNodeConfig& config) {
  return adopt(graph, value.clone(), config);
}

SymbolVar ImmutableTensor::adopt(ComputingGraph& graph, HostTensorND value,
                                 const OperatorNodeConfig& config) {
  const auto op = std::make_shared<ImmutableTensor>(Param{std::move(value), config.name()});
  return graph.insert(op, {}, config).output();
}

std::vector<TensorType> ImmutableTensor::infer(const Inference& /*inputs*/) const {
  return type_of(*source_.weight);
}

bool ImmutableTensor::merges_by_value() const {
  return param().name.empty() && value().size() <= max_tracked_values;
}

bool ImmutableTensor::same_as(const Operator& other) const {
  const auto* constant = dynamic_cast<const ImmutableTensor*>(&other);
  return constant != nullptr && merges_by_value() && constant->merges_by_value() &&
         value().identical_to(constant->value());
}

uint64_t ImmutableTensor::hash() const {
  if (!merges_by_value()) return address_hash(this);
  return std::hash<std::string_view>()(
      {static_cast<const char*>(value().raw_ptr()), value().bytes()});
}

SymbolVar scalar(ComputingGraph& graph, double value, DType dtype) {
  HostTensorND tensor = HostTensorND::full({}, value, dtype);
  GRAFT_CHECK(is_floating(dtype) || tensor.to_vector<double>()[0] == value,
              "expected a number that ", dtype, " can hold, got ", value);
  return ImmutableTensor::adopt(graph, std::move(tensor));
}

SymbolVar integers(ComputingGraph& graph, const std::vector<int64_t>& values) {
  return ImmutableTensor::adopt(graph, HostTensorND::of<int64_t>({values.size()}, values));
}

}  // namespace graft::opr

namespace graft {

SymbolVar SymbolVar::make_scalar(double value) const {
  return opr::scalar(graph(), value, dtype());
}

}  // namespace graft
