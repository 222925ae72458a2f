// Finding an input or an output by its name.
#pragma once

#include "graft/model/interface.h"

namespace graft {

/// The place of `name` among `infos`. Throws if it has none; `kind` is "input" or "output".
size_t place_of(std::string_view name, const std::vector<TensorInfo>& infos, std::string_view kind);

}  // namespace graft
