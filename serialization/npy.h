// Tensors in NumPy's .npy format. NumPy has no bfloat16, which is stored as "V2", as ml_dtypes
// does.
#pragma once

#include <filesystem>

#include "graft/graph/tensor.h"
#include "graft/serialization/file.h"

namespace graft::serialization {

/// Reads format versions 1 to 3, in either byte order and either axis order, into a new tensor.
/// Throws `FileError` for a damaged file, and for elements that are not real numbers or booleans.
HostTensorND load_npy(const InputFile& file);
HostTensorND load_npy(const std::filesystem::path& path);
/// The same, but read-only. It lies in the file's own memory unless the elements need reordering.
HostTensorND map_npy(const InputFile& file);

/// Writes the tensor in row-major order, and commits the file.
void save_npy(const HostTensorND& tensor, OutputFile& file);
void save_npy(const HostTensorND& tensor, const std::filesystem::path& path);

}  // namespace graft::serialization
