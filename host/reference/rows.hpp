// Reads a transform's arrays one reduction at a time. Whatever its axes, that is called a row here.
#pragma once

#include <array>
#include <cstddef>
#include <functional>
#include <span>
#include <vector>

#include "expectation.hpp"
#include "tiles.hpp"

namespace dynreduce::reference {

struct RowElement {
  /// Of the input and each operand.
  std::array<Precise, 1 + max_operands> values{};
  /// Whether the mask, if there is one, lets it in.
  bool present = true;
  std::int64_t position = 0;
  /// Its offset in the full-size result.
  std::int64_t mapped = 0;
};

class Row {
 public:
  /// The problem's operands must broadcast against its input.
  Row(const Problem& problem, std::span<const Array> arrays);

  /// Rows are numbered in the input's memory order.
  void move_to(std::int64_t number);

  [[nodiscard]] const Place& start() const { return tile_.outputs[0]; }
  [[nodiscard]] std::int64_t length() const { return tiling_.reduced.size(); }
  /// Of an array that is the same all along the row.
  [[nodiscard]] Precise value_of(std::size_t array) const { return load(array, Place{}); }

  void each_element(const std::function<void(const RowElement&)>& visit);
  void each_tile(const std::function<void(const Tile&)>& visit);

 private:
  [[nodiscard]] Precise load(std::size_t array, const Place& element) const;
  void each_piece(const std::function<void()>& visit);

  std::span<const Array> arrays_;
  Tiling tiling_;
  Tile tile_{true, true};
  std::size_t mask_ = 0;
  bool mask_is_inverted_ = false;
  /// If not, 64-bit integers are rounded to doubles.
  bool keeps_integers_;
};

}  // namespace dynreduce::reference
