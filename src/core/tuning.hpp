// Every number of the cost models that was fitted to measurements, and not counted from the
// kernels' code. They rank a device's choices, and do not predict times well.
#pragma once

#include "core/arithmetic.hpp"

namespace dynreduce {

/// Fitted to the times of `dynreduce-bench --tune` on an H100, so that the choice with the lowest
/// estimate is close to the fastest. A surcharge is a share of the time that a launch spends
/// reading.
struct GpuTuning {
  // Starting a launch.
  double launch_us = 0.22;
  /// For blocks that find no room beside those of the call before them.
  double late_launch_us = 0.57;
  double cluster_us = 0.372;
  double block_start_us = 0.017;

  // A block's life. A trip is one wait for memory.
  double trip_us = 0.4;
  /// Each of the first three, which nothing overlaps yet.
  double early_trip_us = 0.18;
  double instruction_us = 0.00142;
  double closing_step_us = 0.053;
  double closing_instruction_us = 0.00031;
  /// For how many times its closing a block keeps its place from the next.
  double closing_share = 0.204;
  double processor_instructions_per_us = 275e3;
  /// The share of the time for issuing instructions that loads do not hide.
  double unhidden_issue_share = 0.151;
  /// A processor's cache serves a wave's load one line at a time.
  double cache_line_us = 0;

  // Memory. Each is in bytes that the memory could have moved in the same time.
  double segment_bytes = 4.15;
  double aligned_stretch_bytes = 0.541;
  double misaligned_stretch_bytes = 5.87;
  double scattered_write_bytes = 56.8;
  /// Long-lived blocks drift apart. With more in flight on a processor, they get in each other's
  /// way.
  double drift_surcharge = 0.0427;
  double ample_bytes_in_flight = 73200;
  double surcharge_per_doubling_in_flight = 0.0498;

  // Spreading blocks over the processors.
  double crowding = 1.86;
  double crowding_surcharge = 0.00982;
  double uneven_surcharge = 0.0128;
  double draining_share = 0.029;
  double last_wave_share = 0.227;
  double empty_wave_share = 0.653;

  // Clusters, each of which lies within one group of processors.
  double group_processors = 16;
  double missing_groups = 0.75;
  double imbalance_per_cluster_doubling = 0.093;
  double surcharge_per_cluster_doubling = 0.0065;
  double cluster_overflow_share = 0.26;
  double large_states_in_clusters_surcharge = 0.1;
  /// For blocks whose waves do not spread evenly over a processor's four schedulers.
  double odd_blocks_in_clusters_surcharge = 0.0892;

  // A merge launch, and how many times each byte of its states counts.
  double merge_launch_us = 1.68;
  double merged_bytes_weight = 1.11;
  /// A large input drives the states out of the cache, and writing them disturbs its reading.
  double merged_bytes_weight_if_large = 3.69;
  double scattered_states_weight = 1.02;

  /// Above this, reading the input takes much longer than launching does.
  i64 large_input_bytes = i64{96} << 20;

  // The instructions that an operand adds to a slot: always, where the slot is misaligned, and for
  // each further axis of the walk.
  double operand_instructions = 3.84;
  double misaligned_operand_instructions = 9.55;
  double operand_instructions_per_axis = 1;
  // Those that it adds to an element. The wider a slot, the more cache lines one gathering touches.
  double gathering_instructions = 2;
  double gathering_instructions_per_lane_gap = 0.367;
  double staged_operand_instructions = 2.5;
  double general_operand_instructions = 3;
  double operands_in_clusters_surcharge = 0.0828;
  double several_arrays_in_small_stages_surcharge = 0.0603;

  // Single solvers. Each says where it uses them what they stand for.
  double narrow_unaligned_rows_surcharge = 0.043;
  double discount_per_team_doubling = 0;
  double rows_round_factor = 1;
  double few_tile_loads_surcharge = 0.024;
  double long_misaligned_tiles_surcharge = 0.0162;
  double surcharge_per_layer_doubling = 0;
  double misaligned_tile_instructions = 10;
  double tile_round_factor = 1;
  double tile_overhead_factor = 1;
  double tail_factor = 1;
  double tile_closing_factor = 1;
  double closing_steps_per_state_byte = 0;
  double fold_instructions_per_byte = 0.5;
  double nested_fold_factor = 1.93;
  double instructions_per_bank_turn = 2.01;
  double staged_closing_factor = 1.08;
  double staged_steps_factor = 1;
  double staged_trips_surcharge = 0.019;
  double staged_block_surcharge = 0.0117;
  double patch_segment_divisor = 8;
};

/// What differs for reductions with operands. Their kernels have larger states and more arithmetic
/// for each byte, so fewer blocks fit, and hide less of each other's waiting.
inline constexpr GpuTuning gpu_tuning_with_operands{.closing_share = 1.15,
                                                    .processor_instructions_per_us = 244e3,
                                                    .cache_line_us = 0.000174,
                                                    .segment_bytes = 4.45,
                                                    .misaligned_stretch_bytes = 1.64,
                                                    .ample_bytes_in_flight = 48500,
                                                    .imbalance_per_cluster_doubling = 0.0693,
                                                    .merge_launch_us = 2.25,
                                                    .discount_per_team_doubling = 0.0058,
                                                    .rows_round_factor = 1.05,
                                                    .surcharge_per_layer_doubling = 0.0066,
                                                    .misaligned_tile_instructions = 2.32,
                                                    .tile_round_factor = 0.873,
                                                    .tile_overhead_factor = 1.71,
                                                    .tail_factor = 2.24,
                                                    .tile_closing_factor = 1.05,
                                                    .closing_steps_per_state_byte = 0.145,
                                                    .staged_closing_factor = 1.24,
                                                    .staged_steps_factor = 0.483,
                                                    .staged_trips_surcharge = 0.0467};

/// For the kernels of transforms, and fitted in the same way.
struct TransformTuning {
  double launch_us = 1.18;
  /// The higher, the better memory, instructions and waiting hide behind each other.
  double overlap = 3.39;

  // Memory.
  /// Of the nominal bandwidth, with reads and writes mixed.
  double bandwidth_share = 0.978;
  /// Bytes that the memory could have moved in the time that a contiguous piece costs: one that a
  /// block takes, and one that a wave takes with one access.
  double stretch_bytes = 10.8;
  double misaligned_stretch_bytes = 44.3;
  double segment_bytes = 6.24;
  double misaligned_segment_bytes = 4.27;
  /// For each further sector that a wave touches, beyond those that its elements would fill.
  double partial_sector_share = 0.0462;
  /// The share of the L2 cache in which elements survive until they are read again.
  double cache_share = 0.76;
  /// A second read from there, as a share of one from memory.
  double reread_share = 0.301;

  // Instructions: of each thread, of each access to an array, and of each element that is gathered.
  double processor_instructions_per_us = 1.79e5;
  double thread_instructions = 46.4;
  double single_access_instructions = 4.71;
  double slot_access_instructions = 2.57;
  double irregular_access_instructions = 19.8;
  double staging_instructions = 8.67;
  /// An element in shared memory needs no address of 64 bits, but may wait for its bank.
  double spared_single_instructions = 1.04;
  double bank_instructions = 2.08;
  double shelf_instructions = 8.73;
  double instructions_per_axis = 2.7;
  double gathering_instructions = 0.51;

  // A block's life. A trip is one wait for memory.
  double block_start_us = 0.00896;
  double trip_us = 0.824;
  double instruction_us = 0.00117;
  double exchange_us = 0.0643;
  double barrier_us = 0.297;
  double cluster_us = 0.796;
  double sent_word_us = 0.00114;
  double surcharge_per_cluster_doubling = 0.025;
  /// Few blocks on a processor often all wait at once. So they count as this many fewer, and share
  /// this surcharge.
  double idle_blocks = 0.276;
  double lone_block_surcharge = 0.152;

  /// Where the last blocks leave processors idle: how much of that time is lost. Each doubling of a
  /// cluster also leaves a share of them out, since its blocks must lie in one group.
  double last_wave_share = 0.417;
  double unclustered_share = 0.0188;

  // Two stages. The first takes its own estimate times a factor, and so much more.
  double first_stage_factor = 0.95;
  double first_stage_us = 0.739;
  /// In the second: of each thread, of each access, and of each element that is gathered.
  double strip_instructions = 45.3;
  double track_instructions = 5.4;
  double track_gathering_instructions = 2.58;
  double period_trip_us = 0.783;
  /// As misaligned_segment_bytes.
  double misaligned_period_bytes = 12.8;
  /// The read of a state, as a share of one from memory.
  double state_share = 0.0993;
  /// Where it only writes statistics: always, and for each reduction.
  double statistics_us = 1.27;
  double statistics_ns = 0.0202;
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
