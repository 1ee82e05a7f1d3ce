// Segments with lanes along the kept axes. It accepts everything.
#include <algorithm>
#include <optional>

#include "plan/segments/geometry.hpp"
#include "plan/segments/gpu_chunks.hpp"
#include "plan/walks.hpp"

namespace dynreduce::segments {
namespace {

constexpr Family columns_family{.name = "column-segments",
                                .header = "gpu/segments/columns.h",
                                .kernel = "gpu::ragged::ColumnsKernel"};

/// A wider panel would leave more in carries, and a narrower one read too little of each row.
constexpr i64 panel_bytes = 256;
/// Their carries are merged one after another.
constexpr i64 most_strands = 32;

/// Half slots leave half as many states to join and to carry. On an H100 that gained up to 15% for
/// one array of 2 or 4 bytes, but lost with `take`, where each load has a position to go with it.
bool takes_half_slots(const gpu::Demands& demands, bool takes) {
  return demands.arrays == 1 && !takes &&
         (demands.element_bytes == 2 || demands.element_bytes == 4);
}

/// The most columns in a lane's slot. Their states must fit in its registers.
i64 most_columns(const gpu::Demands& demands, const Readings& readings, bool takes) {
  const i64 bytes = gpu::slot_bytes / (takes_half_slots(demands, takes) ? 2 : 1);
  i64 vector = power_of_two_below(std::max<i64>(96 / demands.state_bytes, 1));
  for (i64 i = 0; i < demands.arrays; ++i) {
    if (readings.at(i) == Reading::contiguous)
      vector = std::min(vector, bytes / demands.array_bytes.at(i));
  }
  return std::min<i64>(vector, 8);
}

Variant columns_variant(const gpu::Demands& demands, int vector, const Readings& readings,
                        bool takes, i64 most_loads = 8) {
  const auto cheap =
      static_cast<int>(std::clamp<i64>(gpu::most_round_elements(demands) / vector, 4, most_loads));
  const int loads = demands.fitting_loads(cheap, vector, readings);
  // A thread also keeps its strand, its segment and its places, and any positions to take. It works
  // out all offsets of a round before the first load.
  i64 words = loads * demands.slot_words(vector, readings) + 28 + (takes ? loads : 0) +
              2 * std::max(loads - 8, 0);
  // Where spills are costly, it needs room for the states from before a shortcut, and for the
  // further offsets and rows that the compiler takes up at once.
  if (!demands.cheap_spills)
    words += 2 * vector + 2 * std::max(loads - 8, 0) + (demands.arrays > 1 ? loads * vector : 0);
  Variant variant = gpu::with_register_limit({.family = &columns_family,
                                              .loads = loads,
                                              .vector = vector,
                                              .wide = demands.wide,
                                              .readings = readings,
                                              .max_threads = ragged::segment_threads},
                                             demands, words, vector);
  // That estimate allows a variance more temporaries than its short tiles need here. And scattered
  // rows gain more from further blocks than a few spills cost.
  const bool is_light = takes ? demands.arrays == 1 && vector * demands.state_bytes <= 32
                              : takes_half_slots(demands, takes) && demands.state_bytes <= 20;
  if (demands.cheap_spills && is_light && !demands.compound && !demands.wide && loads <= 8)
    variant.registers = std::min(variant.registers, vector == 1 && !takes ? 64 : 80);
  return variant;
}

/// Twice the rows of half slots keep as many bytes in flight as whole slots do. With `by_element`,
/// it is for odd rows of halves, where that takes fewer instructions than cutting slots from words.
std::optional<Variant> tall_variant(const gpu::Demands& demands, bool takes, bool by_element) {
  const i64 vector = most_columns(demands, {}, takes);
  // So many slots that may be cut from words would use up AMD's scalar registers.
  if (!demands.cheap_spills && demands.element_bytes < 4) return std::nullopt;
  if (!takes_half_slots(demands, takes) || demands.compound ||
      2 * vector * demands.element_bytes != gpu::slot_bytes ||
      (by_element && demands.element_bytes != 2)) {
    return std::nullopt;
  }
  Variant variant =
      columns_variant(demands, by_element ? 1 : static_cast<int>(vector), {}, takes, 16);
  // On an H200, the further blocks that then fit gain more than any spills cost.
  if (demands.cheap_spills && !demands.wide && demands.state_bytes <= 8 && variant.vector <= 2)
    variant.registers = by_element ? 64 : 96;
  return variant;
}

/// The usual kernel's twin for short segments, which picks their rows from shared memory.
std::optional<Variant> shelved_variant(const Computation& computation, const gpu::Demands& demands,
                                       Variant usual) {
  if (!takes_half_slots(demands, computation.takes) || demands.compound || demands.wide)
    return std::nullopt;
  usual.irregular = true;
  return usual;
}

/// From timings on an H100 and an H200. It pays for longer segments where masking a tile is costly,
/// or where a wave has many strands, one of which is likely to be at an end.
bool suits_shelf(const Reduction& reduction, const gpu::Demands& demands, i64 columns) {
  const i64 mean_length = mean_length_of(reduction);
  const bool are_halves = demands.element_bytes == 2;
  if (are_halves && columns % 2 != 0) return mean_length < 512;
  if (columns * demands.element_bytes < panel_bytes / 2) return mean_length < 256;
  if (are_halves || reduction.computation.tracks_positions()) return mean_length < 128;
  return mean_length < (demands.state_bytes > 8 ? 32 : 12);
}

/// The widest slots that the innermost kept axis allows, and how each array is read along them.
std::pair<int, Readings> slots_of(const gpu::Demands& demands, std::span<const LogicalAxis> kept,
                                  bool takes) {
  if (kept.empty() || kept[0].strides[0] != 1) return {1, {}};
  Readings readings{};
  for (i64 i = 1; i < demands.arrays; ++i) {
    if (kept[0].strides.at(i) == 0) readings.at(i) = Reading::constant;
    if (kept[0].strides.at(i) != 0 && kept[0].strides.at(i) != 1) return {1, {}};
  }
  const i64 most =
      std::min(most_columns(demands, readings, takes), power_of_two_below(kept[0].length));
  i64 vector = most;
  while (kept[0].length % vector != 0) vector /= 2;
  // Loads of less than a word keep too few bytes in flight. Misaligned slots do better.
  if (vector * demands.element_bytes < 4) vector = std::min(most, 8 / demands.element_bytes);
  return {static_cast<int>(vector), vector == 1 ? Readings{} : readings};
}

/// How a block's threads and shared memory are used.
struct Panel {
  Panel(const Request& request, const Variant& variant, i64 lanes_of_row) {
    const gpu::Demands demands(request.reduction.computation, request.device, variant.wide);
    const i64 pack_bytes = variant.vector * demands.state_bytes;
    // Half of the shared memory is left for the borders and any shelf.
    const i64 threads = std::clamp<i64>(request.device.shared_bytes_per_block / (4 * pack_bytes), 1,
                                        ragged::segment_threads);
    // Single elements fill a block with fewer strands, and so would leave more carries.
    i64 bytes = variant.vector == 1 ? panel_bytes / 2 : panel_bytes;
    // Where two panels meet within a cache line, both write a part of it for every segment. Fewer
    // panels leave more carries, though, which only a large input makes up for.
    const bool splits_lines = lanes_of_row * variant.vector * demands.element_bytes % bytes != 0;
    if (splits_lines && variant.irregular && demands.state_bytes <= 8 &&
        mean_length_of(request.reduction) < 16 && request.reduction.distinct_bytes(0) > 32 << 20) {
      bytes *= 2;
    }
    const i64 most_lanes =
        std::clamp<i64>(bytes / (variant.vector * demands.element_bytes), 1, threads);
    // A few more panels may leave far fewer threads idle.
    const i64 fewest = ceil_div(lanes_of_row, most_lanes);
    const auto strands_of = [&](i64 panels) {
      return std::min(threads / ceil_div(lanes_of_row, panels), most_strands);
    };
    i64 best = fewest;
    for (i64 panels = fewest + 1; panels <= std::min(2 * fewest - 1, fewest + 8); ++panels) {
      if (15 * strands_of(panels) * best > 16 * strands_of(best) * panels) best = panels;
    }
    lanes = ceil_div(lanes_of_row, best);
    count = ceil_div(lanes_of_row, lanes);
    strands = strands_of(best);
    // An end costs a tile and a row of results, which take longest for wide rows of halves.
    end_weight = variant.irregular && variant.vector == 4 && lanes_of_row > 16 ? 5 : 4;
    heads_at = round_up(strands * lanes * pack_bytes, 16);
    const i64 shelved_rows = variant.irregular ? variant.loads * i64{ragged::segment_threads} : 0;
    notes_at = 2 * heads_at + shelved_rows * 4 * demands.slot_words(variant.vector, {});
  }

  [[nodiscard]] i64 shared_bytes(i64 strand_work) const {
    return notes_at + i64{sizeof(ragged::Notes)} +
           i64{ragged::segment_threads * sizeof(ragged::StrandPieces)} +
           2 * (1 +
                round_up(ceil_div(strands * strand_work, end_weight) + 1, ragged::border_group));
  }

  i64 lanes;
  /// Of panels in a row.
  i64 count;
  i64 strands;
  /// In rows.
  i64 end_weight;
  i64 heads_at;
  i64 notes_at;
};

/// Strands that fill the device a whole number of times, and are as long as the accuracy allows.
i64 strand_work_for(const Request& request, const Variant& variant, const Panel& panel) {
  const i64 tile_rows = variant.irregular ? ragged::few_rows : ragged::most_tile_rows;
  const i64 most = gpu::max_chain * std::min<i64>(variant.loads, tile_rows);
  const i64 blocks = blocks_at_once(request.device, variant, panel.shared_bytes(most));
  const i64 at_once = std::max<i64>(blocks / panel.count, 1) * panel.strands;
  return std::max<i64>(even_share(work_of(request.reduction, panel.end_weight), at_once, most),
                       variant.loads);
}

/// A choice's width is the lanes of a row, and its depth the work of a strand.
class ColumnSegments final : public Solver {
 public:
  [[nodiscard]] std::string_view name() const override { return "column-segments"; }

  [[nodiscard]] Offer offer(const Request& request) const override {
    const Reduction& reduction = request.reduction;
    const std::vector<LogicalAxis> kept = kept_axes_of(reduction);
    const i64 columns = columns_of(reduction);
    const auto is_far = [](const Footprint& array) { return array.extent() > max_narrow_index; };
    const bool needs_wide = reduction.count > max_narrow_index || is_far(reduction.input) ||
                            is_far(reduction.values) ||
                            std::ranges::any_of(reduction.operands, is_far);
    Offer offer;
    for (const bool wide : widths_for(request, needs_wide)) {
      const gpu::Demands demands(reduction.computation, request.device, wide);
      const bool takes = reduction.computation.takes;
      const auto [vector, readings] = slots_of(demands, kept, takes);
      const i64 inner = kept.empty() ? 1 : kept[0].length;
      const auto propose = [&](const Variant& variant) -> Choice& {
        const i64 lanes = columns / inner * ceil_div(inner, variant.vector);
        // The estimate is between the other solver's, where that suits and where it does not.
        return offer.choices.emplace_back(
            Choice{.variant = variant,
                   .threads = ragged::segment_threads,
                   .width = lanes,
                   .depth = strand_work_for(request, variant, Panel(request, variant, lanes)),
                   .estimated_us = 1.5 * streaming_us(request)});
      };
      const Variant usual = columns_variant(demands, vector, readings, takes);
      propose(usual);
      // Long strands let small inputs take the paths of large ones.
      if (request.search.both_widths) propose(usual).depth = 45;
      if (const std::optional<Variant> shelved =
              shelved_variant(reduction.computation, demands, usual))
        propose(*shelved).estimated_us *= suits_shelf(reduction, demands, inner) ? 0.9 : 1.1;
      const bool is_odd = vector > 1 && inner % 2 != 0;
      const std::optional<Variant> tall = tall_variant(demands, takes, is_odd);
      if (!tall || (!is_odd && tall->vector != vector)) continue;
      // It has fewer threads, which suits only segments that fill its loads, and cheap ends.
      const bool suits =
          mean_length_of(reduction) >= 24 && !reduction.computation.tracks_positions();
      propose(*tall).estimated_us *= suits ? 0.95 : 1.05;
    }
    return offer;
  }

  [[nodiscard]] Schedule schedule(const Request& request, const Choice& choice) const override {
    const Reduction& reduction = request.reduction;
    const Variant& variant = choice.variant;
    const Panel panel(request, variant, choice.width);
    SegmentSchedule schedule(request,
                             {.work = panel.strands * choice.depth,
                              .end_weight = panel.end_weight,
                              .lanes = choice.width,
                              .vector = variant.vector,
                              .steps_before_loads = 2},
                             variant.wide);
    const i64 blocks = static_cast<i64>(schedule.chunks.count) * panel.count;
    std::vector<std::uint64_t> geometry =
        words_of(ragged::ColumnsGeometry{.chunks = schedule.chunks,
                                         .axis = axis_of(reduction),
                                         .blocks = gpu::field(blocks),
                                         .lanes = gpu::field(choice.width),
                                         .panel_lanes = gpu::field(panel.lanes),
                                         .by_panel_lanes = divisor_of(panel.lanes, false),
                                         .panels = gpu::field(panel.count),
                                         .by_panels = divisor_of(panel.count, true),
                                         .strands = gpu::field(panel.strands),
                                         .strand_work = gpu::field(choice.depth),
                                         .heads_at = gpu::field(panel.heads_at),
                                         .shelf_at = gpu::field(2 * panel.heads_at),
                                         .notes_at = gpu::field(panel.notes_at),
                                         .places = schedule.places});
    for (std::size_t i = 0; i < reduction.arrays(); ++i) {
      const auto keeps_slots = [&](const LogicalAxis& axis) {
        return axis.strides.at(i) % variant.vector == 0;
      };
      const bool is_aligned = variant.vector > 1 && schedule.places.uneven_lanes == 0 &&
                              keeps_slots(reduced_axis_of(reduction)) &&
                              std::ranges::all_of(std::span(schedule.kept).subspan(1), keeps_slots);
      append_geometry(geometry, array_geometry(reduction, schedule.kept, i, is_aligned));
    }
    LaunchShape shape = shape_of_blocks(blocks, choice.threads, request.device);
    shape.shared_bytes = static_cast<std::uint32_t>(panel.shared_bytes(choice.depth));
    return std::move(schedule).finished_with(variant, shape, std::move(geometry));
  }

  [[nodiscard]] std::vector<Variant> variants(const Computation& computation,
                                              const DeviceInfo& device) const override {
    std::vector<Variant> all{check_variant()};
    for (const bool wide : {false, true}) {
      const gpu::Demands demands(computation, device, wide);
      for (const bool by_element : {false, true}) {
        if (const auto tall = tall_variant(demands, computation.takes, by_element))
          all.push_back(*tall);
      }
      for (const Readings& readings : all_readings(computation, {Reading::constant})) {
        if (readings[0] != Reading::contiguous) continue;
        for (int vector = readings == Readings{} ? 1 : 2;
             vector <= most_columns(demands, readings, computation.takes); vector *= 2) {
          all.push_back(columns_variant(demands, vector, readings, computation.takes));
          if (const auto shelved = shelved_variant(computation, demands, all.back()))
            all.push_back(*shelved);
          all.push_back(carries_variant(computation, device, wide, vector));
        }
      }
    }
    return all;
  }
};

}  // namespace

const Solver& column_segments_solver() {
  static const ColumnSegments solver;
  return solver;
}

}  // namespace dynreduce::segments
