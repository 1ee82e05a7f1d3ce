// How far the solvers look for choices.
#pragma once

#include <array>
#include <span>

#include "core/arithmetic.hpp"
#include "core/computation.hpp"

namespace dynreduce {

/// The defaults keep planning to microseconds, by leaving out what seldom wins.
struct SearchLimits {
  static constexpr i64 unlimited = i64{1} << 50;

  /// A choice so many times slower than the best is not varied further.
  double hopeless_ratio = 1.12;

  // Splits.
  /// A small input is not split further once that has made it so many times slower.
  double worsening_ratio = 1.05;
  /// Lowers a solver's own idea of the fewest items that are worth a split, in units of its step.
  i64 split_units = unlimited;
  /// The blocks for each processor that splits aim for; a 0 ends the list. A small input is best
  /// read in one wave of blocks. A large one evens out over several.
  std::array<int, 6> small_fills{1, 2, 3, 4};
  std::array<int, 6> large_fills{2, 3, 16, 32, 96, 256};
  /// Counts to weigh beside those that fill the device.
  std::span<const i64> further_splits{};
  /// For a large input. A larger cluster spreads unevenly, which costs more than a second launch.
  i64 large_input_cluster = 4;
  /// What one of a few blocks, and one block on each processor together, can read in good time.
  i64 lone_block_bytes = i64{1} << 20;
  i64 lone_wave_bytes = i64{6} << 20;
  /// The most states of one output that a team merges. More take further launches.
  i64 merged_states = unlimited;

  // The rows solver.
  /// From the widest team that has work to the narrowest that is weighed.
  i64 team_range = 32;
  /// A team that is less than a block is only split if it has this many threads. A larger team does
  /// the same for nothing.
  i64 split_team_threads = unlimited;

  // The tile solver.
  /// The best so many widths are weighed with every shape of block: for a small input, and a large.
  i64 tile_widths = 2;
  i64 large_input_tile_widths = 1;
  /// Along a run of more slots, all widths read alike, and the rows solver usually wins anyway.
  i64 long_run_slots = 256;
  /// For a large input without gaps. Narrower spans read slowly.
  i64 least_dense_slots = 16;
  /// The smallest blocks pay only where they take their steps in a few rounds.
  i64 small_block_steps = 64;

  // The staged solver.
  /// Beside the largest span that fits, one of so many slots is tried, which takes more layers.
  i64 narrow_span_slots = unlimited;
  /// Fewer lanes than one for so many bytes of an output leave most of a block idle.
  i64 staged_lane_bytes = 256;
  /// From that number of lanes to the most. More only add merges.
  i64 staged_lane_range = 8;
  /// The best so many choices are weighed with smaller blocks too.
  i64 staged_block_shapes = 1;
};

/// The limits for kernels that count in 32 bits, and for those that count in 64.
struct Search {
  SearchLimits narrow{};
  SearchLimits wide{};
  /// Whether the wide kernels are offered where the narrow ones would do.
  bool both_widths = false;
  /// In place of `narrow`. Operands make more kernels wait for arithmetic, and so launch shapes win
  /// that never do without them.
  SearchLimits with_operands{.hopeless_ratio = 1.5,
                             .small_fills = {1, 2, 3, 4, 6, 8},
                             .large_fills = {2, 3, 4, 8, 16, 32},
                             .team_range = 256,
                             .tile_widths = SearchLimits::unlimited,
                             .large_input_tile_widths = SearchLimits::unlimited,
                             .least_dense_slots = 4};

  [[nodiscard]] const SearchLimits& limits(bool is_wide, const Computation& computation) const {
    return is_wide ? wide : computation.operands.empty() ? narrow : with_operands;
  }
};

inline constexpr Search planners_search{};

}  // namespace dynreduce
