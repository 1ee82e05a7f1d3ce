#pragma once

namespace dynreduce::bench {

/// norm1, as a user would define it.
inline constexpr const char* own_norm1 = R"(
struct Reduction {
  using State = Value;
  static constexpr bool ignores_zero = true;
  static State identity() { return 0; }
  static State add(State sum, Value x) { return sum + abs(x); }
  static State merge(State a, State b) { return a + b; }
  static State finish(State sum) { return sum; }
};)";

}  // namespace dynreduce::bench
