#include "graft/serialization/onnx/converter_table.h"

#include <set>

#include "graft/dnn/locks.h"
#include "graft/graph/registration.h"
#include "graft/serialization/onnx/ops/structural.h"

namespace graft::serialization {
namespace onnx {
namespace {

struct Registered {
  dnn::Mutex mutex;
  std::map<ConverterTable::Key, OnnxConverter> entries;
  // Entries are never destroyed, so one that has been found can be used without the lock.
  std::vector<decltype(entries)::node_type> retired;

  // An empty converter leaves no entry.
  void set(const ConverterTable::Key& key, const OnnxConverter& converter) {
    const std::lock_guard lock(mutex);
    if (auto old = entries.extract(key)) retired.push_back(std::move(old));
    if (converter) entries.emplace(key, converter);
  }
};

Registered& registered() {
  static Registered instance;
  return instance;
}

std::string conflict_of(const ConverterTable::Key& key) {
  return cat("the ONNX operator ", quote(key.second), " of the domain ", quote(key.first),
             " has a converter already");
}

}  // namespace

void ConverterTable::add(std::string_view domain, std::string_view op_type,
                         OnnxConverter converter) {
  const Key key{canonical_domain(domain), op_type};
  GRAFT_CHECK(!entries_.contains(key), conflict_of(key));
  entries_[key] = std::move(converter);
}

void ConverterTable::add(std::string_view op_type, OnnxConverter converter) {
  add("", op_type, std::move(converter));
}

void ConverterTable::add(std::string_view op_type, std::function<SymbolVar(OnnxNode&)> converter) {
  add("", op_type,
      [convert = std::move(converter)](OnnxNode& node) { return SymbolVarArray{convert(node)}; });
}

const OnnxConverter* ConverterTable::find(const Key& key) const {
  const auto entry = entries_.find(key);
  return entry == entries_.end() ? nullptr : &entry->second;
}

const OnnxConverter* find_registered_converter(const ConverterTable::Key& key) {
  const std::lock_guard lock(registered().mutex);
  const auto entry = registered().entries.find(key);
  return entry == registered().entries.end() ? nullptr : &entry->second;
}

}  // namespace onnx

void register_onnx_converter(std::string_view domain, std::string_view op_type,
                             OnnxConverter converter) {
  const onnx::ConverterTable::Key key{onnx::canonical_domain(domain), op_type};
  register_together([&] {
    GRAFT_CHECK(converter != nullptr, "expected a converter for ", quote(op_type), ", got none");
    submit({.conflict = onnx::conflict_of(key),
            .is_taken = [key] { return onnx::find_registered_converter(key) != nullptr; },
            .add = [key, converter] { onnx::registered().set(key, converter); },
            .remove = [key] { onnx::registered().set(key, nullptr); }});
  });
}

std::vector<std::pair<std::string, std::string>> supported_onnx_operators() {
  std::set<onnx::ConverterTable::Key> keys;
  for (const auto& entry : onnx::built_in_converters().entries()) keys.insert(entry.first);
  for (const auto& entry : onnx::structural_converters()) keys.emplace("", entry.first);
  const std::lock_guard lock(onnx::registered().mutex);
  for (const auto& entry : onnx::registered().entries) keys.insert(entry.first);
  return {keys.begin(), keys.end()};
}

}  // namespace graft::serialization
