#include "graft/python/bindings.h"
#include "graft/version.h"

NB_MODULE(_native, module) {
  using namespace graft::python;
  module.attr("version") = nb::str(graft::version.data(), graft::version.size());
  import_numpy();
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
