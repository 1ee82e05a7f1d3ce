// Which 32-byte sectors of memory a case touches. Its operands lie right after its input.
#pragma once

#include <vector>

#include "host/bench/cases/cases.hpp"

namespace dynreduce::bench {

/// Stretches of equal length, within which no whole sector lies between two elements.
struct Runs {
  struct Repeat {
    i64 count;
    i64 stride_bytes;
  };

  /// The floor's kernels number the halves of sectors in 31 bits.
  static constexpr i64 sector_limit = i64{1} << 30;

  /// From the case's aligned address.
  i64 first_byte = 0;
  i64 run_bytes = 0;
  /// Innermost first. There are none if one run covers the input.
  std::vector<Repeat> repeats{};
  /// The operands beside a view with gaps. Without gaps, the one run covers them too.
  i64 tail_first_byte = 0;
  i64 tail_bytes = 0;

  [[nodiscard]] i64 count() const;
  /// What a run touches at the worst alignment that occurs.
  [[nodiscard]] i64 most_sectors() const;
  /// That for each run, and those of the tail.
  [[nodiscard]] i64 sectors() const;
  /// The bytes of all the runs, and of the tail.
  [[nodiscard]] i64 bytes() const { return count() * run_bytes + tail_bytes; }
  /// One run from the first byte to the last.
  [[nodiscard]] Runs hull() const;
};

/// Refuses the few views that the floor cannot read without reading some of them twice.
Runs runs_of(const Case& bench_case);

}  // namespace dynreduce::bench
