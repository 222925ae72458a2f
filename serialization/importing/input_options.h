// Applying what `ImportOptions` say about a model's inputs.
#pragma once

#include <vector>

#include "graft/serialization/import_options.h"

namespace graft::serialization {

/// The shape that `options` give to the input `name`, or else `declared`. Throws on another rank,
/// and tells `warn` of another size.
Shape chosen_shape(const ImportOptions& options, const std::string& name, const Shape& declared,
                   const std::function<void(const std::string&)>& warn);

/// Throws if `options` speak of an input that is not among `names`.
void check_input_names(const ImportOptions& options, const std::vector<std::string>& names);

}  // namespace graft::serialization
