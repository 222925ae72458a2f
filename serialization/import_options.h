// What a caller may tell an importer, whatever the format.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "graft/graph/shape.h"
#include "graft/graph/warning.h"

namespace graft::serialization {

/// What takes the place of the declarations in a model.
struct ImportOptions {
  /// Shapes by input name, in place of the declared ones. The more is fixed, the more can be
  /// optimized. Another rank is an error, and another size on a fixed axis gives a warning.
  std::map<std::string, Shape> shapes;
  /// Element types by input name. Such an input is converted to the type that the model declares.
  std::map<std::string, DType> dtypes;
  /// For ONNX: the opset of the default domain, in place of the declared one.
  std::optional<int64_t> opset;
  /// Hears of harmless faults in the model. It may be empty.
  std::function<void(const std::string& message)> warn = print_warning;
};

}  // namespace graft::serialization
