#pragma once

#include <cmath>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <utility>

#include "core/arithmetic.hpp"

namespace dynreduce::test {

/// SplitMix64. Unlike the standard's distributions, it gives the same draws with every library.
class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(seed) { state_ = bits(); }

  std::uint64_t bits() {
    std::uint64_t mixed = state_ += 0x9e3779b97f4a7c15;
    mixed = (mixed ^ (mixed >> 30)) * 0xbf58476d1ce4e5b9;
    mixed = (mixed ^ (mixed >> 27)) * 0x94d049bb133111eb;
    return mixed ^ (mixed >> 31);
  }

  /// Both ends are included.
  i64 between(i64 least, i64 most) {
    return least + static_cast<i64>(bits() % static_cast<std::uint64_t>(most - least + 1));
  }
  /// From 0 up to 1.
  double fraction() { return static_cast<double>(bits() >> 11) * 0x1p-53; }
  double sign() { return one_in(2) ? 1 : -1; }
  bool one_in(i64 times) { return between(1, times) == 1; }
  /// From 1 to `most`, with every order of magnitude equally likely.
  i64 up_to(i64 most) { return std::llround(std::pow(static_cast<double>(most), fraction())); }

  template <class Items>
  auto among(const Items& items) {
    return *std::next(std::begin(items), between(0, std::ssize(items) - 1));
  }
  template <class Item>
  Item among(std::initializer_list<Item> items) {
    return among<std::initializer_list<Item>>(items);
  }

  template <class Items>
  void shuffle(Items& items) {
    for (i64 i = std::ssize(items) - 1; i > 0; --i) std::swap(items[i], items[between(0, i)]);
  }

 private:
  std::uint64_t state_;
};

}  // namespace dynreduce::test
