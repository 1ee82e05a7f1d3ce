// Segments of narrow rows, staged in shared memory.
#include <algorithm>
#include <numeric>

#include "plan/segments/geometry.hpp"
#include "plan/segments/gpu_windows.hpp"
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
/// A segment's state passes from window to window by one merge each, and accuracy bounds those.
constexpr i64 most_chunk_windows = 32;

/// An end reads an offset and writes results, and takes as long as so many rows.
i64 end_weight_for(const Reduction& reduction, const Variant& variant) {
  if (!has_short_segments(reduction)) return 5;
  const i64 lane_bytes = variant.vector * static_cast<i64>(size_of(reduction.computation.input));
  return lane_bytes < 4 ? 6 : 4;
}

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

/// Whether a long axis needs other states. Nothing else here depends on the width of an Index.
bool has_wide_states(const Computation& computation) {
  return computation.tracks_positions() ||
         std::ranges::any_of(computation.operations, [](const OperationSpec& spec) {
           return row_of(spec.op).method == Method::variance;
         });
}

/// Whether a lane should take two columns, where the width is even. They share the work of an end.
bool takes_pairs(const Computation& computation, const gpu::Demands& demands, bool are_short) {
  if (demands.arrays > 1 || computation.tracks_positions()) return false;
  if (demands.element_bytes <= 2 && demands.state_bytes <= 8) return true;
  return are_short && demands.cheap_spills && demands.element_bytes <= 4 && !demands.compound;
}

/// Whether long flat segments should have long tiles. They would use up AMD's scalar registers.
bool takes_long_tiles(const Computation& computation, const gpu::Demands& demands) {
  return demands.cheap_spills && demands.arrays == 1 && !demands.compound &&
         demands.element_bytes <= 4 && !computation.takes && !computation.tracks_positions() &&
         is_costly(computation, demands);
}

/// Its `loads` are the rows of a tile.
Variant staged_variant(const Computation& computation, const gpu::Demands& demands,
                       bool has_columns, int vector, bool has_long_tiles) {
  // NVIDIA's copies pass by the registers, and AMD's pass through them. There each further column
  // or array also holds the rows at a piece's two ends.
  const i64 words = demands.cheap_spills
                        ? 12
                        : 4 * ragged::staging_loads + (demands.compound ? 40 : 28) +
                              16 * (vector * demands.arrays - 1);
  Variant variant = gpu::with_register_limit({.family = &staged_family,
                                              .loads = has_long_tiles ? 16 : 8,
                                              .vector = vector,
                                              .irregular = has_columns,
                                              .wide = demands.wide,
                                              .max_threads = ragged::segment_threads},
                                             demands, words, 2 * vector);
  // Shared memory limits the blocks before fewer registers would.
  const bool needs_many =
      vector * demands.state_bytes > 8 || (has_columns && computation.tracks_positions());
  variant.registers = std::max(variant.registers,
                               has_long_tiles ? (needs_many ? 128 : 80) : (needs_many ? 80 : 64));
  if (vector * demands.state_bytes > 32) variant.registers = std::max(variant.registers, 96);
  return variant;
}

/// The one that suits the lengths of the segments.
Variant staged_variant_for(const Reduction& reduction, const gpu::Demands& demands, i64 width) {
  const Computation& computation = reduction.computation;
  if (width > 1) {
    const bool pairs =
        width % 2 == 0 && takes_pairs(computation, demands, has_short_segments(reduction));
    return staged_variant(computation, demands, true, pairs ? 2 : 1, false);
  }
  // From these mean lengths on, long tiles save more than they cost at the ends.
  const bool are_long = mean_length_of(reduction) >= (demands.element_bytes <= 2 ? 100 : 200);
  return staged_variant(computation, demands, false, 1,
                        are_long && takes_long_tiles(computation, demands));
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
    const i64 outers = columns_of(reduction) / width;
    Offer offer;
    for (const bool wide : widths_for(request, reduction.count > max_narrow_index)) {
      if (wide && !has_wide_states(computation) && !offer.choices.empty()) break;
      const gpu::Demands demands(computation, request.device, wide && has_wide_states(computation));
      const Variant variant = staged_variant_for(reduction, demands, width);
      const Windows windows(request, variant, width);
      const i64 work = work_of(reduction, end_weight_for(reduction, variant));
      const i64 rows = windows.rows_for(work * outers);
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
    const i64 columns = columns_of(reduction);
    SegmentSchedule schedule(request,
                             {.work = choice.reach,
                              .end_weight = end_weight_for(reduction, variant),
                              .lanes = columns / variant.vector,
                              .vector = variant.vector,
                              .steps_before_loads = 1},
                             variant.wide);
    const auto chunks = static_cast<i64>(schedule.chunks.count);
    const i64 blocks = chunks * (columns / choice.width);
    schedule.chunks.stagger = gpu::field(windows.stagger_for(choice.depth, blocks));
    std::vector<std::uint64_t> geometry = words_of(
        ragged::StagedGeometry{.chunks = schedule.chunks,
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
                               .by_capacity = divisor_of(choice.depth, false),
                               .window_ends = gpu::field(windows.ends_for(choice.depth)),
                               .short_mean_rows = gpu::field(windows.short_mean_rows()),
                               .alignment = gpu::field(std::gcd(windows.alignment(), choice.depth)),
                               .list_at = gpu::field(room.list_at),
                               .marks_at = gpu::field(room.marks_at),
                               .runs_at = gpu::field(room.runs_at),
                               .open_states_at = gpu::field(room.open_states_at),
                               .arrays_at = gpu::field(room.arrays_at),
                               .places = schedule.places});
    for (std::size_t i = 0; i < reduction.arrays(); ++i) {
      ragged::ArrayGeometry array =
          array_geometry(reduction, schedule.kept, i, is_run(reduction, schedule.kept, i));
      array.staged_row_bytes = choice.width * size_of(reduction.computation.type_of_array(i));
      append_geometry(geometry, array);
    }
    LaunchShape shape = shape_of_blocks(blocks, choice.threads, request.device);
    shape.shared_bytes = static_cast<std::uint32_t>(room.bytes);
    return std::move(schedule).finished_with(variant, shape, std::move(geometry));
  }

  [[nodiscard]] std::vector<Variant> variants(const Computation& computation,
                                              const DeviceInfo& device) const override {
    std::vector<Variant> all{check_variant()};
    for (const bool wide : {false, has_wide_states(computation)}) {
      const gpu::Demands demands(computation, device, wide);
      all.push_back(staged_variant(computation, demands, false, 1, false));
      if (takes_long_tiles(computation, demands))
        all.push_back(staged_variant(computation, demands, false, 1, true));
      for (int vector = 1; vector <= (takes_pairs(computation, demands, true) ? 2 : 1); ++vector) {
        all.push_back(staged_variant(computation, demands, true, vector, false));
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
