// The bytes at the start of states, which say what their records are. docs/states-format.md has the
// layout.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "core/arithmetic.hpp"
#include "core/computation.hpp"

namespace dynreduce {

class StatesHeader {
 public:
  /// The word that differs between states that can be merged: one more than their highest index.
  static constexpr std::size_t index_end_word = 2;

  /// Records of format 1 lack some words. Its headers have the same layout.
  enum class Format : std::uint32_t { first = 1, present = 2 };

  StatesHeader(const Problem& problem, const Computation& computation,
               std::span<const i64> output_lengths, Format format = Format::present);

  /// Of states that start with these bytes. `present` if there are too few to tell.
  static Format format_of(const void* start, std::size_t given_bytes);

  /// With an index end of 0. So they are equal exactly where two plans' states can be merged.
  [[nodiscard]] std::span<const std::uint64_t> words() const { return words_; }
  [[nodiscard]] std::size_t bytes() const { return words().size_bytes(); }
  /// Of one output.
  [[nodiscard]] std::size_t record_bytes() const { return record_bytes_; }
  /// With the header.
  [[nodiscard]] std::size_t states_bytes() const { return states_bytes_; }

  /// Why states that start with these bytes cannot be merged with ours, or nothing. They are in
  /// host memory and aligned, and none is read that a header like theirs would lack. The text can
  /// follow "the states".
  [[nodiscard]] std::string mismatch(const void* start, std::size_t given_bytes) const;

  /// Of states that match.
  static std::uint64_t index_end_of(const void* start);

 private:
  std::vector<std::uint64_t> words_;
  std::size_t record_bytes_ = 0;
  std::size_t states_bytes_;
};

}  // namespace dynreduce
