#include "graft/python/named_arrays.h"

#include "graft/model/place_of.h"

namespace graft::python {
namespace {

nb::dict by_input_name(nb::handle given) {
  if (!nb::isinstance<nb::dict>(given) && !nb::hasattr(given, "keys")) {
    fail_type("a dict with an entry for each input, by its name", given);
  }
  return dict_of(given);
}

}  // namespace

NamedTensors to_named_tensors(nb::handle arrays, const std::vector<TensorInfo>& inputs) {
  NamedTensors tensors;
  for (const auto [key, array] : by_input_name(arrays)) {
    const TensorInfo& input = inputs[place_of(from_python<std::string>(key), inputs, "input")];
    try {
      try {
        tensors.add(input.name, to_tensor(array, input.type.dtype));
      } catch (const nb::python_error& error) {
        throw PythonError(error);
      }
    } catch (Error& error) {
      error.add_context(cat("the input ", quote(input.name)));
      throw;
    }
  }
  return tensors;
}

nb::dict from_named_tensors(const NamedTensors& tensors, Access access) {
  nb::dict arrays;
  for (const auto& [name, tensor] : tensors) arrays[to_python(name)] = from_tensor(tensor, access);
  return arrays;
}

std::map<std::string, Samples> to_samples(nb::handle sources, const std::vector<TensorInfo>& inputs,
                                          const serialization::PictureOptions& picture) {
  std::map<std::string, Samples> samples;
  for (const auto [key, source] : by_input_name(sources)) {
    const TensorInfo& input = inputs[place_of(from_python<std::string>(key), inputs, "input")];
    const bool is_path = nb::isinstance<nb::str>(source) || nb::hasattr(source, "__fspath__");
    samples.emplace(input.name, is_path ? Samples::open(from_python<std::filesystem::path>(source),
                                                        input, picture)
                                        : Samples(to_tensor(source), input, picture));
  }
  return samples;
}

}  // namespace graft::python
