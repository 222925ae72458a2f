// Modules: the parts of graft that need a large library, and are loaded on demand.
#pragma once

namespace graft {

struct Module {
  /// The package that builds it. An installation has all modules in lib/graft.
  const char* package;
  const char* file;
  const char* function;
  /// For the message if it cannot be loaded: "`purpose` need the module ... and `library`".
  const char* purpose;
  const char* library;
};

/// The address of the module's function. It is never unloaded, since what it makes may live to the
/// program's end.
void* load_module(const Module& module);

/// Lets libraries that are loaded later use graft's symbols without linking to it, even where it
/// was itself loaded privately, as Python does.
void offer_symbols_to_libraries();

}  // namespace graft
