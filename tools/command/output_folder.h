#pragma once

#include <filesystem>
#include <functional>
#include <string>

namespace graft::command {

/// Creates `folder` if need be, and removes the files in it that `is_stale` names: what an earlier
/// run has left would pass for this run's.
void prepare_folder(const std::filesystem::path& folder,
                    const std::function<bool(const std::string& name)>& is_stale);

}  // namespace graft::command
