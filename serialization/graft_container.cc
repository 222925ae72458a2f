#include "graft/serialization/graft_container.h"

#include <xxhash.h>

#include <algorithm>
#include <atomic>
#include <cstring>

#include "graft/dnn/thread_pool.h"
#include "graft/graph/thread_count.h"
#include "graft/serialization/foreign_file.h"
#include "graft/serialization/graft_generated.h"
#include "graft/serialization/limits.h"

namespace graft::serialization::container {
namespace {

uint64_t checksum_of(const Header& header, Bytes graph) {
  const uint64_t seed = XXH3_64bits(&header, offsetof(Header, checksum));
  return XXH3_64bits_withSeed(graph.data(), graph.size(), seed);
}

void expect_magic(const InputFile& file) {
  const std::string_view start = file.text().substr(0, magic.size());
  if (magic.starts_with(start)) return;
  if (const auto kind = describe_foreign_file(file.text())) {
    file.reject("is not a .graft file: it is ", *kind);
  }
  file.reject("is not a .graft file: expected it to start with ", quote(magic), ", got ",
              quote(start));
}

// Subgraphs are stored once but inferred at each use, so a small file could stand for a huge graph.
size_t expanded_size(const stored::Node& node, std::span<const size_t> graph_sizes) {
  size_t size = 1;
  if (node.attributes() == nullptr) return size;
  if (node.attributes()->size() > max_attributes) {
    fail<UnsupportedError>("a node has more than ", max_attributes, " attributes");
  }
  for (const stored::Attribute* attribute : *node.attributes()) {
    const stored::GraphIndex* body = attribute->value_as_GraphIndex();
    const size_t index = body != nullptr ? body->index().value_or(UINT32_MAX) : UINT32_MAX;
    if (index < graph_sizes.size()) size += graph_sizes[index];
  }
  return size;
}

void check_node_count(size_t count) {
  if (count <= max_nodes) return;
  fail<UnsupportedError>("it has more than ", max_nodes, " nodes, counting each use of a subgraph");
}

using Tables = flatbuffers::Vector<flatbuffers::Offset<flatbuffers::Table>>;

// The list in a field of `table`, if it lies within the buffer; or null. Its items are not
// verified.
const Tables* verified_list(flatbuffers::Verifier& verifier, const flatbuffers::Table* table,
                            flatbuffers::voffset_t field) {
  if (!table->VerifyTableStart(verifier) || !table->VerifyOffsetRequired(verifier, field)) {
    return nullptr;
  }
  const auto* list = table->GetPointer<const Tables*>(field);
  return verifier.VerifyVector(list) && verifier.EndTable() ? list : nullptr;
}

}  // namespace

Header Header::of(Bytes graph, uint64_t weight_bytes) {
  Header header{.version = format_version, .graph_bytes = static_cast<uint32_t>(graph.size())};
  std::ranges::copy(container::magic, header.magic.begin());
  header.file_bytes = header.weights_offset() + weight_bytes;
  header.checksum = checksum_of(header, graph);
  return header;
}

Header read_header(const InputFile& file) {
  expect_magic(file);
  const Bytes bytes = file.bytes();
  Header header{};
  if (bytes.size() < sizeof header) {
    file.reject("is cut short: expected at least ", sizeof header, " bytes, got ", bytes.size());
  }
  std::memcpy(&header, bytes.data(), sizeof header);
  if (header.version > format_version) {
    fail<UnsupportedError>(file.name(), " has version ", header.version,
                           " of the .graft format, and this graft reads up to version ",
                           format_version, "; it needs a newer graft");
  }
  if (header.version == 0 || header.weights_offset() > header.file_bytes) {
    file.reject("is damaged: its header is invalid");
  }
  if (header.graph_bytes > max_graph_bytes) {
    fail<UnsupportedError>(file.name(), " has a graph of ", header.graph_bytes,
                           " bytes without its weights, and the limit is ", max_graph_bytes);
  }
  if (header.weights_offset() <= bytes.size() &&
      header.checksum != checksum_of(header, bytes.subspan(sizeof header, header.graph_bytes))) {
    file.reject("is damaged: its graph does not match its checksum");
  }
  if (bytes.size() != header.file_bytes) {
    file.reject(bytes.size() < header.file_bytes ? "is cut short" : "is too long", ": expected ",
                header.file_bytes, " bytes, got ", bytes.size());
  }
  return header;
}

void check_node_lists(Bytes graph) {
  flatbuffers::Verifier::Options options;
  options.max_tables = UINT32_MAX;
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(graph.data()), graph.size(),
                                 options);
  if (verifier.VerifyOffset<flatbuffers::uoffset_t>(0) == 0) return;
  const Tables* graphs = verified_list(
      verifier, flatbuffers::GetRoot<flatbuffers::Table>(graph.data()), stored::Model::VT_GRAPHS);
  if (graphs == nullptr) return;
  size_t total = 0;
  for (const flatbuffers::Table* one : *graphs) {
    const Tables* nodes = verified_list(verifier, one, stored::Graph::VT_NODES);
    if (nodes == nullptr) return;
    // No valid graph is empty.
    check_node_count(total += std::max<size_t>(nodes->size(), 1));
  }
}

void check_limits(const stored::Model& model) {
  std::vector<size_t> graph_sizes;
  size_t total = 0;
  for (const stored::Graph* graph : *model.graphs()) {
    const size_t before = total;
    for (const stored::Node* node : *graph->nodes()) {
      check_node_count(total += expanded_size(*node, graph_sizes));
    }
    graph_sizes.push_back(total - before);
  }
}

std::vector<uint64_t> block_checksums(std::span<const Bytes> tensors, int threads) {
  std::vector<Bytes> blocks;
  size_t total = 0;
  for (const Bytes tensor : tensors) {
    for (size_t start = 0; start < tensor.size(); start += block_bytes) {
      blocks.push_back(tensor.subspan(start, std::min(block_bytes, tensor.size() - start)));
    }
    total += tensor.size();
  }
  const size_t most = thread_count(threads);
  std::vector<uint64_t> checksums(blocks.size());
  std::atomic<size_t> next = 0;
  dnn::parallel(static_cast<int>(std::clamp<size_t>(total / block_bytes, 1, most)), [&](int) {
    for (size_t i = next++; i < blocks.size(); i = next++) {
      checksums[i] = XXH3_64bits(blocks[i].data(), blocks[i].size());
    }
  });
  return checksums;
}

}  // namespace graft::serialization::container
