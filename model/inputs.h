// Tensors to run a model on: from files, or invented.
#pragma once

#include <filesystem>

#include "graft/graph/warning.h"
#include "graft/model/interface.h"
#include "graft/serialization/picture.h"

namespace graft {

/// Reads a .npy array, an ONNX .pb tensor, or a PNG or JPEG picture, known by its content.
HostTensorND load_tensor(const std::filesystem::path& path,
                         const serialization::PictureOptions& picture = {});

/// The same, in the element type that `input` takes. A picture gets its channels, layout and size
/// too, and goes up to 255 as integers. An array's floats may be rounded, but any other loss is an
/// error; for a floating-point input, uint8 elements count as pixels, and all elements get the
/// `mean` and `std` of `picture`. `warn` hears of a change of type or size, and of `picture`
/// options that do not apply.
HostTensorND load_input(const std::filesystem::path& path, const TensorInfo& input,
                        const serialization::PictureOptions& picture = {},
                        const std::function<void(const std::string&)>& warn = print_warning);

/// A tensor that the network's input `input` takes, the same for the same seed. Floats lie in
/// [0, 1], and integers are 0 or 1, which makes them good indices and masks. Of the sizes that the
/// network leaves open, the first axis gets 1, and the others 224 at rank 4 and 32 otherwise.
HostTensorND seeded_input(SymbolVar input, uint64_t seed = 0);

}  // namespace graft
