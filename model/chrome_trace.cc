#include <nlohmann/json.hpp>

#include "graft/model/profile.h"

namespace graft {

std::string Profile::chrome_trace() const {
  using Json = nlohmann::json;
  Json list = Json::array();
  for (const Event& event : events) {
    const NodeCost& node = nodes[event.node];
    const Json details = {{"algorithm", node.algorithm},
                          {"output", node.output_shape.to_string()},
                          {"flops", node.flops}};
    list.push_back({{"name", node.name},
                    {"cat", node.op},
                    {"ph", "X"},
                    {"ts", event.start_ms * 1e3},
                    {"dur", event.ms * 1e3},
                    {"pid", 0},
                    {"tid", 0},
                    {"args", details}});
  }
  return Json{{"traceEvents", list}}.dump(-1, ' ', true, Json::error_handler_t::replace);
}

}  // namespace graft
