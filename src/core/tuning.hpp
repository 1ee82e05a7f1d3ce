// Every number of the cost models that was fitted to measurements, and not counted from the
// kernels' code. They rank a device's choices, and do not predict times well. A GPU's values come
// from a calibration: see docs/calibration.md.
#pragma once

#include <array>

#include "core/arithmetic.hpp"

namespace dynreduce {

/// The number of Traits in plan/gpu/corrections.hpp.
inline constexpr std::size_t trait_count = 14;

/// What the model misses about one kernel family: for each unit of each trait, the share of its
/// estimate that a launch takes more. They may be negative. A short launch is mostly latency and a
/// long one bandwidth, so each has its own, and those between get a blend.
struct Corrections {
  std::array<double, trait_count> when_short;
  std::array<double, trait_count> when_long;
};

/// The factors multiply what the family's solver has counted.
struct FamilyTuning {
  double instructions_factor;
  double closing_steps_factor;
  double closing_instructions_factor;
  Corrections corrections;
};

/// For reductions. A surcharge is a share of the time that a launch spends reading.
struct GpuTuning {
  // Starting a launch.
  double launch_us;
  double block_start_us;

  // A block's life. A trip is one wait for memory.
  double trip_us;
  /// Each of the first three, which nothing overlaps yet.
  double early_trip_us;
  double instruction_us;
  double closing_step_us;
  double closing_instruction_us;
  /// For how many times its closing a block keeps its place from the next.
  double closing_share;
  double processor_instructions_per_us;
  /// The share of the time for issuing instructions that loads do not hide.
  double unhidden_issue_share;
  /// A processor's cache serves a wave's load one line at a time.
  double cache_line_us;

  // Memory.
  /// Of the nominal bandwidth.
  double bandwidth_share;
  // Each of these is in bytes that the memory could have moved in the same time.
  double segment_bytes;
  double aligned_stretch_bytes;
  double misaligned_stretch_bytes;
  double scattered_write_bytes;
  /// Long-lived blocks drift apart. With more in flight on a processor, they get in each other's
  /// way.
  double drift_surcharge;
  double ample_bytes_in_flight;
  double surcharge_per_doubling_in_flight;

  // Spreading blocks over the processors.
  double uneven_surcharge;
  double draining_share;
  double last_wave_share;
  double empty_wave_share;

  // Clusters, each of which lies within one group of processors.
  double imbalance_per_cluster_doubling;
  double cluster_overflow_share;

  // A merge launch, and how many times each byte of its states counts.
  double merge_launch_us;
  double merge_step_us;
  double merge_instruction_us;
  double merged_bytes_weight;
  /// A large input drives the states out of the cache, and writing them disturbs its reading.
  double merged_bytes_weight_if_large;
  double scattered_states_weight;

  // The instructions that an operand adds to a slot: always, where the slot is misaligned, and for
  // each further axis of the walk.
  double operand_instructions;
  double misaligned_operand_instructions;
  double operand_instructions_per_axis;
  // Those that it adds to an element. The wider a slot, the more cache lines one gathering touches.
  double gathering_instructions;
  double gathering_instructions_per_lane_gap;
  double staged_operand_instructions;
  double general_operand_instructions;

  // Parts of single kernels. Their solvers say what they stand for.
  double misaligned_tile_instructions;
  double tile_overhead_factor;
  double tail_factor;
  double closing_steps_per_state_byte;
  double fold_instructions_per_byte;
  double nested_fold_factor;
  double instructions_per_bank_turn;
  double patch_segment_divisor;

  FamilyTuning rows, tile, staged, transpose, general;
};

/// For the kernels of transforms.
struct TransformTuning {
  double launch_us;
  /// The higher, the better memory, instructions and waiting hide behind each other.
  double overlap;

  // Memory.
  /// Of the nominal bandwidth, with reads and writes mixed.
  double bandwidth_share;
  /// Bytes that the memory could have moved in the time that a contiguous piece costs: one that a
  /// block takes, and one that a wave takes with one access.
  double stretch_bytes;
  double misaligned_stretch_bytes;
  double segment_bytes;
  double misaligned_segment_bytes;
  /// For each further sector that a wave touches, beyond those that its elements would fill.
  double partial_sector_share;
  /// The share of the L2 cache in which elements survive until they are read again.
  double cache_share;
  /// A second read from there, as a share of one from memory.
  double reread_share;

  // Instructions: of each thread, of each access to an array, and of each element that is gathered.
  double processor_instructions_per_us;
  double thread_instructions;
  double single_access_instructions;
  double slot_access_instructions;
  double irregular_access_instructions;
  double staging_instructions;
  /// An element in shared memory needs no address of 64 bits, but may wait for its bank.
  double spared_single_instructions;
  double bank_instructions;
  double shelf_instructions;
  double instructions_per_axis;
  double gathering_instructions;

  // A block's life. A trip is one wait for memory.
  double block_start_us;
  double trip_us;
  double instruction_us;
  double exchange_us;
  double barrier_us;
  double cluster_us;
  double sent_word_us;
  /// Few blocks on a processor often all wait at once. So they wait as if they were this many more,
  /// and share this surcharge.
  double idle_blocks;
  double lone_block_surcharge;

  /// Where the last blocks leave processors idle: how much of that time is lost. Each doubling of a
  /// cluster also leaves a share of them out, since its blocks must lie in one group.
  double last_wave_share;
  double unclustered_share;

  // Two stages. The first takes its own estimate times a factor, and so much more.
  double first_stage_factor;
  double first_stage_us;
  /// In the second: of each thread, of each access, and of each element that is gathered.
  double strip_instructions;
  double track_instructions;
  double track_gathering_instructions;
  double period_trip_us;
  /// As misaligned_segment_bytes.
  double misaligned_period_bytes;
  /// The read of a state, as a share of one from memory.
  double state_share;
  /// Where it only writes statistics: always, and for each reduction.
  double statistics_us;
  double statistics_ns;

  Corrections rows, narrow_rows, odd_rows, short_rows, columns, general, short_general;
  Corrections map_slots, map_general;
};

/// All that is fitted for one kind of GPU.
struct Calibration {
  GpuTuning plain;
  /// Kernels with operands have larger states and more arithmetic for each byte, so fewer blocks
  /// fit, and hide less of each other's waiting.
  GpuTuning with_operands;
  TransformTuning transforms;
};

/// Of one core.
struct CpuTuning {
  double cycles_per_us = 3000;
  double instructions_per_cycle = 2;
  double bytes_per_cycle = 8;
  double cycles_per_tile = 20;
  double cycles_per_span = 60;
  /// Of one block of elements in short rows.
  double transposing_cycles = 4;
  /// Of one block of elements that are copied one by one.
  double gathering_cycles = 10;
  /// What operands add to each row of the rows kernel, whose last tile is seldom full.
  double operand_cycles_per_row = 20;
};

}  // namespace dynreduce
