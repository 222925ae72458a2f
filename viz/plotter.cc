#include "graft/viz/plotter.h"

#include <algorithm>

#include "graft/dnn/error.h"

namespace graft::viz {

std::vector<std::string_view> VizNode::detail_lines() const {
  std::vector<std::string_view> lines;
  for (size_t start = 0; start < detail.size();) {
    const size_t end = std::min(detail.find('\n', start), detail.size());
    if (end > start) lines.push_back(std::string_view(detail).substr(start, end - start));
    start = end + 1;
  }
  return lines;
}

void VizGraph::node(VizNode node) {
  GRAFT_CHECK(places_.try_emplace(node.identity, nodes_.size()).second,
              "expected each node of the picture ", quote(name_), " to have its own identity, got ",
              quote(node.identity), " twice");
  nodes_.push_back(std::move(node));
}

void VizGraph::edge(VizEdge edge) {
  place_of(edge.start);
  place_of(edge.end);
  edges_.push_back(std::move(edge));
}

size_t VizGraph::place_of(const std::string& identity) const {
  const auto found = places_.find(identity);
  GRAFT_CHECK(found != places_.end(), "the picture ", quote(name_), " has no node ",
              quote(identity));
  return found->second;
}

std::vector<std::vector<const VizEdge*>> VizGraph::inbound_edges() const {
  std::vector<std::vector<const VizEdge*>> inbound(nodes_.size());
  for (const VizEdge& edge : edges_) inbound[place_of(edge.end)].push_back(&edge);
  return inbound;
}

std::string detail::UniqueNames::take(const std::string& wanted) {
  std::string name = wanted;
  while (!counts_.try_emplace(name, 1).second) name = cat(wanted, '#', ++counts_[wanted]);
  return name;
}

std::string label(std::string_view text, size_t limit) {
  // Where each character starts. One has at most four bytes, even in text that is not UTF-8.
  std::vector<size_t> starts;
  for (size_t i = 0; i < text.size(); ++i) {
    const bool continues = (static_cast<unsigned char>(text[i]) & 0xc0) == 0x80;
    if (!continues || starts.empty() || i - starts.back() == 4) starts.push_back(i);
  }
  const size_t count = starts.size();
  if (count <= limit) return printable(text);
  starts.push_back(text.size());
  const size_t kept = std::max<size_t>(limit, 1) - 1;
  return cat(printable(text.substr(0, starts[kept / 2])), "…",
             printable(text.substr(starts[count - (kept - kept / 2)])));
}

std::string VizType::to_string() const { return cat(dtype, sizes); }

VizGraph::VizGraph(std::string name) : name_(std::move(name)) {}

bool VizGraph::contains(const std::string& identity) const { return places_.contains(identity); }

VizGraph& Plotter::create_graph(const std::string& name) {
  return graphs_.emplace_back(names_.take(name));
}

Plotter::Plotter() = default;
Plotter::~Plotter() = default;

}  // namespace graft::viz
