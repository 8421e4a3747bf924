#include "host/support/huge_pages.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <span>
#include <vector>

#include "host/support/random.hpp"

namespace dagpool::testing {
namespace {

TEST(HugePages, GiveAlignedBlocksThatDoNotOverlapAndTakeThemAllBack) {
  HugePages pages;
  RandomStream random(0);
  std::vector<std::span<uint8_t>> blocks;
  const auto release = [&](size_t index) {
    const std::span<uint8_t> block = blocks[index];
    EXPECT_EQ(std::ranges::count(block, static_cast<uint8_t>(block.size())), block.size());
    pages.deallocate(block.data(), block.size(), 64);
    blocks.erase(blocks.begin() + static_cast<ptrdiff_t>(index));
  };
  for (int turn = 0; turn < 400; ++turn) {
    const size_t bytes = random.between(1, 1 << random.between(1, 22));
    blocks.emplace_back(static_cast<uint8_t*>(pages.allocate(bytes, 64)), bytes);
    EXPECT_EQ(reinterpret_cast<uintptr_t>(blocks.back().data()) % 64, 0);
    std::ranges::fill(blocks.back(), static_cast<uint8_t>(bytes));
    if (random.chance(0.6)) release(random.between(0, static_cast<int>(blocks.size()) - 1));
  }
  EXPECT_GT(pages.mapped_bytes(), 0);
  while (!blocks.empty()) release(0);
  EXPECT_EQ(pages.mapped_bytes(), 0);
}

TEST(HugePages, ReuseWhatTablesLeaveAsTheyAllGrow) {
  constexpr size_t kTables = 256;
  constexpr size_t kBytes = size_t{1} << 17;
  HugePages pages;
  std::pmr::vector<std::pmr::vector<std::byte>> tables(kTables, &pages);
  for (size_t bytes = 64; bytes <= kBytes; bytes *= 2) {
    for (auto& table : tables) table.reserve(bytes);
  }
  EXPECT_LE(pages.mapped_bytes(), kTables * kBytes + 2 * HugePages::kPageBytes);
}

}  // namespace
}  // namespace dagpool::testing
