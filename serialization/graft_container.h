// The bytes of a `.graft` file around its graph: its header, alignment, checksums and limits.
#pragma once

#include <bit>

#include "graft/serialization/file.h"

namespace graft::serialization::stored {
struct Model;
}

namespace graft::serialization::container {

static_assert(std::endian::native == std::endian::little, "files are read in place");

using Bytes = std::span<const std::byte>;

/// A transfer that changes line ends or drops the eighth bit damages this.
inline constexpr std::string_view magic = "\x89GRAFT\r\n";
inline constexpr uint32_t format_version = 1;
inline constexpr size_t alignment = 64;
/// Blocks have their own checksums, so that several threads can verify one tensor.
inline constexpr size_t block_bytes = size_t{1} << 20;

constexpr uint64_t aligned(uint64_t offset) { return (offset + alignment - 1) & ~(alignment - 1); }

struct Header {
  std::array<char, 8> magic;
  uint32_t version;
  uint32_t graph_bytes;
  uint64_t file_bytes;
  /// Of the fields above and the graph, which holds the weights' checksums.
  uint64_t checksum;

  /// For a file of this graph and `weight_bytes` after it.
  static Header of(Bytes graph, uint64_t weight_bytes);
  uint64_t weights_offset() const { return aligned(sizeof(Header) + graph_bytes); }
};
static_assert(sizeof(Header) == 32);

/// Throws unless the file is of this format and version, whole, and has an undamaged graph.
Header read_header(const InputFile& file);

/// Throws `UnsupportedError` if the lists of nodes are longer than the limit. It reads no node, and
/// `graph` need not be verified: what is malformed is left to the verifier.
void check_node_lists(Bytes graph);

/// Throws `UnsupportedError` if a verified graph passes the limits on nodes or attributes.
void check_limits(const stored::Model& model);

constexpr size_t nr_blocks(size_t bytes) { return (bytes + block_bytes - 1) / block_bytes; }

/// The checksum of each block of each tensor, in order.
std::vector<uint64_t> block_checksums(std::span<const Bytes> tensors, int threads);

}  // namespace graft::serialization::container
