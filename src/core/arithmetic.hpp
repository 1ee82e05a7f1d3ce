#pragma once

#include <bit>
#include <cstdint>

namespace dynreduce {

using i64 = std::int64_t;

constexpr i64 ceil_div(i64 n, i64 divisor) { return (n + divisor - 1) / divisor; }
constexpr i64 round_up(i64 n, i64 unit) { return ceil_div(n, unit) * unit; }
constexpr i64 round_down(i64 n, i64 unit) { return n / unit * unit; }

constexpr int log2_up(i64 n) {
  return n <= 1 ? 0 : static_cast<int>(std::bit_width(static_cast<std::uint64_t>(n - 1)));
}
constexpr i64 power_of_two_above(i64 n) { return i64{1} << log2_up(n); }
constexpr i64 power_of_two_below(i64 n) {
  return n <= 1 ? 1 : static_cast<i64>(std::bit_floor(static_cast<std::uint64_t>(n)));
}

}  // namespace dynreduce
