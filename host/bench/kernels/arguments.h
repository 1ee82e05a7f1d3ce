// The argument blocks of the benchmark's own kernels, for the host and for them.
#pragma once

#include "kernel_templates/common/integers.h"

namespace dynreduce::kernels::bench {

inline constexpr u32 block_size = 256;
inline constexpr u32 sector_bytes = 32;
inline constexpr u32 max_run_axes = 4;
/// The loads that a thread of the GPU's floor issues before it uses any.
inline constexpr u32 floor_loads = 4;

/// The floor stores this digest if it meets it. No compiler can rule that out and drop the loads.
inline constexpr u32 rare_word = 0x2545f491;

inline constexpr int table_bits = 17;
/// The words that one block or task fills.
inline constexpr u32 fill_words = 16384;

struct FillArguments {
  /// 2^table_bits words to draw from.
  const u64* table;
  u64* words;
  u64 begin;
  u64 end;
};

inline constexpr u32 neighbour_blocks = 4;

struct NeighbourArguments {
  /// One for each thread.
  u32* words;
};

/// For n below 2^31, n / value is (n + high_product(n, multiplier)) >> shift.
struct Divisor {
  u32 value;
  u32 multiplier;
  u32 shift;
};

struct RunAxis {
  Divisor length;
  u64 stride_bytes;
};

/// The input is a number of runs of bytes, and the floor reads each sector that a run touches.
struct FloorArguments {
  /// Aligned to a sector.
  const u8* input;
  u8* output;
  u64 output_bytes;

  u64 first_byte;
  u64 run_bytes;
  /// A piece is 16 bytes on a GPU and a sector on the CPU. Each run has room for as many pieces as
  /// it needs at its worst alignment.
  Divisor run_pieces;
  u32 pieces;
  /// What one block or task reads of the runs. With 0, a GPU's blocks take turns instead.
  u32 task_pieces;
  u32 rank;
  /// Innermost first.
  RunAxis axes[max_run_axes];

  /// Whole sectors that are read after the runs, where those have gaps.
  u64 tail_first_byte;
  u64 tail_bytes;
  /// With task_pieces: each block's part of the tail and of the output, in whole cache lines.
  u64 task_tail_bytes;
  u64 task_output_bytes;
};

}  // namespace dynreduce::kernels::bench
