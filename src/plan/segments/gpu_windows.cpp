#include "plan/segments/gpu_windows.hpp"

#include <algorithm>
#include <numeric>

#include "plan/gpu/cost.hpp"

namespace dynreduce::segments {
namespace {

/// A border has 16 bits.
constexpr i64 most_window_rows = 32768;
/// The accuracy rules bound the tiles of a strand, whose number is always odd.
constexpr i64 most_strand_tiles = 33;

}  // namespace

bool has_short_segments(const Reduction& reduction) { return mean_length_of(reduction) < 12; }

bool is_costly(const Computation& computation, const gpu::Demands& demands) {
  return demands.element_bytes <= 2 || demands.state_bytes > 8 || computation.tracks_positions();
}

Windows::Windows(const Request& request, const Variant& variant, i64 width)
    : reduction_(request.reduction),
      device_(request.device),
      demands_(reduction_.computation, device_, variant.wide),
      variant_(variant),
      width_(width) {}

i64 Windows::rows_for(i64 work) const {
  constexpr i64 small_window = 18 << 10;
  // Scattered loads wait in the first-level cache, which shared memory would crowd out.
  if (reduction_.computation.takes) return rows_within(small_window);
  const auto rows_among = [&](i64 blocks) {
    // NVIDIA's driver rounds each block's share up.
    return rows_within(std::max(
        device_.shared_bytes_per_processor / blocks - reserved_shared_bytes - 128, small_window));
  };
  const i64 fitting = gpu::resident_threads(variant_.registers, device_) / ragged::segment_threads;
  const i64 wanted = std::clamp<i64>(fitting, 1, blocks_wanted());
  // Fewer blocks leave a little more room for rows. That pays if one window then holds a chunk.
  for (i64 blocks = wanted; blocks >= 4; --blocks) {
    const i64 rows = rows_among(blocks);
    if (work <= device_.processors * blocks * (rows - alignment() / 2)) return rows;
  }
  return rows_among(wanted);
}

Windows::Room Windows::room_for(i64 rows) const {
  const i64 tiles = rows / variant_.loads + 1;
  const i64 row_states = width_ * demands_.state_bytes;
  const bool runs_need_room = !ragged::runs_fit_in_tiles(
      demands_.state_bytes, variant_.loads * demands_.element_bytes, variant_.irregular);
  const i64 pieces = ends_for(rows) + 1;
  Room room{};
  room.list_at = i64{sizeof(ragged::WindowNotes)} +
                 i64{ragged::segment_threads} * variant_.vector * demands_.state_bytes +
                 round_up(2 * (pieces + 1), 16);
  room.marks_at = room.list_at + 2 * pieces;
  room.runs_at = room.marks_at + round_up(tiles, 16);
  room.open_states_at = room.runs_at + (runs_need_room ? ceil_div(tiles, 2) * row_states : 0);
  room.bytes = room.arrays_at =
      round_up(room.open_states_at + 2 * row_states, gpu::cache_line_bytes);
  for (i64 i = 0; i < demands_.arrays; ++i)
    room.bytes += (rows + ragged::row_alignment) * width_ * demands_.array_bytes.at(i);
  return room;
}

i64 Windows::ends_for(i64 rows) const {
  // Room for twice the mean, and for the border after the last end.
  constexpr i64 group = ragged::border_group;
  const i64 borders = round_up(2 * rows / std::max<i64>(mean_length_of(reduction_), 1), group);
  return std::clamp<i64>(borders, 2 * group, ragged::most_window_borders) - 1;
}

i64 Windows::first_rows_of(i64 rows) const {
  return std::min(rows,
                  std::min(mean_length_of(reduction_) + 1, rows) * ends_for(rows) + alignment());
}

i64 Windows::stagger_for(i64 rows, i64 blocks) const {
  if (!device_.early_start || reduction_.computation.takes ||
      blocks > blocks_at_once(device_, variant_, room_for(rows).bytes)) {
    return 0;
  }
  // Each starts when the one before has had this part of its window, from timings on an H100.
  const double part = !is_costly(reduction_.computation, demands_) ? 0.25
                      : has_short_segments(reduction_)             ? 0.8
                                                                   : 0.4;
  constexpr double cycles_per_ns = 2;
  const i64 bytes = rows * width_ * demands_.element_bytes * ragged::staggered_blocks;
  return static_cast<i64>(part * cycles_per_ns * gpu::real(bytes) / device_.gigabytes_per_second);
}

i64 Windows::short_mean_rows() const {
  // Pieces of 16 rows would meet in the same banks of shared memory, unless a wave has only a few.
  return width_ / variant_.vector >= 6 ? 24 : 15;
}

i64 Windows::alignment() const {
  const i64 common = std::gcd(width_ * demands_.array_bytes[0], gpu::cache_line_bytes);
  return std::max<i64>(gpu::cache_line_bytes / common, ragged::row_alignment);
}

i64 Windows::rows_within(i64 bytes) const {
  // The tile after the last row belongs to a strand too.
  const i64 most = std::min(strands() * most_strand_tiles * variant_.loads, most_window_rows) - 1;
  const i64 least_step = alignment();
  i64 rows = 0;
  for (i64 step = most_window_rows / 2; step >= least_step; step /= 2) {
    if (rows + step <= most && room_for(rows + step).bytes <= bytes) rows += step;
  }
  return std::max(rows, least_window_rows);
}

/// The blocks that should share a processor, from timings on an H100 and an H200. Fewer have larger
/// windows, each of which has a fixed cost. More hide each other's waits, and finish their last
/// window sooner.
i64 Windows::blocks_wanted() const {
  const bool is_large = reduction_.distinct_bytes(0) > 128 << 20;
  if (has_short_segments(reduction_)) return demands_.element_bytes <= 2 ? 8 : 6;
  if (is_costly(reduction_.computation, demands_))
    return is_large && mean_length_of(reduction_) >= 32 ? 4 : 5;
  return is_large ? 6 : 8;
}

}  // namespace dynreduce::segments
