#include <algorithm>
#include <nlohmann/json.hpp>

#include "graft/train/dataset.h"

namespace graft::train {
namespace {

constexpr const char* classes_key = "classes";

}  // namespace

std::vector<std::string> class_names_of(const Network& network) {
  const auto found = network.metadata.find(classes_key);
  if (found == network.metadata.end()) return {};
  const auto list = nlohmann::json::parse(found->second, nullptr, false);
  if (!list.is_array() || !std::ranges::all_of(list, &nlohmann::json::is_string)) return {};
  return list.get<std::vector<std::string>>();
}

void set_class_names(Network& network, const std::vector<std::string>& names) {
  network.metadata.erase(classes_key);
  if (names.empty()) return;
  network.metadata[classes_key] =
      nlohmann::json(names).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace graft::train
