// The parts of the module `graft._native`. Each adds plain functions, which the package's classes
// call; python/graft/_native.pyi declares them.
#pragma once

#include "graft/python/interpreter.h"

namespace graft::python {

void bind_interpreter(nb::module_& module);
void import_numpy();
void bind_graphs(nb::module_& module);
void bind_operators(nb::module_& module);
void bind_models(nb::module_& module);
void bind_quantization(nb::module_& module);
void bind_training(nb::module_& module);
void bind_custom_operators(nb::module_& module);
void bind_patterns(nb::module_& module);
void bind_drawing(nb::module_& module);

}  // namespace graft::python
