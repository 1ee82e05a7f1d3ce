// Sorts the pieces of a window into short ones, which a thread adds row by row, and the rest, which
// it lists. A wave takes as long as its slowest lane, so a few long pieces among many short ones
// are better taken together.
//
//   piece     0     1  2  3    4  5
//   rows      3     2  0  700  5  1
//   listed    0           3       5      the first and the last may cross windows
#pragma once

#include "kernel_templates/gpu/segments/chunks.h"

namespace dynreduce::kernels::gpu::ragged {

class Sieve {
 public:
  /// It lists all pieces, up to that with the number `last`.
  DR_FUNCTION Sieve(WindowNotes& notes, u32 last) : notes_(notes), last_(last), listed_(last + 1) {}

  /// The whole block calls, and meets at a barrier before it asks for a listed piece.
  DR_FUNCTION void sift() {
    const u32 thread = own_thread();
    // A bit for each of the thread's pieces.
    u32 stays = 0;
    u32 tally = 0;
    u32 longest = 0;
    DR_ROLLED for (u32 piece = thread, bit = 1; piece <= last_;
                   piece += segment_threads, bit *= 2) {
      const bool is_listed = (rows_of(piece) > few_rows) | (piece == 0) | (piece == last_);
      tally += is_listed ? 1 : 0;
      stays |= is_listed ? bit : 0;
      longest = larger(longest, rows_of(piece));
    }
    tally += longest > most_direct_rows ? one_long : 0;
    tally += (longest >= few_rows) & (longest % level_radix == 0) ? one_whole : 0;
    const u32 before = sum_up(tally) % one_long;

    // Pieces of whole groups would meet in the same banks, and the levels serve them best.
    if (2 * (tally / one_whole) > smaller(last_, segment_threads)) return;
    if (tally % one_whole < one_long) {
      short_rows_ = most_direct_rows;
      needs_levels_ = false;
      listed_ = 2;
      if (thread < 2) notes_.listed[thread] = static_cast<u16>(thread * last_);
    } else if (tally % one_long <= last_ / least_sifting_gain) {
      short_rows_ = few_rows;
      listed_ = tally % one_long;
      u16* place = notes_.listed + before;
      DR_ROLLED for (u32 piece = thread; stays != 0; piece += segment_threads, stays /= 2) {
        if (stays % 2 != 0) *place++ = static_cast<u16>(piece);
      }
    }
  }

  [[nodiscard]] DR_FUNCTION bool has_sifted() const { return short_rows_ != 0; }
  /// The most rows of a piece that is not listed.
  [[nodiscard]] DR_FUNCTION u32 short_rows() const { return short_rows_; }
  [[nodiscard]] DR_FUNCTION bool needs_levels() const { return needs_levels_; }
  [[nodiscard]] DR_FUNCTION u32 listed() const { return listed_; }
  [[nodiscard]] DR_FUNCTION u32 listed_piece(u32 number) const {
    return has_sifted() ? notes_.listed[number] : number;
  }

 private:
  /// Where no piece has more rows, adding them one by one is quicker than building levels.
  static constexpr u32 most_direct_rows = 8 * level_radix;
  /// Beside longer pieces, only those of up to so many rows count as short.
  static constexpr u32 few_rows = 2 * level_radix;
  /// A tally has three counts: of pieces with more than a few rows, of threads that have a long
  /// one, and of threads whose longest is a whole number of groups.
  static constexpr u32 one_long = 1 << 12;
  static constexpr u32 one_whole = 1 << 22;

  [[nodiscard]] DR_FUNCTION u32 rows_of(u32 piece) const {
    return larger(notes_.borders[piece + 1] - notes_.borders[piece], 0);
  }

  /// Turns the thread's tally into the block's. Returns that of the threads before it.
  DR_FUNCTION u32 sum_up(u32& tally) const {
    const u32 thread = own_thread();
    u32 before = 0;
    DR_UNROLL for (u32 distance = 1; distance < platform::wave_width; distance *= 2) {
      const u32 other = platform::exchange(tally, distance);
      before += (thread & distance) != 0 ? other : 0;
      tally += other;
    }
    if (thread % platform::wave_width == 0) notes_.tallies[thread / platform::wave_width] = tally;
    platform::barrier();
    tally = 0;
    DR_UNROLL for (u32 wave = 0; wave < segment_threads / platform::wave_width; ++wave) {
      before += wave < thread / platform::wave_width ? notes_.tallies[wave] : 0;
      tally += notes_.tallies[wave];
    }
    return before;
  }

  WindowNotes& notes_;
  u32 last_;
  u32 listed_;
  u32 short_rows_ = 0;
  bool needs_levels_ = true;
};

}  // namespace dynreduce::kernels::gpu::ragged
