// Reads a problem's input in tiles that fit the cache: some outputs by some of their elements.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "dynreduce/problem.hpp"
#include "elements.hpp"

namespace dynreduce::reference {

/// Of one point among the kept axes or the reduced ones. Offsets count elements.
struct Place {
  std::int64_t input = 0;
  /// Row-major: among the outputs, or among the reduced axes as the caller lists them.
  std::int64_t position = 0;
  std::int64_t value = 0;
  std::int64_t index = 0;
};

/// The kept axes or the reduced ones, whose points are numbered in the input's memory order.
class Space {
 public:
  struct Axis {
    std::int64_t length;
    Place step;
  };

  explicit Space(const std::vector<Axis>& axes = {});

  [[nodiscard]] std::int64_t size() const { return size_; }
  [[nodiscard]] std::int64_t finest_stride() const;
  void list(std::int64_t first, std::int64_t count, std::vector<Place>& places) const;

 private:
  std::vector<Axis> axes_;
  std::int64_t size_ = 1;
};

struct Tiling {
  explicit Tiling(const Problem& problem);

  Space kept;
  Space reduced;
  /// Whether neighbours in memory belong to different outputs.
  bool outputs_adjacent;
  std::int64_t outputs_per_tile;
  std::int64_t elements_per_output;
};

/// Only the forms that some operation needs are filled.
class Tile {
 public:
  Tile(bool needs_reals, bool needs_wholes) : has_reals_(needs_reals), has_wholes_(needs_wholes) {}

  /// Reads the crossing of `outputs` and `elements`.
  void read(Type type, const void* input, bool outputs_adjacent);

  template <class Value>
  [[nodiscard]] std::span<const Value> row(std::size_t output) const {
    if constexpr (std::is_same_v<Value, double>) {
      return {&reals_[output * pitch()], elements.size()};
    } else {
      return {&wholes_[output * pitch()], elements.size()};
    }
  }

  std::vector<Place> outputs;
  std::vector<Place> elements;

 private:
  /// Odd, so that the rows do not compete for the same cache sets.
  [[nodiscard]] std::size_t pitch() const { return elements.size() | 1U; }

  template <class Value, class Load>
  void gather(std::vector<Value>& values, bool outputs_adjacent, const Load& load) const;

  bool has_reals_;
  bool has_wholes_;
  std::vector<double> reals_;
  std::vector<Whole> wholes_;
};

}  // namespace dynreduce::reference
