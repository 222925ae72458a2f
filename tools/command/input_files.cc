#include "graft/tools/command/input_files.h"

#include "graft/tools/command/values.h"

namespace graft::command {

void InputFiles::add(const std::string& text) {
  const auto [name, file] = split_named_file(text);
  GRAFT_CHECK(!file.empty(), "expected NAME=FILE, got ", quote(text));
  if (name.empty()) return unnamed_.push_back(file);
  GRAFT_CHECK(named_.emplace(name, file).second, "expected one file for ", quote(name),
              ", got two");
}

FilesByName InputFiles::filling(const std::vector<TensorInfo>& inputs) const {
  FilesByName files = named_;
  auto next = unnamed_.begin();
  for (const TensorInfo& input : inputs) {
    if (next != unnamed_.end() && files.emplace(input.name, *next).second) ++next;
  }
  GRAFT_CHECK(next == unnamed_.end(), "expected a file for each of the model's ", inputs.size(),
              " inputs, got ", quote(*next), " too");
  return files;
}

}  // namespace graft::command
