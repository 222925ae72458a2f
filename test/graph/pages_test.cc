#include "graft/graph/pages.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>

#include "graft/dnn/error.h"
#include "graft/dnn/kernel.h"

namespace graft {
namespace {

bool is_filled(const std::byte* start, size_t bytes, int value) {
  return std::all_of(start, start + bytes, [&](std::byte b) { return b == std::byte(value); });
}

TEST(GrowingBlock, KeepsItsContentThroughEverySize) {
  GrowingBlock block;
  size_t filled = 0;
  int value = 0;
  for (const size_t bytes : {100, 5000, 300'000, 2'500'000, 2'600'000, 5'000'000, 9'000'001}) {
    block.grow(bytes, true);
    ASSERT_GE(block.bytes(), bytes);
    EXPECT_EQ(reinterpret_cast<uintptr_t>(block.data()) % dnn::memory_alignment, 0);
    EXPECT_TRUE(is_filled(block.data(), filled, value)) << bytes;
    filled = block.bytes();
    std::memset(block.data(), ++value, filled);
  }
  EXPECT_THROW(block.grow(size_t{1} << 60, true), Error);
  EXPECT_TRUE(is_filled(block.data(), filled, value));
}

TEST(LastingMemory, OutlivesItsNeighbours) {
  std::vector<std::shared_ptr<std::byte>> blocks;
  const auto bytes_of = [](size_t i) { return i % 3 == 0 ? 1'500'001 : 100 * i; };
  for (size_t i = 0; i < 80; ++i) {
    blocks.push_back(allocate_lasting(bytes_of(i)));
    EXPECT_EQ(reinterpret_cast<uintptr_t>(blocks[i].get()) % dnn::memory_alignment, 0);
    std::memset(blocks[i].get(), static_cast<int>(i), bytes_of(i));
  }
  for (size_t i = 0; i < blocks.size(); i += 2) blocks[i].reset();
  for (size_t i = 1; i < blocks.size(); i += 2) {
    EXPECT_TRUE(is_filled(blocks[i].get(), bytes_of(i), static_cast<int>(i))) << i;
  }
}

}  // namespace
}  // namespace graft
