#include "plan/segments/gpu_chunks.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "plan/gpu/cost.hpp"
#include "plan/segments/geometry.hpp"
#include "plan/walks.hpp"

namespace dynreduce::segments {
namespace {

using gpu::field;

constexpr Family check_family{.name = "segment-check",
                              .header = "gpu/segments/check.h",
                              .kernel = "gpu::ragged::CheckKernel",
                              .fixed_load_bytes = 4,
                              .reads_only_positions = true};
constexpr Family segment_carries_family{.name = "segment-carries",
                                        .header = "gpu/segments/carries.h",
                                        .kernel = "gpu::ragged::SegmentCarriesKernel",
                                        .loads_states = true};
constexpr Family list_carries_family{.name = "list-carries",
                                     .header = "gpu/segments/carries.h",
                                     .kernel = "gpu::ragged::ListCarriesKernel",
                                     .loads_states = true};

i64 state_bytes_of(const Request& request, bool wide) {
  return gpu::Demands(request.reduction.computation, request.device, wide).state_bytes;
}

template <class Strides>
ragged::KeptWalk walk_of(std::span<const LogicalAxis> kept, const Strides& strides_of) {
  std::vector<Axis> axes;
  for (const LogicalAxis& axis : kept) {
    const auto [stride, tag_stride] = strides_of(axis);
    axes.push_back({axis.length, stride, false, tag_stride});
  }
  return walk_over<kernels::segments::max_kept_axes>(axes, true);
}

/// Up to `most` bytes at a time, and so many times, of an array of `bytes`.
ragged::Prefetch prefetch_of(i64 bytes, i64 most, i64 pieces, i64 askers) {
  // The kernel skips up to 15 bytes, to start at an aligned address.
  const i64 step = round_down(std::max<i64>(bytes - 15, 0) / askers, 16);
  const i64 each = round_down(std::min(most / askers, step / pieces), 16);
  if (each == 0) return {};
  return {.blocks = field(askers), .step = field(step), .bytes = field(each)};
}

void add_prefetches(ragged::Chunks& chunks, const Request& request, i64 search_steps) {
  const Reduction& reduction = request.reduction;
  if (!request.device.early_start) return;
  const i64 askers = std::min<i64>(static_cast<i64>(chunks.count), request.device.processors);
  if (const auto& offsets = reduction.segments.value().offsets; offsets && offsets->stride == 1) {
    // More would hold up the search that it is meant to speed.
    constexpr i64 most_bytes = 8 << 20;
    const i64 bytes = offsets->length * static_cast<i64>(size_of(offsets->type));
    if (bytes <= most_bytes) {
      chunks.offsets_prefetch = prefetch_of(bytes, bytes, 1, askers);
    } else {
      // The shift of the search's third step.
      chunks.prefetch_shift = chunks.search_shift / (search_steps - 1) * (search_steps - 3);
    }
  }
  const i64 bytes =
      reduction.input.extent() * static_cast<i64>(size_of(reduction.computation.input));
  if (reduction.computation.takes || reduction.input.lowest != 0 ||
      reduction.distinct_bytes(0) != bytes)
    return;
  // What the memory delivers during one step.
  constexpr double step_us = 0.35;
  const auto piece = static_cast<i64>(step_us * 1000 * request.device.gigabytes_per_second);
  chunks.input_prefetch =
      prefetch_of(bytes, piece, search_steps - 1 + static_cast<i64>(chunks.last_pieces), askers);
}

}  // namespace

i64 work_of(const Reduction& reduction, i64 end_weight) {
  return reduction.count + end_weight * reduction.segments.value().count;
}

i64 blocks_at_once(const DeviceInfo& device, const Variant& variant, i64 shared_bytes) {
  const i64 fitting =
      gpu::resident_blocks(ragged::segment_threads, variant.registers, shared_bytes, device);
  return device.processors * std::max<i64>(fitting, 1);
}

i64 even_share(i64 work, i64 at_once, i64 most) {
  return ceil_div(work, at_once * ceil_div(work, most * at_once));
}

ragged::Chunks place_chunks(Schedule& schedule, i64 chunks, i64 bytes_per_chunk, bool has_heads) {
  const i64 carries_at = (chunks + 1) * i64{sizeof(ragged::Cut)};
  const i64 bytes = round_up(chunks * bytes_per_chunk, gpu::workspace_unit);
  schedule.workspace_bytes = carries_at + (has_heads ? 2 : 1) * bytes;
  return {.count = field(chunks),
          .work = 0,
          .by_work = {},
          .end_weight = 0,
          .most_ends = 0,
          .search_shift = 0,
          .offset_step = 0,
          .offsets_prefetch = {},
          .prefetch_shift = 0,
          .input_prefetch = {},
          .last_pieces = 0,
          .stagger = 0,
          .carries_at = field(carries_at),
          .heads_at = field(carries_at + bytes)};
}

ragged::Places places_of(const Reduction& reduction, std::span<const LogicalAxis> kept,
                         int vector) {
  const LogicalAxis& reduced = reduced_axis_of(reduction);
  const auto keeps_packs = [&](const LogicalAxis& axis) {
    return axis.value_stride >= 0 && axis.value_stride % vector == 0;
  };
  const i64 inner = kept.empty() ? 1 : kept[0].length;
  const i64 uneven_lanes = inner % vector == 0 ? 0 : ceil_div(inner, vector);
  const bool packs = uneven_lanes == 0 && !kept.empty() && kept[0].value_stride == 1 &&
                     keeps_packs(reduced) && std::ranges::all_of(kept.subspan(1), keeps_packs);
  const kernels::segments::Finishing finishing = finishing_of(reduction);
  return {.length = field(reduction.count),
          .value_stride = reduced.value_stride,
          .index_stride = reduced.index_stride,
          .packs = packs,
          .least_plain_count = vector > 1 && kept[0].value_stride != 1 ? ~std::uint64_t{0}
                               : finishing.filling != kernels::segments::Filling::none ? 1U
                                                                                       : 0U,
          .finishing = finishing,
          .uneven_columns = uneven_lanes == 0 ? 0 : field(inner),
          .uneven_lanes = field(uneven_lanes),
          .by_uneven_lanes = divisor_of(std::max<i64>(uneven_lanes, 1), true),
          .columns = walk_of(kept, [](const LogicalAxis& axis) {
            return std::pair(axis.value_stride, axis.index_stride);
          })};
}

SegmentSchedule::SegmentSchedule(const Request& its_request, const Chunking& its_chunking,
                                 bool wide)
    : request(its_request),
      chunking(its_chunking),
      kept(kept_axes_of(request.reduction)),
      chunks(place_chunks(*this,
                          ceil_div(work_of(request.reduction, chunking.end_weight), chunking.work),
                          chunking.lanes * chunking.vector * state_bytes_of(request, wide), true)),
      places(places_of(request.reduction, kept, chunking.vector)) {
  chunks.work = field(chunking.work);
  chunks.by_work = divisor_of(chunking.work, true);
  chunks.end_weight = field(chunking.end_weight);
  chunks.most_ends = field(chunking.most_ends());
  const kernels::segments::Axis axis = axis_of(request.reduction);
  const auto digit_bits = std::countr_zero(field(request.device.wave_width));
  const i64 digits = ceil_div(static_cast<i64>(std::bit_width(axis.segments)), digit_bits);
  chunks.search_shift = field((digits - 1) * digit_bits);
  const i64 step = axis.offsets.stride * static_cast<i64>(axis.offsets.bytes);
  chunks.offset_step = std::in_range<std::uint32_t>(step) ? field(step) : 0;
  chunks.last_pieces = field(chunking.steps_before_loads);
  add_prefetches(chunks, request, digits);
}

Schedule SegmentSchedule::finished_with(const Variant& variant, const LaunchShape& shape,
                                        std::vector<std::uint64_t> geometry) && {
  launches.push_back({{variant, request.reduction.computation, request.device.target},
                      shape,
                      std::move(geometry)});
  if (chunks.count > 1) {
    launches.push_back(
        carries_launch(request, variant, chunks, places, chunking.lanes, chunking.vector));
  }
  add_gpu_check(*this, request.reduction, request.device);
  return std::move(*this);
}

Variant carries_variant(const Computation& computation, const DeviceInfo& device, bool wide,
                        int vector) {
  const gpu::Demands demands(computation, device, wide);
  // More states at once would use up AMD's scalar registers.
  const i64 states = std::min<i64>(128 / demands.state_bytes, demands.cheap_spills ? 16 : 8);
  const i64 loads = std::min<i64>(power_of_two_below(std::max<i64>(states / vector, 1)), 8);
  return {.family = computation.grouping == Grouping::list ? &list_carries_family
                                                           : &segment_carries_family,
          .loads = static_cast<int>(loads),
          .vector = vector,
          .wide = wide,
          // The blocks after a full wave of the solver's own then fit in one wave too.
          .registers = demands.cheap_spills && vector * demands.state_bytes <= 96 ? 128 : 0};
}

Launch carries_launch(const Request& request, const Variant& own, const ragged::Chunks& chunks,
                      const ragged::Places& places, i64 lanes, int vector) {
  const Computation& computation = request.reduction.computation;
  const DeviceInfo& device = request.device;
  // A pack of states and a link.
  const i64 thread_bytes = vector * state_bytes_of(request, own.wide) + 4;
  const i64 items = lanes * static_cast<i64>(chunks.count);
  // Small blocks find room sooner beside the last of the launch before, and scan in fewer steps.
  // But one of them may have to gather the carries of all chunks.
  const bool has_few_chunks = computation.grouping == Grouping::segments && chunks.count <= 1200;
  i64 threads = has_few_chunks ? 64 : lanes > 8 ? i64{ragged::segment_threads} : gpu::max_threads;
  while (threads > device.wave_width &&
         (threads * thread_bytes > device.shared_bytes_per_block || threads >= 2 * items)) {
    threads /= 2;
  }
  LaunchShape shape = shape_of_blocks(ceil_div(items, threads), threads, device);
  shape.shared_bytes = static_cast<std::uint32_t>(threads * thread_bytes);
  return {{carries_variant(computation, device, own.wide, vector), computation, device.target},
          shape,
          words_of(ragged::CarriesGeometry{
              chunks, field(items), divisor_of(static_cast<i64>(chunks.count), true), places})};
}

Variant check_variant() { return {.family = &check_family, .loads = 4}; }

void add_gpu_check(Schedule& schedule, const Reduction& reduction, const DeviceInfo& device) {
  if (!reduction.segments || !reduction.segments->check) return;
  using kernels::segments::Findings;
  const Segmentation& segments = *reduction.segments;
  const i64 entries = std::max(segments.count + 1, segments.take ? reduction.count : 0);
  const i64 blocks = std::min<i64>(ceil_div(entries, gpu::max_threads * check_variant().loads),
                                   kernels::segments::max_checking_blocks);
  LaunchShape shape = shape_of_blocks(blocks, gpu::max_threads, device);
  shape.shared_bytes = gpu::max_threads / device.wave_width * sizeof(Findings);
  schedule.check = Launch{{check_variant(), computation_of_positions(), device.target},
                          shape,
                          words_of(axis_of(reduction)),
                          SideBuffers{}};
  schedule.workspace_bytes = std::max(schedule.workspace_bytes, blocks * sizeof(Findings));
}

ragged::ArrayGeometry array_geometry(const Reduction& reduction, std::span<const LogicalAxis> kept,
                                     std::size_t array, bool by_slots) {
  const Footprint& footprint = reduction.footprint_of(array);
  return {.origin = footprint.lowest,
          .extent = field(footprint.extent()),
          .row_stride = reduced_axis_of(reduction).strides.at(array),
          .by_slots = by_slots,
          .staged_row_bytes = 0,
          .columns = walk_of(kept, [&](const LogicalAxis& axis) {
            return std::pair(axis.strides.at(array), i64{0});
          })};
}

LaunchShape shape_of_blocks(i64 blocks, i64 threads, const DeviceInfo& device) {
  const i64 layers = ceil_div(blocks, device.max_blocks);
  return {.grid = {static_cast<std::uint32_t>(ceil_div(blocks, layers)),
                   static_cast<std::uint32_t>(layers), 1},
          .threads = static_cast<std::uint32_t>(threads),
          .early_start = device.early_start};
}

double streaming_us(const Request& request) {
  constexpr double launches_us = 6;
  const Reduction& reduction = request.reduction;
  const Computation& computation = reduction.computation;
  double bytes = gpu::real(reduction.outputs) * gpu::real(output_bytes(computation));
  if (reduction.list) {
    for (const ListedTensor& tensor : reduction.list->tensors)
      bytes += gpu::real(tensor.count * static_cast<i64>(size_of(tensor.type)));
  } else {
    for (std::size_t i = 0; i < reduction.arrays(); ++i)
      bytes += gpu::real(reduction.distinct_bytes(i));
  }
  return launches_us + bytes / (1000 * request.device.gigabytes_per_second);
}

std::vector<bool> widths_for(const Request& request, bool needs_wide) {
  if (needs_wide || !request.search.both_widths) return {needs_wide};
  return {false, true};
}

}  // namespace dynreduce::segments

std::span<const dynreduce::Solver* const> dynreduce::gpu_segment_solvers() {
  static const std::array solvers{&segments::staged_segments_solver(),
                                  &segments::column_segments_solver()};
  return solvers;
}
