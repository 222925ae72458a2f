#pragma once

#include "graft/graft.h"

namespace examples {

/// reshape, softmax, reshape -> softmax over axis 1, transpose, reshape.
graft::Rule softmax_over_channels();

/// Those three -> "example.softmax_transpose_reshape2d".
graft::Rule fuse_into_custom_operator();

}  // namespace examples
