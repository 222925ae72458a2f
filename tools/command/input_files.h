// The files that a repeated option of the form [NAME=]FILE gives.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "graft/model/interface.h"

namespace graft::command {

using FilesByName = std::map<std::string, std::string>;

class InputFiles {
 public:
  /// Throws if `text` is malformed, or a name comes twice.
  void add(const std::string& text);

  bool empty() const { return named_.empty() && unnamed_.empty(); }
  const FilesByName& named() const { return named_; }
  /// All of them: those without names fill the other `inputs` in order. Throws if one is left over.
  FilesByName filling(const std::vector<TensorInfo>& inputs) const;

 private:
  FilesByName named_;
  std::vector<std::string> unnamed_;
};

}  // namespace graft::command
