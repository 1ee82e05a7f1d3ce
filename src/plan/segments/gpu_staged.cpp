// Segments of narrow rows, staged in shared memory.
#include <algorithm>
#include <numeric>

#include "plan/gpu/cost.hpp"
#include "plan/segments/geometry.hpp"
#include "plan/segments/gpu_chunks.hpp"
#include "plan/walks.hpp"

namespace dynreduce::segments {
namespace {

constexpr Family staged_family{.name = "staged-segments",
                               .header = "gpu/segments/staged.h",
                               .kernel = "gpu::ragged::StagedKernel",
                               .fixed_loads = ragged::staging_loads,
                               .fixed_load_bytes = 16};

/// The other solver wins from rows of so many bytes on, or from twice that if they are not whole
/// slots.
constexpr i64 wide_row_bytes = 48;
/// From this mean length on, long tiles save more than they cost at the ends.
constexpr i64 long_segment_rows = 200;
constexpr i64 least_window_rows = 2 * ragged::row_alignment;
/// A border has 16 bits.
constexpr i64 most_window_rows = 32768;
constexpr i64 most_window_ends = 4 * ragged::round_ends;
/// A segment's state passes from window to window by one merge each, and accuracy bounds those.
constexpr i64 most_chunk_windows = 32;
/// Likewise for the tiles of a strand, whose number is always odd.
constexpr i64 most_strand_tiles = 33;

/// An end reads an offset and writes results, and takes as long as so many rows.
i64 end_weight_for(i64 width) { return width == 1 ? 12 : 6; }

/// The columns that lie within a row in memory.
i64 width_of(const Reduction& reduction, std::span<const LogicalAxis> kept) {
  if (kept.empty() || kept[0].strides[0] == 0) return 1;
  const bool is_inner =
      std::abs(kept[0].strides[0]) < std::abs(reduced_axis_of(reduction).strides[0]);
  return is_inner ? kept[0].length : 1;
}

/// Whether the array's rows follow each other with no gap.
bool is_run(const Reduction& reduction, std::span<const LogicalAxis> kept, std::size_t array) {
  const i64 width = width_of(reduction, kept);
  return reduced_axis_of(reduction).strides.at(array) == width &&
         (width == 1 || kept[0].strides.at(array) == 1);
}

bool has_narrow_rows(const Reduction& reduction, std::span<const LogicalAxis> kept,
                     const gpu::Demands& demands) {
  const i64 bytes = width_of(reduction, kept) * demands.element_bytes;
  const bool is_copied_whole =
      demands.arrays == 1 && !reduction.computation.takes && is_run(reduction, kept, 0);
  return bytes < (is_copied_whole && bytes % gpu::slot_bytes != 0 ? 2 : 1) * wide_row_bytes;
}

/// Whether it takes many instructions for each byte, which larger windows and tiles make fewer.
bool is_costly(const Computation& computation, const gpu::Demands& demands) {
  return demands.element_bytes <= 2 || demands.state_bytes > 8 || computation.tracks_positions();
}

/// Whether a lane should take two columns, where the width is even.
bool takes_pairs(const Computation& computation, const gpu::Demands& demands) {
  return demands.arrays == 1 && demands.element_bytes <= 2 && demands.state_bytes <= 8 &&
         !computation.tracks_positions();
}

/// Whether long flat segments should have long tiles. They would use up AMD's scalar registers.
bool takes_long_tiles(const Computation& computation, const gpu::Demands& demands) {
  return demands.cheap_spills && demands.arrays == 1 && !demands.compound &&
         demands.element_bytes <= 4 && !computation.takes && !computation.tracks_positions() &&
         is_costly(computation, demands);
}

/// Its `loads` are the rows of a tile.
Variant staged_variant(const gpu::Demands& demands, bool has_columns, int vector,
                       bool has_long_tiles) {
  // NVIDIA's copies pass by the registers, and AMD's pass through them. There each further column
  // or array also holds the rows at a piece's two ends.
  const i64 words = demands.cheap_spills
                        ? 12
                        : 4 * ragged::staging_loads + 28 + 16 * (vector * demands.arrays - 1);
  Variant variant = gpu::with_register_limit({.family = &staged_family,
                                              .loads = has_long_tiles ? 16 : 8,
                                              .vector = vector,
                                              .irregular = has_columns,
                                              .wide = demands.wide,
                                              .max_threads = ragged::segment_threads},
                                             demands, words, 2 * vector);
  // Shared memory limits the blocks before fewer registers would.
  const bool has_large_states = vector * demands.state_bytes > 8;
  variant.registers = std::max(variant.registers, has_long_tiles ? (has_large_states ? 128 : 80)
                                                                 : (has_large_states ? 80 : 64));
  return variant;
}

/// How a variant's windows lie in shared memory.
class Windows {
 public:
  Windows(const Request& request, const Variant& variant, i64 width)
      : demands_(request.reduction.computation, request.device, variant.wide),
        variant_(variant),
        width_(width),
        mean_length_(mean_length_of(request.reduction)) {}

  /// In bytes.
  struct Room {
    i64 marks_at;
    i64 runs_at;
    i64 open_states_at;
    i64 arrays_at;
    i64 bytes;
  };

  [[nodiscard]] Room room_for(i64 rows) const {
    const i64 tiles = rows / variant_.loads + 1;
    const i64 row_states = width_ * demands_.state_bytes;
    Room room{};
    room.marks_at = i64{sizeof(ragged::WindowNotes)} +
                    ragged::segment_threads * variant_.vector * demands_.state_bytes +
                    round_up(2 * (ends_for(rows) + 2), 16);
    room.runs_at = room.marks_at + round_up(tiles, 16);
    room.open_states_at = room.runs_at + ceil_div(tiles, 2) * row_states;
    room.bytes = room.arrays_at =
        round_up(room.open_states_at + 2 * row_states, gpu::cache_line_bytes);
    for (i64 i = 0; i < demands_.arrays; ++i)
      room.bytes += (rows + ragged::row_alignment) * width_ * demands_.array_bytes.at(i);
    return room;
  }

  [[nodiscard]] i64 ends_for(i64 rows) const {
    return std::clamp<i64>(round_up(rows / std::max<i64>(mean_length_, 1), ragged::round_ends),
                           ragged::round_ends, most_window_ends);
  }

  /// Rows that lie beyond a window's last end are loaded in vain.
  [[nodiscard]] i64 first_rows_of(i64 rows) const {
    return std::min(rows, std::min(mean_length_ + 1, rows) * ends_for(rows) + alignment());
  }

  [[nodiscard]] i64 strands() const { return ragged::segment_threads / (width_ / variant_.vector); }

  /// In rows. On an H200, copies that start within a cache line take up to 14% longer.
  [[nodiscard]] i64 alignment() const {
    const i64 common = std::gcd(width_ * demands_.array_bytes[0], gpu::cache_line_bytes);
    return std::max<i64>(gpu::cache_line_bytes / common, ragged::row_alignment);
  }

  /// Of the largest window that fits, and that leaves no strand idle.
  [[nodiscard]] i64 rows_within(i64 bytes) const {
    for (i64 tiles = most_strand_tiles;; tiles -= 2) {
      // The tile after the last row belongs to a strand too.
      const i64 rows = round_down(
          std::min(strands() * tiles * variant_.loads, most_window_rows) - 1, alignment());
      if (rows > least_window_rows && room_for(rows).bytes <= bytes) return rows;
      if (tiles == 1) return shrunk_to(rows, bytes);
    }
  }

 private:
  [[nodiscard]] i64 shrunk_to(i64 rows, i64 bytes) const {
    while (rows > least_window_rows && room_for(rows).bytes > bytes) rows -= ragged::row_alignment;
    return std::max(rows, least_window_rows);
  }

  gpu::Demands demands_;
  Variant variant_;
  i64 width_;
  i64 mean_length_;
};

/// The blocks that should share a processor, from timings on an H200. Fewer have larger windows,
/// each of which has a fixed cost. More hide each other's waits, and finish their last window
/// sooner.
i64 blocks_wanted(const Reduction& reduction, const gpu::Demands& demands) {
  const i64 mean_length = mean_length_of(reduction);
  const bool is_large = reduction.distinct_bytes(0) > 128 << 20;
  if (mean_length < 8) return 8;
  if (is_costly(reduction.computation, demands)) return is_large && mean_length >= 32 ? 4 : 5;
  return is_large ? 6 : 8;
}

/// The shared memory that a block should take.
i64 window_bytes_for(const Request& request, const gpu::Demands& demands, const Variant& variant) {
  const DeviceInfo& device = request.device;
  constexpr i64 small_window = 18 << 10;
  // Scattered loads wait in the first-level cache, which shared memory would crowd out.
  if (request.reduction.computation.takes) return small_window;
  const i64 blocks =
      std::min<i64>(blocks_wanted(request.reduction, demands),
                    gpu::resident_threads(variant.registers, device) / ragged::segment_threads);
  // NVIDIA's driver rounds each block's share up.
  return std::max(device.shared_bytes_per_processor / blocks - reserved_shared_bytes - 128,
                  small_window);
}

/// A choice's depth is the rows of a window, and its reach the work of a chunk.
class StagedSegments final : public Solver {
 public:
  [[nodiscard]] std::string_view name() const override { return "staged-segments"; }

  [[nodiscard]] Offer offer(const Request& request) const override {
    const Reduction& reduction = request.reduction;
    const Computation& computation = reduction.computation;
    const std::vector<LogicalAxis> kept = kept_axes_of(reduction);
    const i64 width = width_of(reduction, kept);
    if (width >= wide_row_bytes) return {.refusal = "its rows are too wide"};
    const i64 outers = reduction.outputs / reduction.segments.value().count / width;
    const i64 work = work_of(reduction, end_weight_for(width));
    Offer offer;
    // Only positions have the width of an Index.
    for (const bool wide : widths_for(request, reduction.count > max_narrow_index)) {
      if (wide && !computation.tracks_positions() && !offer.choices.empty()) break;
      const gpu::Demands demands(computation, request.device,
                                 wide && computation.tracks_positions());
      const Variant variant = staged_variant(
          demands, width > 1, width % 2 == 0 && takes_pairs(computation, demands) ? 2 : 1,
          width == 1 && mean_length_of(reduction) >= long_segment_rows &&
              takes_long_tiles(computation, demands));
      const Windows windows(request, variant, width);
      const i64 rows = windows.rows_within(window_bytes_for(request, demands, variant));
      const i64 bytes = windows.room_for(rows).bytes;
      if (bytes > request.device.most_shared_bytes) continue;
      // The other solver also suits many short columns.
      const bool suits = has_narrow_rows(reduction, kept, demands) &&
                         (outers == 1 || reduction.count * width >= 256);
      const auto propose = [&](i64 window_rows, i64 chunk_work) {
        const i64 step = windows.alignment();
        offer.choices.push_back({.variant = variant,
                                 .threads = ragged::segment_threads,
                                 .width = width,
                                 .depth = std::min(window_rows, round_up(chunk_work, step) + step),
                                 .estimated_us = streaming_us(request) * (suits ? 1 : 3),
                                 .reach = chunk_work});
      };
      const i64 at_once = std::max<i64>(blocks_at_once(request.device, variant, bytes) / outers, 1);
      const i64 share = even_share(work, at_once, most_chunk_windows * rows);
      // A small input is better off with one chunk, which needs no second launch.
      propose(rows, work <= rows ? work : std::max(share, 1024 / width));
      // These let small inputs take the paths of large ones.
      if (request.search.both_widths) {
        propose(rows, 8 * rows);
        propose(least_window_rows, 5 * least_window_rows);
      }
    }
    if (offer.choices.empty()) offer.refusal = "its rows and states do not fit in shared memory";
    return offer;
  }

  [[nodiscard]] Schedule schedule(const Request& request, const Choice& choice) const override {
    const Reduction& reduction = request.reduction;
    const Variant& variant = choice.variant;
    const Windows windows(request, variant, choice.width);
    const Windows::Room room = windows.room_for(choice.depth);
    const i64 columns = reduction.outputs / reduction.segments.value().count;
    SegmentSchedule schedule(
        request,
        {choice.reach, end_weight_for(choice.width), columns / variant.vector, variant.vector},
        variant.wide);
    const auto chunks = static_cast<i64>(schedule.chunks.count);
    const i64 blocks = chunks * (columns / choice.width);
    std::vector<std::uint64_t> geometry = words_of(
        ragged::StagedGeometry{.prefetch = prefetch_for(request, blocks),
                               .chunks = schedule.chunks,
                               .axis = axis_of(reduction),
                               .blocks = gpu::field(blocks),
                               .by_chunks = divisor_of(chunks, true),
                               .width = gpu::field(choice.width),
                               .by_width = divisor_of(choice.width, false),
                               .by_lanes = divisor_of(choice.width / variant.vector, false),
                               .strands = gpu::field(windows.strands()),
                               .by_strands = divisor_of(windows.strands(), false),
                               .capacity = gpu::field(choice.depth),
                               .first_rows = gpu::field(windows.first_rows_of(choice.depth)),
                               .window_ends = gpu::field(windows.ends_for(choice.depth)),
                               .alignment = gpu::field(std::gcd(windows.alignment(), choice.depth)),
                               .marks_at = gpu::field(room.marks_at),
                               .runs_at = gpu::field(room.runs_at),
                               .open_states_at = gpu::field(room.open_states_at),
                               .arrays_at = gpu::field(room.arrays_at),
                               .places = schedule.places});
    for (std::size_t i = 0; i < reduction.arrays(); ++i) {
      append_geometry(geometry, array_geometry(reduction, schedule.kept, i,
                                               is_run(reduction, schedule.kept, i)));
    }
    LaunchShape shape = shape_of_blocks(blocks, choice.threads, request.device);
    shape.shared_bytes = static_cast<std::uint32_t>(room.bytes);
    return std::move(schedule).finished_with(variant, shape, std::move(geometry));
  }

  [[nodiscard]] std::vector<Variant> variants(const Computation& computation,
                                              const DeviceInfo& device) const override {
    std::vector<Variant> all{check_variant()};
    for (const bool wide : {false, computation.tracks_positions()}) {
      const gpu::Demands demands(computation, device, wide);
      all.push_back(staged_variant(demands, false, 1, false));
      if (takes_long_tiles(computation, demands))
        all.push_back(staged_variant(demands, false, 1, true));
      for (int vector = 1; vector <= (takes_pairs(computation, demands) ? 2 : 1); ++vector) {
        all.push_back(staged_variant(demands, true, vector, false));
        all.push_back(carries_variant(computation, device, wide, vector));
      }
    }
    return all;
  }
};

}  // namespace

const Solver& staged_segments_solver() {
  static const StagedSegments solver;
  return solver;
}

}  // namespace dynreduce::segments
