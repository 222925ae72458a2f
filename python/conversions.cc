#include "graft/python/conversions.h"

namespace graft::python {
namespace {

using Held = std::shared_ptr<const void>;

nb::handle handle_name() {
  static const nb::handle name = PyUnicode_InternFromString("_handle");
  return name;
}

bool is_instance(nb::handle object, const char* class_name) {
  return nb::isinstance(object, package_attribute(class_name));
}

template <class T>
nb::object tuple_of(const T& values) {
  nb::list list;
  for (const auto& value : values) list.append(to_python(value));
  return nb::tuple(list);
}

// What a list with these items is. Integers may stand among other numbers.
AttributeValue list_attribute(const nb::list& items, const AttributeValue* like) {
  bool has_text = like != nullptr && std::holds_alternative<std::vector<std::string>>(*like);
  bool has_reals = like != nullptr && std::holds_alternative<std::vector<double>>(*like);
  for (const nb::handle item : items) {
    has_text = has_text || nb::isinstance<nb::str>(item);
    has_reals = has_reals || !nb::hasattr(item, "__index__");
  }
  if (has_text) return from_python<std::vector<std::string>>(items);
  if (has_reals) return from_python<std::vector<double>>(items);
  return from_python<std::vector<int64_t>>(items);
}

bool is_list(const AttributeValue& value) {
  return std::holds_alternative<std::vector<int64_t>>(value) ||
         std::holds_alternative<std::vector<double>>(value) ||
         std::holds_alternative<std::vector<std::string>>(value);
}

}  // namespace

nb::object make_handle(const char* class_name, std::shared_ptr<const void> object) {
  auto held = std::make_unique<Held>(std::move(object));
  nb::object handle = checked(PyCapsule_New(held.get(), class_name, [](PyObject* capsule) {
    delete static_cast<Held*>(PyCapsule_GetPointer(capsule, PyCapsule_GetName(capsule)));
  }));
  std::ignore = held.release();
  return handle;
}

nb::object wrap(const char* class_name, std::shared_ptr<const void> object) {
  auto* type = reinterpret_cast<PyTypeObject*>(package_attribute(class_name).ptr());
  nb::object instance = checked(PyType_GenericNew(type, nullptr, nullptr));
  nb::setattr(instance, handle_name(), make_handle(class_name, std::move(object)));
  return instance;
}

std::shared_ptr<void> held_by(nb::handle instance, const char* class_name) {
  const nb::object handle = PyCapsule_CheckExact(instance.ptr())
                                ? nb::borrow(instance)
                                : nb::getattr(instance, handle_name(), nb::none());
  if (PyCapsule_IsValid(handle.ptr(), class_name) == 0) {
    fail_type(cat("a graft.", class_name), instance);
  }
  return std::const_pointer_cast<void>(
      *static_cast<Held*>(PyCapsule_GetPointer(handle.ptr(), class_name)));
}

std::shared_ptr<ComputingGraph> share(ComputingGraph& graph) {
  std::shared_ptr<ComputingGraph> owner = graph.weak_from_this().lock();
  GRAFT_CHECK(owner != nullptr, "Python can only use a graph from ComputingGraph::make()");
  return owner;
}

void fail_type(std::string_view expected, nb::handle value) {
  const nb::object shown = call(nb::module_::import_("reprlib").attr("repr"), value);
  const std::string message = cat("expected ", expected, ", got ", from_python<std::string>(shown));
  PyErr_SetObject(PyExc_TypeError, to_python(message).ptr());
  throw nb::python_error();
}

nb::list items_of(nb::handle iterable) {
  if (nb::isinstance<nb::str>(iterable) || nb::isinstance<nb::dict>(iterable) ||
      is_instance(iterable, "Var") || !nb::isinstance<nb::iterable>(iterable)) {
    fail_type("a list", iterable);
  }
  return nb::borrow<nb::list>(call(reinterpret_cast<PyObject*>(&PyList_Type), iterable));
}

nb::dict dict_of(nb::handle mapping) {
  // A copy, since other threads may change it whenever the GIL is released.
  if (nb::isinstance<nb::dict>(mapping)) {
    return nb::borrow<nb::dict>(checked(PyDict_Copy(mapping.ptr())));
  }
  if (!nb::hasattr(mapping, "keys")) fail_type("a dict", mapping);
  return nb::borrow<nb::dict>(call(reinterpret_cast<PyObject*>(&PyDict_Type), mapping));
}

AttributeValue to_attribute_value(nb::handle value, const AttributeValue* like) {
  if (nb::isinstance<nb::str>(value)) return from_python<std::string>(value);
  if (like != nullptr && std::holds_alternative<HostTensorND>(*like)) {
    return to_tensor(value).clone();
  }
  if (nb::isinstance<nb::bool_>(value)) return from_python<bool>(value);
  if (nb::isinstance<nb::int_>(value)) return from_python<int64_t>(value);
  if (nb::isinstance<nb::float_>(value)) return from_python<double>(value);
  if (nb::isinstance<nb::list>(value) || nb::isinstance<nb::tuple>(value)) {
    return list_attribute(items_of(value), like);
  }
  if (is_instance(value, "Network")) return Subgraph(from_python<Network>(value));
  if (nb::isinstance<nb::type_object>(value) || is_instance(value, "_types.np.dtype")) {
    return cat(to_dtype(value));
  }
  if (is_instance(value, "_types.np.generic")) return to_attribute_value(value.attr("item")());
  if (like != nullptr && is_list(*like)) return list_attribute(items_of(value), like);
  if (!nb::hasattr(value, "__array__")) {
    fail_type("a number, a string, a list, an array or a network", value);
  }
  return to_tensor(value).clone();
}

nb::object from_attribute_value(const AttributeValue& value) {
  return std::visit(
      []<class T>(const T& held) {
        if constexpr (std::same_as<T, Subgraph>) {
          // Subgraphs are shared and must not change, but Python may add to a network's graph.
          return held ? to_python(held.network().clone()) : nb::none();
        } else {
          return to_python(held);
        }
      },
      value);
}

std::string Conversion<std::string>::read(nb::handle object) {
  if (!nb::isinstance<nb::str>(object)) fail_type("a string", object);
  const auto bytes = nb::borrow<nb::bytes>(
      checked(PyUnicode_AsEncodedString(object.ptr(), "utf-8", "surrogateescape")));
  return {bytes.c_str(), bytes.size()};
}

nb::object Conversion<std::string>::write(const std::string& value) {
  return checked(PyUnicode_DecodeUTF8(value.data(), std::ssize(value), "surrogateescape"));
}

std::filesystem::path Conversion<std::filesystem::path>::read(nb::handle object) {
  // This refuses a null byte, which would cut the path short.
  PyObject* bytes = nullptr;
  if (PyUnicode_FSConverter(object.ptr(), static_cast<void*>(&bytes)) == 0)
    throw nb::python_error();
  return nb::steal<nb::bytes>(bytes).c_str();
}

nb::object Conversion<std::filesystem::path>::write(const std::filesystem::path& value) {
  return checked(PyUnicode_DecodeFSDefault(value.c_str()));
}

DType Conversion<DType>::read(nb::handle object) { return to_dtype(object); }
nb::object Conversion<DType>::write(const DType& value) { return from_dtype(value); }

HostTensorND Conversion<HostTensorND>::read(nb::handle object) { return to_tensor(object); }
nb::object Conversion<HostTensorND>::write(const HostTensorND& value) {
  return from_tensor(value, Access::ReadOnly);
}

Dim Conversion<Dim>::read(nb::handle object) {
  if (object.is_none()) return {};
  if (nb::isinstance<nb::str>(object)) return Dim::named(from_python<std::string>(object));
  if (is_instance(object, "Dim")) return *unwrap<Dim>(object, "Dim");
  if (!nb::hasattr(object, "__index__")) fail_type("a size, a name or None", object);
  return from_python<int64_t>(object);
}

nb::object Conversion<Dim>::write(const Dim& value) {
  return value.is_known() ? to_python(value.value()) : wrap("Dim", std::make_shared<Dim>(value));
}

Shape Conversion<Shape>::read(nb::handle object) {
  return object.is_none() ? Shape::unknown() : Shape(from_python<std::vector<Dim>>(object));
}

nb::object Conversion<Shape>::write(const Shape& value) {
  return value.has_rank() ? tuple_of(value.dims()) : nb::none();
}

TensorShape Conversion<TensorShape>::read(nb::handle object) {
  return TensorShape(from_python<std::vector<int64_t>>(object));
}

nb::object Conversion<TensorShape>::write(const TensorShape& value) { return tuple_of(value); }

TensorType Conversion<TensorType>::read(nb::handle object) {
  if (!nb::isinstance<nb::tuple>(object) || nb::len(object) != 2) {
    fail_type("a graft.TensorType(dtype, shape)", object);
  }
  return {to_dtype(object[0]), from_python<Shape>(object[1])};
}

nb::object Conversion<TensorType>::write(const TensorType& value) {
  return call(package_attribute("TensorType"), to_python(value.dtype), to_python(value.shape));
}

Attributes Conversion<Attributes>::read(nb::handle object) {
  Attributes attributes;
  for (const auto [name, value] : dict_of(object)) {
    attributes.push_back({from_python<std::string>(name), to_attribute_value(value)});
  }
  return attributes;
}

nb::object Conversion<Attributes>::write(const Attributes& value) {
  nb::dict dict;
  for (const auto& [name, held] : value) dict[to_python(name)] = from_attribute_value(held);
  return dict;
}

SymbolVar Conversion<SymbolVar>::read(nb::handle object) {
  return SymbolVar(unwrap<VarNode>(object, "Var").get());
}

nb::object Conversion<SymbolVar>::write(const SymbolVar& value) {
  return value ? wrap("Var", {share(value.graph()), value.node()}) : nb::none();
}

const OperatorNode* Conversion<const OperatorNode*>::read(nb::handle object) {
  return unwrap<OperatorNode>(object, "Node").get();
}

nb::object Conversion<const OperatorNode*>::write(const Value& value) {
  return value != nullptr ? wrap("Node", {share(*value->owner_graph()), value}) : nb::none();
}

std::shared_ptr<ComputingGraph> Conversion<std::shared_ptr<ComputingGraph>>::read(
    nb::handle object) {
  return unwrap<ComputingGraph>(object, "Graph");
}

nb::object Conversion<std::shared_ptr<ComputingGraph>>::write(const Value& value) {
  return wrap("Graph", share(*value));
}

Network Conversion<Network>::read(nb::handle object) { return *unwrap<Network>(object, "Network"); }

nb::object Conversion<Network>::write(const Network& value) {
  const auto network = std::make_shared<Network>(value);
  network->graph = share(*value.graph);
  return wrap("Network", network);
}

}  // namespace graft::python
