// Segments of narrow rows, staged in shared memory.
#include <algorithm>

#include "plan/gpu/cost.hpp"
#include "plan/segments/geometry.hpp"
#include "plan/segments/gpu_chunks.hpp"
#include "plan/walks.hpp"

namespace dynreduce::segments {
namespace {

constexpr Family staged_family{.name = "staged-segments",
                               .header = "gpu/segments/staged.h",
                               .kernel = "gpu::ragged::StagedKernel",
                               .fixed_load_bytes = 16};

/// On an H100 the other solver wins from rows of so many bytes on.
constexpr i64 wide_row_bytes = 48;
constexpr i64 least_window_rows = 2 * ragged::row_alignment;
/// A border has 16 bits.
constexpr i64 most_window_rows = 32768;
/// A segment's state passes from window to window by one merge each, and accuracy bounds those.
constexpr i64 most_chunk_windows = 32;
constexpr int staged_loads = 8;
/// An end reads an offset and writes a result, and takes as many instructions as so many rows.
constexpr i64 staged_end_weight = 16;

i64 row_bytes_of(const gpu::Demands& demands, i64 width) {
  i64 bytes = 0;
  for (i64 i = 0; i < demands.arrays; ++i) bytes += width * demands.array_bytes.at(i);
  return bytes;
}

/// Where the parts of a block's shared memory lie.
struct Room {
  Room(const gpu::Demands& demands, i64 width, i64 rows) {
    i64 states = 0;
    for (i64 groups = rows / ragged::level_radix; groups > 0; groups /= ragged::level_radix)
      states += groups + groups / ragged::level_radix;
    // The waves of a block also meet there.
    states = std::max<i64>(states, ragged::segment_threads / 32);
    levels_at = rows * row_bytes_of(demands, width);
    open_states_at = levels_at + states * width * demands.state_bytes;
    notes_at = round_up(open_states_at + 2 * width * demands.state_bytes, 16);
    bytes = notes_at + i64{sizeof(ragged::WindowNotes)};
  }

  i64 levels_at;
  i64 open_states_at;
  i64 notes_at;
  i64 bytes;
};

/// The columns that lie within a row in memory.
i64 width_of(const Reduction& reduction, std::span<const LogicalAxis> kept) {
  if (kept.empty() || kept[0].strides[0] == 0) return 1;
  const bool is_inner =
      std::abs(kept[0].strides[0]) < std::abs(reduced_axis_of(reduction).strides[0]);
  return is_inner ? kept[0].length : 1;
}

Variant staged_variant(const gpu::Demands& demands, bool has_columns) {
  // NVIDIA's copies pass by the registers, and AMD's pass through them.
  const i64 words = demands.cheap_spills ? 12 : 4 * staged_loads + 28;
  Variant variant = gpu::with_register_limit({.family = &staged_family,
                                              .loads = staged_loads,
                                              .irregular = has_columns,
                                              .wide = demands.wide,
                                              .max_threads = ragged::segment_threads},
                                             demands, words, 2);
  // Shared memory limits the blocks before fewer registers would.
  variant.registers = std::max(variant.registers, 72);
  return variant;
}

/// The shared memory that a block should take. Each window has a fixed cost, so on an H100 five
/// large ones on a processor do best.
i64 window_bytes_for(const Request& request, const Variant& variant, i64 row_bytes) {
  const Reduction& reduction = request.reduction;
  const DeviceInfo& device = request.device;
  constexpr i64 small_window = 16 << 10;
  // Scattered loads wait in the first-level cache, which shared memory would crowd out.
  if (reduction.computation.takes) return small_window;
  // The ends of very short segments run out before a large window is full.
  const i64 mean_length = reduction.count / reduction.segments.value().count;
  const bool are_short = mean_length <= 3 * small_window / 2 / ragged::window_ends / row_bytes;
  const i64 blocks =
      std::min<i64>(are_short ? 7 : 5,
                    gpu::resident_threads(variant.registers, device) / ragged::segment_threads);
  // NVIDIA's driver keeps 1 KiB of each block's share, and rounds the rest up.
  return std::max(device.shared_bytes_per_processor / blocks - 1024 - 128, small_window);
}

i64 window_rows_for(const gpu::Demands& demands, i64 width, i64 bytes) {
  constexpr i64 step = ragged::row_alignment;
  i64 rows = std::min(most_window_rows, bytes / row_bytes_of(demands, width)) / step * step;
  while (rows > least_window_rows && Room(demands, width, rows).bytes > bytes)
    rows = rows * 31 / 32 / step * step;
  return std::max(rows, least_window_rows);
}

/// A choice's depth is the rows of a window, and its reach the work of a chunk.
class StagedSegments final : public Solver {
 public:
  [[nodiscard]] std::string_view name() const override { return "staged-segments"; }

  [[nodiscard]] Offer offer(const Request& request) const override {
    const Reduction& reduction = request.reduction;
    const Computation& computation = reduction.computation;
    const i64 width = width_of(reduction, kept_axes_of(reduction));
    if (width >= wide_row_bytes) return {.refusal = "its rows are too wide"};
    const i64 outers = reduction.outputs / reduction.segments.value().count / width;
    const i64 work = work_of(reduction, staged_end_weight);
    Offer offer;
    // Only positions have the width of an Index.
    for (const bool wide : widths_for(request, reduction.count > max_narrow_index)) {
      if (wide && !computation.tracks_positions() && !offer.choices.empty()) break;
      const gpu::Demands demands(computation, request.device,
                                 wide && computation.tracks_positions());
      const Variant variant = staged_variant(demands, width > 1);
      const i64 rows = window_rows_for(
          demands, width, window_bytes_for(request, variant, row_bytes_of(demands, width)));
      const i64 bytes = Room(demands, width, rows).bytes;
      if (bytes > request.device.most_shared_bytes) continue;
      // The other solver also suits many short columns.
      const bool suits = width * demands.element_bytes < wide_row_bytes &&
                         (outers == 1 || reduction.count * width >= 256);
      const auto propose = [&](i64 window_rows, i64 chunk_work) {
        constexpr i64 step = ragged::row_alignment;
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
    const gpu::Demands demands(reduction.computation, request.device, choice.variant.wide);
    const Room room(demands, choice.width, choice.depth);
    const i64 columns = reduction.outputs / reduction.segments.value().count;
    SegmentSchedule schedule(request, {choice.reach, staged_end_weight, columns, 1}, demands.wide);
    const auto chunks = static_cast<i64>(schedule.chunks.count);
    const i64 blocks = chunks * (columns / choice.width);
    std::vector<std::uint64_t> geometry =
        words_of(ragged::StagedGeometry{.prefetch = prefetch_for(request, blocks, blocks == chunks),
                                        .chunks = schedule.chunks,
                                        .axis = axis_of(reduction),
                                        .blocks = gpu::field(blocks),
                                        .by_chunks = divisor_of(chunks, true),
                                        .width = gpu::field(choice.width),
                                        .by_width = divisor_of(choice.width, false),
                                        .capacity = gpu::field(choice.depth),
                                        .levels_at = gpu::field(room.levels_at),
                                        .open_states_at = gpu::field(room.open_states_at),
                                        .notes_at = gpu::field(room.notes_at),
                                        .places = schedule.places});
    for (std::size_t i = 0; i < reduction.arrays(); ++i) {
      const bool is_run = reduced_axis_of(reduction).strides.at(i) == choice.width &&
                          (choice.width == 1 || schedule.kept[0].strides.at(i) == 1);
      append_geometry(geometry, array_geometry(reduction, schedule.kept, i, is_run));
    }
    LaunchShape shape = shape_of_blocks(blocks, choice.threads, request.device);
    shape.shared_bytes = static_cast<std::uint32_t>(room.bytes);
    return std::move(schedule).finished_with(choice.variant, shape, std::move(geometry));
  }

  [[nodiscard]] std::vector<Variant> variants(const Computation& computation,
                                              const DeviceInfo& device) const override {
    std::vector<Variant> all{check_variant()};
    for (const bool wide : {false, computation.tracks_positions()}) {
      const gpu::Demands demands(computation, device, wide);
      all.insert(all.end(), {staged_variant(demands, false), staged_variant(demands, true),
                             carries_variant(computation, device, wide, 1)});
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
