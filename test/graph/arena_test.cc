#include "graft/graph/arena.h"

#include <gtest/gtest.h>

#include "graft/graph/tensor_generator.h"

namespace graft {
namespace {

void expect_apart(const std::vector<ArenaBlock>& blocks, const ArenaSize& size) {
  for (size_t i = 0; i < blocks.size(); ++i) {
    const ArenaBlock& a = blocks[i];
    ASSERT_EQ(a.offset % 64, 0U);
    ASSERT_LE(a.offset + a.bytes, size.bytes);
    for (const ArenaBlock& b : std::span(blocks).first(i)) {
      const bool meet_in_time = a.first <= b.last && b.first <= a.last;
      const bool meet_in_space = a.offset < b.offset + b.bytes && b.offset < a.offset + a.bytes;
      ASSERT_FALSE(meet_in_time && meet_in_space) << "block " << i;
    }
  }
}

std::vector<ArenaBlock> random_blocks(Random& random, size_t count, int64_t longest_life) {
  std::vector<ArenaBlock> blocks;
  for (size_t i = 0; i < count; ++i) {
    blocks.push_back({.bytes = static_cast<size_t>(random.integer(1, 5000)),
                      .first = i / 2,
                      .last = i / 2 + random.integer(0, longest_life)});
  }
  return blocks;
}

TEST(Arena, AChainNeedsItsTwoLargestNeighbours) {
  std::vector<ArenaBlock> blocks = {{640, 0, 1}, {6400, 1, 2}, {1280, 2, 3}, {3200, 3, 4}};
  const ArenaSize size = place_blocks(blocks);
  EXPECT_EQ(size.live_bytes_bound, 7680U);
  EXPECT_EQ(size.bytes, 7680U);
  expect_apart(blocks, size);
}

TEST(Arena, NoBlocksNeedNothing) { EXPECT_EQ(place_blocks({}).bytes, 0U); }

TEST(Arena, BlocksThatLiveTogetherNeverOverlapAndFixedOnesStay) {
  Random random(1);
  for (int round = 0; round < 100; ++round) {
    std::vector<ArenaBlock> blocks = random_blocks(random, random.integer(1, 60), 8);
    blocks.push_back({.bytes = 100, .last = 5, .offset = 4096, .is_fixed = true});
    const ArenaSize size = place_blocks(blocks);
    EXPECT_EQ(blocks.back().offset, 4096U);
    EXPECT_GE(size.bytes, size.live_bytes_bound);
    expect_apart(blocks, size);
  }
}

TEST(Arena, ManyLongLivedBlocksArePlacedToo) {
  Random random(2);
  std::vector<ArenaBlock> blocks = random_blocks(random, 3000, 2000);
  const ArenaSize size = place_blocks(blocks);
  EXPECT_LE(size.bytes, size.live_bytes_bound * 11 / 10);
  expect_apart(blocks, size);
}

}  // namespace
}  // namespace graft
