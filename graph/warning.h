// Where warnings go unless a caller says otherwise.
#pragma once

#include <string>

namespace graft {

/// Writes "warning: `message`" to standard error. It is the default of every option named `warn`,
/// and an empty function there silences the warnings.
void print_warning(const std::string& message);

}  // namespace graft
