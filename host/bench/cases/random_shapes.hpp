// Seeded lengths, axes and views, of which the random suites are made.
#pragma once

#include <vector>

#include "host/bench/cases/cases.hpp"
#include "host/bench/cases/draws.hpp"

namespace dynreduce::bench {

struct Sizes {
  /// Of the input. Every order of magnitude between them is equally likely.
  i64 least_bytes = i64{1} << 24;
  i64 most_bytes = i64{1} << 30;
  /// Most lengths are prime or odd. With this, most are like 96 or 4,096, as in real programs.
  bool round_lengths = false;
};

/// Of rank 2 to 5. Their product only comes near the size that was drawn.
std::vector<i64> random_lengths(Type type, const Sizes& sizes, Draws& draws);

/// At least one.
std::vector<int> random_axes(int rank, Draws& draws);

/// Of every ten turns, one is transposed, one sliced and one both. The name then says so.
void make_view_in_turn(Case& drawn, int turn, Draws& draws);

/// Whether the input has such a size, and the output and the gaps of a view are not much larger.
bool is_within(const Sizes& sizes, const Case& drawn);

}  // namespace dynreduce::bench
