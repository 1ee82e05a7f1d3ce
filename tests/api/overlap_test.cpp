// The overlap search against a list of every byte.
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <bitset>

#include "core/reduction.hpp"
#include "support/random.hpp"

namespace dynreduce::test {
namespace {

struct SmallView {
  explicit SmallView(Random& random) {
    Problem problem{.operations = {{Op::sum}}};
    for (i64 axes = random.between(0, 4); axes > 0; --axes) {
      const i64 length = random.one_in(40) ? 0 : random.between(1, 4);
      const i64 stride = random.between(-12, 12);
      problem.lengths.push_back(length);
      problem.strides.push_back(stride);
      std::vector<i64> longer;
      for (const i64 offset : offsets) {
        for (i64 i = 0; i < length; ++i) longer.push_back(offset + i * stride);
      }
      offsets = longer;
    }
    footprint = checked(problem).input;
    description = testing::PrintToString(std::pair(problem.lengths, problem.strides));
  }

  std::vector<i64> offsets{0};
  Footprint footprint;
  std::string description;
};

constexpr std::size_t arena_bytes = 4096;

/// At any byte near the middle of an arena.
struct PlacedView {
  explicit PlacedView(Random& random)
      : view(random), element_bytes(random.among({1, 2, 4, 8})), start(random.between(2000, 2060)) {
    for (const i64 offset : view.offsets) {
      for (i64 byte = 0; byte < element_bytes; ++byte)
        bytes.set(start + offset * element_bytes + byte);
    }
  }

  [[nodiscard]] PlacedFootprint in(const char* arena) const {
    return {&view.footprint, arena + start, static_cast<std::size_t>(element_bytes)};
  }
  [[nodiscard]] bool surrounds(i64 byte) const {
    return start + view.footprint.lowest * element_bytes < byte &&
           byte < start + view.footprint.highest * element_bytes;
  }

  SmallView view;
  i64 element_bytes;
  i64 start;
  std::bitset<arena_bytes> bytes;
};

TEST(OverlapSearch, FindsExactlyTheViewsThatRepeatAnElement) {
  Random random(1);
  int repeating = 0;
  for (int trial = 0; trial < 5000; ++trial) {
    SmallView view(random);
    std::ranges::sort(view.offsets);
    const bool repeats = std::ranges::adjacent_find(view.offsets) != view.offsets.end();
    repeating += repeats ? 1 : 0;
    ASSERT_EQ(overlaps_itself(view.footprint), repeats ? Overlap::yes : Overlap::no)
        << view.description;
  }
  EXPECT_GT(repeating, 500);
  EXPECT_LT(repeating, 4500);
}

TEST(OverlapSearch, FindsExactlyThePairsThatShareAByte) {
  const std::array<char, arena_bytes> arena{};
  Random random(2);
  int sharing = 0;
  int interleaved = 0;
  for (int trial = 0; trial < 5000; ++trial) {
    const PlacedView a(random);
    const PlacedView b(random);
    const bool shared = (a.bytes & b.bytes).any();
    sharing += shared ? 1 : 0;
    interleaved += !shared && b.bytes.any() && a.surrounds(b.start) ? 1 : 0;
    ASSERT_EQ(overlap_of(a.in(arena.data()), b.in(arena.data())),
              shared ? Overlap::yes : Overlap::no)
        << "trial " << trial << ": " << a.view.description << " and " << b.view.description;
  }
  EXPECT_GT(sharing, 300);
  EXPECT_GT(interleaved, 300);
}

}  // namespace
}  // namespace dynreduce::test
