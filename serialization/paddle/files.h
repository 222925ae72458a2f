// How Paddle names the files of a model.
#pragma once

#include <filesystem>
#include <optional>
#include <string_view>
#include <vector>

#include "graft/serialization/file.h"

namespace graft::serialization::paddle {

/// Follows the name of a .pdparams file in a message.
inline constexpr std::string_view checkpoint_explanation =
    "is a Paddle training checkpoint, which holds weights and no graph. Load it into its network "
    "with set_state_dict, export that with paddle.jit.save(network, 'inference', "
    "input_spec=[...]), "
    "and open 'inference'";

bool is_file(const std::filesystem::path& path);

/// The program that was saved with this prefix, if there is one.
std::optional<std::filesystem::path> program_with_prefix(const std::filesystem::path& prefix);

/// The program that `path` stands for: itself, that of a prefix, or the only one in a folder.
std::filesystem::path locate_program(const std::filesystem::path& path);

/// Where a program's one file of weights may be, the usual place first.
std::vector<std::filesystem::path> weights_files_of(const std::filesystem::path& program);

/// Throws a `FileError` that says what to open instead, if `path` is named as Paddle's weights or
/// checkpoints are, or is the prefix or the folder of a checkpoint.
void reject_companion_file(const std::filesystem::path& path);

}  // namespace graft::serialization::paddle
