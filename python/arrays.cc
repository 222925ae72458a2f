#include "graft/python/arrays.h"

#define NPY_NO_DEPRECATED_API NPY_1_23_API_VERSION
#define NPY_TARGET_VERSION NPY_1_23_API_VERSION
#include <numpy/arrayobject.h>

#include "graft/python/bindings.h"
#include "graft/python/conversions.h"

namespace graft::python {
namespace {

static_assert(std::same_as<npy_intp, int64_t>, "NumPy reads our sizes in place");

// By `DType`.
constexpr std::array<int, 13> type_numbers = {
    NPY_FLOAT32, NPY_FLOAT64, NPY_FLOAT16, NPY_NOTYPE, NPY_BOOL,   NPY_INT8,  NPY_INT16,
    NPY_INT32,   NPY_INT64,   NPY_UINT8,   NPY_UINT16, NPY_UINT32, NPY_UINT64};

PyArrayObject* as_array(nb::handle array) { return reinterpret_cast<PyArrayObject*>(array.ptr()); }
PyArray_Descr* as_descr(nb::handle dtype) { return reinterpret_cast<PyArray_Descr*>(dtype.ptr()); }

DType dtype_of_descr(PyArray_Descr* descr) {
  int number = descr->type_num;
  if (number == NPY_LONGLONG) number = NPY_INT64;
  if (number == NPY_ULONGLONG) number = NPY_UINT64;
  const auto* const found = std::ranges::find(type_numbers, number);
  if (found != type_numbers.end()) return static_cast<DType>(found - type_numbers.begin());
  const auto name = from_python<std::string>(nb::str(reinterpret_cast<PyObject*>(descr)));
  if (name == cat(DType::BFloat16)) return DType::BFloat16;
  fail<UnsupportedError>("expected elements of one of the types ", enum_names(DType()), ", got ",
                         printable(name));
}

// An array that a tensor can view. Copying releases the GIL.
nb::object plain_array(nb::handle given, nb::object dtype = {}) {
  PyArray_Descr* const stolen = as_descr(dtype.release());
  constexpr int flags = NPY_ARRAY_CARRAY_RO | NPY_ARRAY_NOTSWAPPED;
  MayEndThread guard;
  PyObject* array = PyArray_CheckFromAny(given.ptr(), stolen, 0, 0, flags, nullptr);
  guard.returned();
  nb::object result = checked(array);
  // The byte order is mended only in what was an array already.
  return PyArray_ISNOTSWAPPED(as_array(result)) ? result : plain_array(result);
}

bool is_viewable(nb::handle given) {
  return PyArray_Check(given.ptr()) && PyArray_ISCARRAY_RO(as_array(given));
}

HostTensorND view_of(nb::handle given) {
  PyArrayObject* array = as_array(given);
  const DType dtype = dtype_of_descr(PyArray_DESCR(array));
  const TensorShape shape(std::span<const int64_t>(PyArray_DIMS(array), PyArray_NDIM(array)));
  const size_t bytes = TensorLayout(shape, dtype).bytes();
  // NumPy calls an empty array aligned wherever it is.
  if (bytes == 0) return HostTensorND(shape, dtype);
  return HostTensorND::borrow(PyArray_DATA(array), bytes, shape, dtype, share(given));
}

int kind_rank(DType dtype) { return is_floating(dtype) ? 2 : (is_integer(dtype) ? 1 : 0); }

}  // namespace

void import_numpy() {
  if (_import_array() < 0) throw nb::python_error();
}

DType to_dtype(nb::handle dtype) {
  if (dtype.is_none()) fail_type("an element type", dtype);
  // NumPy knows this name only after ml_dtypes has been imported.
  if (nb::isinstance<nb::str>(dtype) && from_python<std::string>(dtype) == cat(DType::BFloat16)) {
    return DType::BFloat16;
  }
  PyArray_Descr* descr = nullptr;
  if (PyArray_DescrConverter(dtype.ptr(), &descr) == NPY_FAIL) throw nb::python_error();
  const nb::object owner = nb::steal(reinterpret_cast<PyObject*>(descr));
  return dtype_of_descr(descr);
}

nb::object from_dtype(DType dtype) {
  if (dtype == DType::BFloat16) return call(package_attribute("_types.bfloat16"));
  const int number = type_numbers[static_cast<size_t>(dtype)];
  return checked(reinterpret_cast<PyObject*>(PyArray_DescrFromType(number)));
}

HostTensorND to_tensor(nb::handle array) {
  if (is_viewable(array)) return view_of(array);
  if (array.is_none()) fail_type("an array", array);
  return view_of(plain_array(array));
}

HostTensorND to_tensor(nb::handle array, DType plain) {
  HostTensorND tensor = to_tensor(array);
  if (tensor.dtype() == plain) return tensor;
  PyObject* const given = array.ptr();
  const bool is_plain = PyList_Check(given) || PyTuple_Check(given) || PyLong_Check(given) ||
                        PyFloat_CheckExact(given);
  if (!is_plain || (kind_rank(tensor.dtype()) > kind_rank(plain) && !tensor.empty())) return tensor;
  HostTensorND converted = tensor.astype(plain);
  GRAFT_CHECK(is_floating(plain) || converted.to_vector<double>() == tensor.to_vector<double>(),
              "expected numbers that ", plain, " can hold, got ", tensor);
  return converted;
}

nb::object from_tensor(const HostTensorND& tensor, Access access) {
  const auto owner = std::make_shared<HostTensorND>(tensor.transient());
  const TensorShape& shape = owner->shape();
  void* const data = owner->empty() ? nullptr : owner->raw_ptr();
  const int flags = access == Access::Writable ? NPY_ARRAY_CARRAY : NPY_ARRAY_CARRAY_RO;
  // Without data, NumPy would take the flags for the order of the axes.
  nb::object array = checked(PyArray_NewFromDescr(
      &PyArray_Type, as_descr(from_dtype(owner->dtype()).release()), shape.ndim, shape.begin(),
      nullptr, data, data != nullptr ? flags : 0, nullptr));
  if (data != nullptr &&
      PyArray_SetBaseObject(as_array(array), make_handle("tensor", owner).release().ptr()) < 0) {
    throw nb::python_error();
  }
  return array;
}

}  // namespace graft::python
