// The parts of the module `graft._native`. Each adds plain functions, which the package's classes
// call; python/graft/_native.pyi declares them.
#pragma once

#include <functional>

#include "graft/python/conversions.h"

namespace graft::python {

/// Takes functions whose arguments all go through `from_python`, which says what is wrong with one.
/// nanobind itself would answer None, or a wrong number or flag, with the function's signature.
class Module {
 public:
  explicit Module(const nb::module_& module) : module_(module) {}

  template <class Function>
  void def(const char* name, Function function) {
    add(name, function, std::type_identity<decltype(std::function(function))>());
  }

 private:
  template <class>
  using Object = nb::handle;

  template <class Function, class Result, class... Arguments>
  void add(const char* name, Function function,
           std::type_identity<std::function<Result(Arguments...)>> /*signature*/) {
    const auto converting = [function](Object<Arguments>... objects) {
      return function(from_python<std::remove_cvref_t<Arguments>>(objects)...);
    };
    module_.def(name, converting, (void(sizeof(Object<Arguments>)), nb::arg().none())...);
  }

  nb::module_ module_;
};

void bind_interpreter(Module& module);
void import_numpy();
void bind_graphs(Module& module);
void bind_operators(Module& module);
void bind_models(Module& module);
void bind_quantization(Module& module);
void bind_training(Module& module);
void bind_custom_operators(Module& module);
void bind_patterns(Module& module);
void bind_drawing(Module& module);

}  // namespace graft::python
