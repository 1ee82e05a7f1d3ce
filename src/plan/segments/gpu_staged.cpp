// Segments of narrow rows, staged in shared memory.
#include <algorithm>

#include "plan/segments/geometry.hpp"
#include "plan/segments/gpu_chunks.hpp"
#include "plan/walks.hpp"

namespace dynreduce::segments {
namespace {

constexpr Family staged_family{.name = "staged-segments",
                               .header = "gpu/segments/staged.h",
                               .kernel = "gpu::ragged::StagedKernel",
                               .fixed_load_bytes = 16};

/// Wider rows leave a block too few of them.
constexpr i64 most_staged_columns = 16;
constexpr i64 least_staged_rows = 2 * ragged::row_alignment;
constexpr i64 most_staged_rows = 8192;
constexpr int staging_threads = 128;
constexpr int staged_loads = 8;
/// Enough blocks then fit on a processor to keep its loads in flight while others compute.
constexpr i64 staging_bytes = 24 << 10;

/// Where the parts of a block's shared memory lie.
struct Room {
  Room(const gpu::Demands& demands, i64 width, i64 rows) {
    i64 row_bytes = 0;
    for (i64 i = 0; i < demands.arrays; ++i) row_bytes += width * demands.array_bytes.at(i);
    // An end reads an offset and writes a result, and takes as many steps as several rows do.
    end_weight = std::clamp<i64>(16 / row_bytes, 2, 8);
    work = rows - ragged::row_alignment;
    i64 states = 0;
    for (i64 groups = rows / ragged::level_radix; groups > 0; groups /= ragged::level_radix)
      states += groups + groups / ragged::level_radix;
    // The waves of a block also meet there.
    states = std::max<i64>(states, staging_threads / 32);
    levels_at = rows * row_bytes;
    borders_at = levels_at + states * width * demands.state_bytes;
    bytes = borders_at + 2 * (ceil_div(work, end_weight) + 2);
  }

  i64 end_weight;
  i64 work;
  i64 levels_at;
  i64 borders_at;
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
  return gpu::with_register_limit({.family = &staged_family,
                                   .loads = staged_loads,
                                   .irregular = has_columns,
                                   .wide = demands.wide,
                                   .max_threads = staging_threads},
                                  demands, 4 * staged_loads + 8, 2);
}

class StagedSegments final : public Solver {
 public:
  [[nodiscard]] std::string_view name() const override { return "staged-segments"; }

  [[nodiscard]] Offer offer(const Request& request) const override {
    const Reduction& reduction = request.reduction;
    const Computation& computation = reduction.computation;
    const i64 width = width_of(reduction, kept_axes_of(reduction));
    if (width > most_staged_columns) return {.refusal = "its rows are too wide"};
    const i64 outers = reduction.outputs / reduction.segments.value().count / width;
    Offer offer;
    // Only positions have the width of an Index.
    for (const bool wide : widths_for(request, reduction.count > max_narrow_index)) {
      if (wide && !computation.tracks_positions() && !offer.choices.empty()) break;
      const gpu::Demands demands(computation, request.device,
                                 wide && computation.tracks_positions());
      const i64 rows = rows_for(request, demands, width, outers);
      if (Room(demands, width, rows).bytes > request.device.shared_bytes_per_block) continue;
      // The other solver reads whole sectors of wider rows, and suits many short columns.
      const bool suits = width * demands.element_bytes < 2 * gpu::sector_bytes &&
                         (outers == 1 || reduction.count * width >= 256);
      const auto propose = [&](i64 depth) {
        offer.choices.push_back({.variant = staged_variant(demands, width > 1),
                                 .threads = staging_threads,
                                 .width = width,
                                 .depth = depth,
                                 .estimated_us = streaming_us(request) * (suits ? 1 : 3)});
      };
      propose(rows);
      // Short chunks let small inputs take the paths of large ones.
      for (const i64 depth : {round_up(rows / 3, ragged::row_alignment), least_staged_rows}) {
        if (request.search.both_widths && depth >= least_staged_rows && depth < rows)
          propose(depth);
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
    SegmentSchedule schedule(request, {room.work, room.end_weight, 0, columns, 1}, demands.wide);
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
                                        .borders_at = gpu::field(room.borders_at),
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
    std::vector<Variant> all = bookkeeping_variants();
    for (const bool wide : {false, computation.tracks_positions()}) {
      const gpu::Demands demands(computation, device, wide);
      all.insert(all.end(), {staged_variant(demands, false), staged_variant(demands, true),
                             carries_variant(computation, device, wide, 1)});
    }
    return all;
  }

 private:
  /// As many as fit, unless that would leave processors without a block.
  static i64 rows_for(const Request& request, const gpu::Demands& demands, i64 width, i64 outers) {
    const Reduction& reduction = request.reduction;
    const i64 work = reduction.count + Room(demands, width, least_staged_rows).end_weight *
                                           reduction.segments.value().count;
    const i64 share =
        std::max(1024 / width, work / ceil_div(4 * request.device.processors, outers));
    // One round of loads should take them all.
    const i64 round =
        gpu::slot_bytes * staging_threads * staged_loads / (width * demands.element_bytes);
    constexpr i64 step = ragged::row_alignment;
    i64 rows = std::min(
        {round_up(std::min(work, share), step) + step, most_staged_rows, round / step * step});
    while (rows > least_staged_rows && Room(demands, width, rows).bytes > staging_bytes)
      rows = rows * 7 / 8 / step * step;
    return std::max(rows, least_staged_rows);
  }
};

}  // namespace

const Solver& staged_segments_solver() {
  static const StagedSegments solver;
  return solver;
}

}  // namespace dynreduce::segments
