// The file in which fast-run keeps its choices. docs/fast-run.md gives the format.
#pragma once

#include <filesystem>
#include <map>
#include <string>

namespace graft {

/// The algorithm for each problem.
using Choices = std::map<std::string, std::string>;
/// By processor.
using ChoiceTable = std::map<std::string, Choices>;

/// Nothing if there is no such file. Throws `FileError` on one that is unreadable, damaged, of
/// another version or no such cache at all.
ChoiceTable read_choices(const std::filesystem::path& path);

/// Adds `choices` to what the file holds by now, replacing it atomically. A damaged cache starts
/// afresh. Throws `FileError` and leaves the file alone if it is anything but a cache of this
/// version. No string may hold a tab or a line break.
void add_choices(const std::filesystem::path& path, const std::string& processor,
                 const Choices& choices);

}  // namespace graft
