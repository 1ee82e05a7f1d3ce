// Reads a problem's input in tiles that fit the cache: some outputs by some of their elements.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "dynreduce/problem.hpp"
#include "elements.hpp"

namespace dynreduce::reference {

/// The input is array 0, and the operands follow.
struct Array {
  Type type;
  const void* data;
};

/// Of one point among the kept axes or the reduced ones. Offsets count elements.
struct Place {
  std::array<std::int64_t, 1 + max_operands> arrays{};
  /// Row-major: among the outputs, or among the reduced axes as the caller lists them.
  std::int64_t position = 0;
  std::int64_t value = 0;
  std::int64_t index = 0;
  /// In a transform's full-size result.
  std::int64_t mapped = 0;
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
  void read(std::span<const Array> arrays, bool outputs_adjacent);

  template <class Value>
  [[nodiscard]] std::span<const Value> row(std::size_t output, std::size_t array = 0) const {
    if constexpr (std::is_same_v<Value, double>) {
      return {&reals_.at(array)[output * pitch()], elements.size()};
    } else {
      return {&wholes_.at(array)[output * pitch()], elements.size()};
    }
  }

  [[nodiscard]] std::size_t arrays() const { return reals_.size(); }
  [[nodiscard]] bool has_wholes(std::size_t array) const { return !wholes_.at(array).empty(); }

  std::vector<Place> outputs;
  std::vector<Place> elements;

 private:
  /// Odd, so that the rows do not compete for the same cache sets.
  [[nodiscard]] std::size_t pitch() const { return elements.size() | 1U; }

  template <class Value, class Load>
  void gather(std::vector<Value>& values, std::size_t array, bool outputs_adjacent,
              const Load& load) const;

  bool has_reals_;
  bool has_wholes_;
  std::vector<std::vector<double>> reals_;
  std::vector<std::vector<Whole>> wholes_;
};

}  // namespace dynreduce::reference
