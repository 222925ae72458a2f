// Telling a file's format from its first bytes. Each function is defined beside its format's
// reader.
#pragma once

#include "graft/serialization/file.h"

namespace graft::serialization {

/// True if `bytes` start as a `.graft` file does. The rest may still be damaged.
bool looks_like_graft(std::span<const std::byte> bytes);

/// True if `bytes` start as an ONNX model does, even one that is cut short. It reads a few fields.
bool looks_like_onnx(std::span<const std::byte> bytes);

/// True if `bytes` start as a program of either Paddle format does, even one that is cut short.
bool looks_like_paddle(std::span<const std::byte> bytes);

/// True if the content starts like a .npy array.
bool is_npy(const InputFile& file);

/// True if the content starts like PNG or JPEG.
bool is_picture(const InputFile& file);

}  // namespace graft::serialization
