// The floor: a kernel that reads what a reduction must read, and computes next to nothing.
// On a GPU, FLOOR_RANK fixes the number of axes, and with 0 the one run starts at the input.
#pragma once

#include "host/bench/kernels/arguments.h"
#include "kernel_templates/platform/platform.h"

namespace dynreduce::kernels::bench {

DR_FUNCTION u32 quotient(u32 n, const Divisor& divisor) {
  return (n + platform::high_product(n, divisor.multiplier)) >> divisor.shift;
}

DR_FUNCTION u64 start_of_run(const FloorArguments& floor, u32 rank, u32 run) {
  u64 start = floor.first_byte;
  DR_UNROLL for (u32 a = 0; a < max_run_axes; ++a) {
    const u32 outer = a + 1 < rank ? quotient(run, floor.axes[a].length) : 0;
    if (a < rank) start += (run - outer * floor.axes[a].length.value) * floor.axes[a].stride_bytes;
    run = outer;
  }
  return start;
}

DR_FUNCTION u64 sector_start(u64 byte) { return byte / sector_bytes * sector_bytes; }

#if DR_GPU

struct alignas(16) Piece {
  u32 x, y, z, w;
};

DR_FUNCTION Piece load_piece(const FloorArguments& floor, const Piece* __restrict__ input,
                             u32 piece) {
  Piece loaded{};
#if FLOOR_RANK > 0
  const u32 run = quotient(piece, floor.run_pieces);
  const u64 start = start_of_run(floor, FLOOR_RANK, run);
  const u64 byte = sector_start(start) + u64{piece - run * floor.run_pieces.value} * sizeof(Piece);
  const bool touched = sector_start(byte) < start + floor.run_bytes;
  if (piece < floor.pieces && touched) loaded = input[byte / sizeof(Piece)];
#else
  if (piece < floor.pieces) loaded = input[piece];
#endif
  return loaded;
}

DR_FUNCTION void read_and_write(const FloorArguments& floor, const Piece* __restrict__ input,
                                Piece* __restrict__ output) {
  const u32 first = platform::block_index() * block_size + platform::thread_index();
  const u32 step = platform::grid_blocks() * block_size;
  u32 digest = 0;
  DR_ROLLED for (u32 piece = first; piece < floor.pieces; piece += floor_loads * step) {
    Piece loaded[floor_loads];
    DR_UNROLL for (u32 i = 0; i < floor_loads; ++i) {
      loaded[i] = load_piece(floor, input, piece + i * step);
    }
    DR_UNROLL for (const Piece& words : loaded)
      digest ^= words.x ^ words.y ^ words.z ^ words.w;
  }
  DR_ROLLED for (u64 piece = first; piece * sizeof(Piece) < floor.output_bytes; piece += step) {
    output[piece] = {digest, digest, digest, digest};
  }
  if (digest == rare_word) output->x = digest;
}

#else

#if defined(__AVX512F__)
using WideWords = u32 __attribute__((vector_size(64), aligned(16)));
#elif defined(__AVX2__)
using WideWords = u32 __attribute__((vector_size(32), aligned(16)));
#else
using WideWords = u32 __attribute__((vector_size(16)));
#endif
using Words = u32 __attribute__((vector_size(16)));

struct Sums {
  WideWords wide[2]{};
  Words narrow{};

  /// Whole sectors.
  DR_FUNCTION void add(const u8* from, const u8* end) {
    for (; from + sizeof wide <= end; from += sizeof wide) {
      wide[0] += reinterpret_cast<const WideWords*>(from)[0];
      wide[1] += reinterpret_cast<const WideWords*>(from)[1];
    }
    for (; from < end; from += sector_bytes) {
      narrow += reinterpret_cast<const Words*>(from)[0] + reinterpret_cast<const Words*>(from)[1];
    }
  }

  DR_FUNCTION u32 total() const {
    const WideWords both = wide[0] + wide[1];
    u32 sum = narrow[0] + narrow[1] + narrow[2] + narrow[3];
    for (u32 i = 0; i < sizeof both / sizeof sum; ++i) sum += both[i];
    return sum;
  }
};

DR_FUNCTION u64 lesser(u64 a, u64 b) { return a < b ? a : b; }

/// The sum of the 32-bit words in one task's sectors.
DR_FUNCTION u32 sum_sectors(const FloorArguments& floor, u32 task) {
  const u32 first = task * floor.task_pieces;
  u32 run = quotient(first, floor.run_pieces);
  u64 skipped = first - run * floor.run_pieces.value;
  u64 left = lesser(floor.task_pieces, floor.pieces - first);
  Sums sums;
  while (left > 0) {
    const RunAxis& inner = floor.axes[0];
    const u32 row_end = (quotient(run, inner.length) + 1) * inner.length.value;
    u64 start = start_of_run(floor, floor.rank, run);
    for (; run < row_end && left > 0; ++run, start += inner.stride_bytes) {
      const u64 taken = lesser(floor.run_pieces.value - skipped, left);
      const u64 from = sector_start(start) + skipped * sector_bytes;
      const u64 run_end = sector_start(start + floor.run_bytes + sector_bytes - 1);
      sums.add(floor.input + from, floor.input + lesser(from + taken * sector_bytes, run_end));
      left -= taken;
      skipped = 0;
    }
  }
  return sums.total();
}

#endif

}  // namespace dynreduce::kernels::bench

DR_KERNEL(dynreduce::kernels::bench::FloorArguments) {
  using namespace dynreduce::kernels;
#if DR_GPU
  bench::read_and_write(arguments, reinterpret_cast<const bench::Piece*>(arguments.input),
                        reinterpret_cast<bench::Piece*>(arguments.output));
#else
  if (bench::sum_sectors(arguments, task) == bench::rare_word) {
    *reinterpret_cast<u32*>(arguments.output) = bench::rare_word;
  }
#endif
}
