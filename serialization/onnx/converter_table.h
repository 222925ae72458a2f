// Converters by domain and operator type.
#pragma once

#include <map>

#include "graft/serialization/onnx/converter.h"

namespace graft::serialization::onnx {

class ConverterTable {
 public:
  using Key = std::pair<std::string, std::string>;

  /// Throws if there is one for that operator already.
  void add(std::string_view domain, std::string_view op_type, OnnxConverter converter);
  /// For the default domain.
  void add(std::string_view op_type, OnnxConverter converter);
  /// For an operator of the default domain with one output.
  void add(std::string_view op_type, std::function<SymbolVar(OnnxNode&)> converter);

  /// Null if there is none.
  const OnnxConverter* find(const Key& key) const;
  const std::map<Key, OnnxConverter>& entries() const { return entries_; }

 private:
  std::map<Key, OnnxConverter> entries_;
};

const ConverterTable& built_in_converters();

/// The one from `register_onnx_converter`, or null.
const OnnxConverter* find_registered_converter(const ConverterTable::Key& key);

}  // namespace graft::serialization::onnx
