// Tensors to run a model on: from files, or invented.
#pragma once

#include <filesystem>

#include "graft/model/interface.h"
#include "graft/serialization/picture.h"

namespace graft {

/// Reads a .npy array, an ONNX .pb tensor, or a PNG or JPEG picture, known by its content.
HostTensorND load_tensor(const std::filesystem::path& path,
                         const serialization::PictureOptions& picture = {});

/// The same, but a picture gets the channels, layout, size and element type that `input` takes;
/// integers go up to 255. `warn` hears of a change of size, and of options given for an array.
HostTensorND load_input(
    const std::filesystem::path& path, const TensorInfo& input,
    const serialization::PictureOptions& picture = {},
    const std::function<void(const std::string&)>& warn = serialization::print_warning);

/// A tensor that the network's input `input` takes, the same for the same seed. Floats lie in
/// [0, 1], and integers are 0 or 1, which makes them good indices and masks. Of the sizes that the
/// network leaves open, the first axis gets 1, and the others 224 at rank 4 and 32 otherwise.
HostTensorND seeded_input(SymbolVar input, uint64_t seed = 0);

}  // namespace graft
