// Reading the weights that a program declares.
#pragma once

#include "graft/graph/tensor.h"
#include "graft/serialization/file.h"
#include "graft/serialization/paddle/program.h"

namespace graft::serialization::paddle {

using Weights = ByName<HostTensorND>;

/// From one file that holds them all. Throws `FileError`, naming the file and the variable, if it
/// is cut short or belongs to another program.
Weights read_weights(const Program& program, const InputFile& file);

/// From where Paddle puts them for a program that came from `program_file`.
Weights find_weights(const Program& program, const InputFile& program_file);

}  // namespace graft::serialization::paddle
