// The floor: a kernel that reads and writes what a case must, and computes next to nothing.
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

DR_FUNCTION u32 digest_of(const Piece& words) { return words.x ^ words.y ^ words.z ^ words.w; }

/// The pieces that this thread takes.
template <class Index>
struct Share {
  Index first;
  Index end;
  u32 step;
};

/// A block has `each` neighbouring pieces, or with 0 every so many of all.
template <class Index>
DR_FUNCTION Share<Index> share_of(Index pieces, Index each) {
  const u32 block = platform::block_index();
  const u32 thread = platform::thread_index();
  if (each == 0) return {block * block_size + thread, pieces, platform::grid_blocks() * block_size};
  const Index end = (block + 1) * each;
  return {block * each + thread, end < pieces ? end : pieces, block_size};
}

DR_FUNCTION Share<u64> share_of_bytes(u64 bytes, u64 each) {
  return share_of<u64>((bytes + sizeof(Piece) - 1) / sizeof(Piece), each / sizeof(Piece));
}

DR_FUNCTION Piece load_piece(const FloorArguments& floor, const Piece* __restrict__ input,
                             u32 piece, u32 end) {
  Piece loaded{};
#if FLOOR_RANK > 0
  const u32 run = quotient(piece, floor.run_pieces);
  const u64 start = start_of_run(floor, FLOOR_RANK, run);
  const u64 byte = sector_start(start) + u64{piece - run * floor.run_pieces.value} * sizeof(Piece);
  const bool touched = sector_start(byte) < start + floor.run_bytes;
  if (piece < end && touched) loaded = input[byte / sizeof(Piece)];
#else
  if (piece < end) loaded = input[piece];
#endif
  return loaded;
}

DR_FUNCTION void read_and_write(const FloorArguments& floor, const Piece* __restrict__ input,
                                Piece* __restrict__ output) {
  const Share<u32> runs = share_of(floor.pieces, floor.task_pieces);
  u32 digest = 0;
  DR_ROLLED for (u32 piece = runs.first; piece < runs.end; piece += floor_loads * runs.step) {
    Piece loaded[floor_loads];
    DR_UNROLL for (u32 i = 0; i < floor_loads; ++i) {
      loaded[i] = load_piece(floor, input, piece + i * runs.step, runs.end);
    }
    DR_UNROLL for (const Piece& words : loaded)
      digest ^= digest_of(words);
  }
#if FLOOR_RANK > 0
  const Share<u64> tail = share_of_bytes(floor.tail_bytes, floor.task_tail_bytes);
  DR_ROLLED for (u64 piece = tail.first; piece < tail.end; piece += tail.step) {
    const Piece loaded = input[floor.tail_first_byte / sizeof(Piece) + piece];
    digest ^= digest_of(loaded);
  }
#endif
  const Share<u64> written = share_of_bytes(floor.output_bytes, floor.task_output_bytes);
  DR_ROLLED for (u64 piece = written.first; piece < written.end; piece += written.step) {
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

/// Gives `take` the start and the end of each stretch of sectors that the task reads.
template <class Take>
DR_FUNCTION void each_stretch(const FloorArguments& floor, u32 task, const Take& take) {
  const u32 first = task * floor.task_pieces;
  u32 run = quotient(first, floor.run_pieces);
  u64 skipped = first - run * floor.run_pieces.value;
  u64 left = lesser(floor.task_pieces, floor.pieces - first);
  while (left > 0) {
    const RunAxis& inner = floor.axes[0];
    const u32 row_end = (quotient(run, inner.length) + 1) * inner.length.value;
    u64 start = start_of_run(floor, floor.rank, run);
    for (; run < row_end && left > 0; ++run, start += inner.stride_bytes) {
      const u64 taken = lesser(floor.run_pieces.value - skipped, left);
      const u64 from = sector_start(start) + skipped * sector_bytes;
      const u64 run_end = sector_start(start + floor.run_bytes + sector_bytes - 1);
      take(floor.input + from, floor.input + lesser(from + taken * sector_bytes, run_end));
      left -= taken;
      skipped = 0;
    }
  }
  const u8* const tail = floor.input + floor.tail_first_byte;
  take(tail + lesser(task * floor.task_tail_bytes, floor.tail_bytes),
       tail + lesser((task + 1) * floor.task_tail_bytes, floor.tail_bytes));
}

DR_FUNCTION u32 read_only(const FloorArguments& floor, u32 task) {
  Sums sums;
  each_stretch(floor, task, [&](const u8* from, const u8* end) DR_LAMBDA { sums.add(from, end); });
  return sums.total();
}

/// Writing keeps pace with reading, in small steps. One after the other takes a third longer.
DR_FUNCTION u32 read_and_write(const FloorArguments& floor, u32 task) {
  constexpr u64 step_bytes = 256;
  const u64 first = lesser(task * floor.task_output_bytes, floor.output_bytes);
  const u64 bytes = lesser(floor.task_output_bytes, floor.output_bytes - first);
  const u64 bytes_per_step = bytes * step_bytes / (u64{floor.task_pieces} * sector_bytes);
  u8* const output = floor.output + first;
  Sums sums;
  u64 read = 0;
  u64 written = 0;
  const auto write_up_to = [&](u64 end) DR_LAMBDA {
    for (; written + sizeof(WideWords) <= end; written += sizeof(WideWords)) {
      *reinterpret_cast<WideWords*>(output + written) = sums.wide[0];
    }
  };
  each_stretch(floor, task, [&](const u8* from, const u8* end) DR_LAMBDA {
    while (from < end) {
      const u64 taken = lesser(step_bytes, end - from);
      sums.add(from, from + taken);
      from += taken;
      read += taken;
      write_up_to(lesser(read * bytes_per_step / step_bytes, bytes));
    }
  });
  write_up_to(bytes);
  for (; written < bytes; written += sizeof(Words)) {
    *reinterpret_cast<Words*>(output + written) = sums.narrow;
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
  const u32 sum = arguments.output_bytes == 0 ? bench::read_only(arguments, task)
                                              : bench::read_and_write(arguments, task);
  if (sum == bench::rare_word) *reinterpret_cast<u32*>(arguments.output) = sum;
#endif
}
