// NumPy's arrays and element types, and graft's. All of this needs the GIL, and throws
// `nb::python_error` or `Error`.
#pragma once

#include "graft/graph/tensor.h"
#include "graft/python/interpreter.h"

namespace graft::python {

/// From whatever `numpy.dtype` takes. bfloat16 is the type of the package ml_dtypes.
DType to_dtype(nb::handle dtype);
nb::object from_dtype(DType dtype);

/// The elements of an array, or of whatever `numpy.asarray` takes. They are shared, and the array
/// kept alive, if they are contiguous, aligned and in the machine's byte order; otherwise copied.
/// So never write the tensor, and `clone` one that must not change.
HostTensorND to_tensor(nb::handle array);
/// The same, but lists and Python's numbers, which have no element type, take `plain`.
HostTensorND to_tensor(nb::handle array, DType plain);

enum class Access : uint8_t { ReadOnly, Writable };

/// An array that shares the tensor's elements, and keeps them alive unless they are borrowed.
nb::object from_tensor(const HostTensorND& tensor, Access access);

}  // namespace graft::python
