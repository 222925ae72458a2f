#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace graft::serialization {

/// What a model needs and graft lacks, gathered so that one error can list it all.
class Refusals {
 public:
  void add(const std::string& what) { ++counts_[what]; }
  bool empty() const { return counts_.empty(); }
  /// Throws `UnsupportedError` unless there are none.
  void report() const;

 private:
  std::map<std::string, int64_t> counts_;
};

}  // namespace graft::serialization
