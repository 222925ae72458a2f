#include "graft/python/bindings.h"
#include "graft/version.h"

// NOLINTNEXTLINE(performance-unnecessary-value-param): the macro declares the parameter.
NB_MODULE(_native, native) {
  using namespace graft::python;
  native.attr("version") = nb::str(graft::version.data(), graft::version.size());
  import_numpy();
  Module module(native);
  bind_interpreter(module);
  bind_graphs(module);
  bind_operators(module);
  bind_models(module);
  bind_quantization(module);
  bind_training(module);
  bind_custom_operators(module);
  bind_patterns(module);
  bind_drawing(module);
}
