#pragma once

#include <cstdint>
#include <random>
#include <utility>
#include <vector>

#include "tooling/vocabulary.hpp"

namespace dynreduce::bench {

/// Seeded random numbers. The standard distributions would differ between libraries.
class Draws {
 public:
  explicit Draws(std::uint64_t seed) : engine_(seed) {}

  /// From 0 to count - 1.
  i64 below(i64 count) { return static_cast<i64>(engine_() % static_cast<std::uint64_t>(count)); }

  /// Above 0, and at most 1.
  double fraction() { return static_cast<double>((engine_() >> 11) + 1) * 0x1p-53; }

  template <class Item>
  void shuffle(std::vector<Item>& items) {
    for (i64 left = std::ssize(items); left > 1; --left) {
      std::swap(items[left - 1], items[below(left)]);
    }
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace dynreduce::bench
