#include "host/bench/cases/random_shapes.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace dynreduce::bench {
namespace {

i64 prime_from(i64 n) {
  for (i64 divisor = 2; divisor * divisor <= n; ++divisor) {
    if (n % divisor == 0) return prime_from(n + 1);
  }
  return n;
}

/// A third are prime and a third odd; the rest are powers of two or anything.
i64 random_length_near(double size, Draws& draws) {
  const i64 length = std::max<i64>(2, std::llround(size));
  const i64 kind = draws.below(6);
  if (kind < 2) return prime_from(length);
  if (kind < 4) return length | 1;
  return kind == 4 ? power_of_two_below(length) : length;
}

/// Three in four have only their first three binary digits.
i64 round_length_near(double size, Draws& draws) {
  const i64 length = std::max<i64>(2, std::llround(size));
  if (draws.below(4) == 0) return length;
  return round_up(length, std::max<i64>(power_of_two_below(length) / 4, 1));
}

/// Makes the input a view of a packed tensor whose axes may be in another order, and longer.
void make_random_view(Case& drawn, bool transposed, bool sliced, Draws& draws) {
  const std::vector<i64>& lengths = drawn.problem.lengths;
  std::vector<int> inner_first(lengths.size());
  std::iota(inner_first.rbegin(), inner_first.rend(), 0);
  while (transposed && std::ranges::is_sorted(inner_first, std::greater())) {
    draws.shuffle(inner_first);
  }
  // Slicing only the outermost axis could leave the view packed.
  const int surely_sliced = inner_first[draws.below(std::ssize(lengths) - 1)];
  drawn.problem.strides.resize(lengths.size());
  i64 stride = 1;
  for (const int axis : inner_first) {
    const bool slice = sliced && (axis == surely_sliced || draws.below(4) == 0);
    const i64 step = slice && draws.below(4) == 0 ? 2 : 1;
    const i64 margin = slice && step == 1 ? 1 + draws.below(lengths[axis] / 2) : 0;
    drawn.offset += draws.below(margin + step) * stride;
    drawn.problem.strides[axis] = step * stride;
    stride *= lengths[axis] * step + margin;
  }
}

}  // namespace

std::vector<i64> random_lengths(Type type, const Sizes& sizes, Draws& draws) {
  const auto least = static_cast<double>(sizes.least_bytes);
  const double bytes =
      least * std::pow(static_cast<double>(sizes.most_bytes) / least, draws.fraction());
  const double elements = bytes / static_cast<double>(size_of(type));
  std::vector<double> shares(2 + draws.below(4));
  for (double& share : shares) share = draws.fraction();
  const double total = std::accumulate(shares.begin(), shares.end(), 0.0);
  std::vector<i64> lengths(shares.size());
  for (std::size_t i = 0; i < shares.size(); ++i) {
    const double size = std::pow(elements, shares[i] / total);
    lengths[i] =
        sizes.round_lengths ? round_length_near(size, draws) : random_length_near(size, draws);
  }
  return lengths;
}

std::vector<int> random_axes(int rank, Draws& draws) {
  const i64 set = 1 + draws.below((1 << rank) - 1);
  std::vector<int> axes;
  for (int axis = 0; axis < rank; ++axis) {
    if ((set >> axis & 1) != 0) axes.push_back(axis);
  }
  return axes;
}

void make_view_in_turn(Case& drawn, int turn, Draws& draws) {
  const bool transposed = turn % 10 == 2 || turn % 10 == 9;
  const bool sliced = turn % 10 == 5 || turn % 10 == 9;
  if (transposed) drawn.name += "-transposed";
  if (sliced) drawn.name += "-sliced";
  if (transposed || sliced) make_random_view(drawn, transposed, sliced, draws);
}

bool is_within(const Sizes& sizes, const Case& drawn) {
  const Reduction reduction = checked(drawn.problem);
  const i64 bytes =
      reduction.outputs * reduction.count * static_cast<i64>(size_of(drawn.problem.type));
  return bytes >= sizes.least_bytes && bytes <= sizes.most_bytes &&
         output_sizes(drawn.problem).front() <= sizes.most_bytes &&
         storage_bytes(drawn) <= 2 * sizes.most_bytes;
}

}  // namespace dynreduce::bench
