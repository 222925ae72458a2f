// Dicts of arrays, by the names of a model's inputs and outputs.
#pragma once

#include "graft/model/named_tensors.h"
#include "graft/model/samples.h"
#include "graft/python/conversions.h"

namespace graft::python {

/// The arrays of a mapping, shared as by `to_tensor`. Lists and numbers take their input's type.
NamedTensors to_named_tensors(nb::handle arrays, const std::vector<TensorInfo>& inputs);
nb::dict from_named_tensors(const NamedTensors& tensors, Access access);

/// From a mapping whose values are arrays, or the paths of .npy files or of folders of pictures.
std::map<std::string, Samples> to_samples(nb::handle sources, const std::vector<TensorInfo>& inputs,
                                          const serialization::PictureOptions& picture);

}  // namespace graft::python
