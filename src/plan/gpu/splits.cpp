#include "plan/gpu/splits.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "plan/walks.hpp"

namespace dynreduce::gpu {
namespace {

constexpr Family tuned_merge = gpu_family({.name = "merge",
                                           .header = "gpu/merge.h",
                                           .kernel = "gpu::TunedMergeKernel",
                                           .loads_states = true});
constexpr Family general_merge = gpu_family({.name = "general-merge",
                                             .header = "gpu/merge.h",
                                             .kernel = "gpu::GeneralMergeKernel",
                                             .loads_states = true});

constexpr i64 max_grid_rows = 65535;
/// The most batches that one thread of a merge takes. More splits than that take further launches.
constexpr i64 max_merge_chain = 16;
/// More splits are not worth their workspace, unless accuracy asks for them.
constexpr i64 ample_workspace_bytes = 8 << 20;

/// Rounds up to a number that the grid's second and third dimensions can multiply to.
i64 fit_to_grid(i64 splits) {
  return splits <= max_grid_rows ? splits : round_up(splits, ceil_div(splits, max_grid_rows));
}

i64 shared_bytes_with_inbox(const GpuRequest& request, const Unsplit& unsplit, i64 splits) {
  return unsplit.inbox_offset + inbox_header_bytes +
         splits * unsplit.cluster_states * request.state_bytes;
}

/// Partial states are stored output by output where that lets a wide team read them at once, and
/// they are too few for their scattered writes to matter. Otherwise they are stored split by split.
bool stored_by_output(const GpuRequest& request, i64 splits) {
  constexpr i64 few_states = 48 << 10;
  return splits > 4 * gather_batch &&
         (request.reduction.outputs * splits <= few_states || request.reduction.outputs < 32);
}

/// One merge launch, which leaves `splits` states of each output's `states`.
struct Merge {
  i64 lanes;
  i64 threads;
  i64 blocks;
  i64 splits;
};

Merge merge_of(const GpuRequest& request, i64 states) {
  const i64 batches = power_of_two_above(ceil_div(states, gather_batch));
  // Few lanes leave a wave enough neighbouring outputs to read whole sectors.
  const i64 lanes =
      std::min({max_threads, batches,
                stored_by_output(request, states) ? batches : std::max<i64>(4, batches / 4)});
  const i64 threads = std::max<i64>(lanes, 128);
  // A whole block's further batches take longer than another launch does.
  const i64 chain = lanes == max_threads ? 2 : max_merge_chain;
  const i64 most = std::min(request.limits.merged_states, lanes * gather_batch * chain);
  return {lanes, threads,
          std::min(ceil_div(request.reduction.outputs * lanes, threads), request.device.max_blocks),
          fit_to_grid(ceil_div(states, most))};
}

Partials partials_at(const GpuRequest& request, std::size_t byte_offset, i64 splits) {
  const bool by_output = stored_by_output(request, splits);
  return {byte_offset / workspace_unit, field(by_output ? splits : 1),
          field(by_output ? 1 : request.reduction.outputs)};
}

/// To the outputs, unless there are several splits to keep apart.
Outlet outlet_for(const GpuRequest& request, i64 splits, const Partials& partials) {
  return {.cluster = {},
          .partial = splits > 1,
          .mapped = splits == 1 && !request.layout.packed_output(),
          .places = splits > 1 ? partials : Partials{0, 1, 0},
          .totals = totals_of(request.reduction)};
}

}  // namespace

i64 items_per_split(i64 items, i64 splits, i64 unit) {
  return ceil_div(std::max<i64>(items, 1), splits * unit) * unit;
}

// NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): only added splits are read.
SplitList::SplitList(const GpuRequest& request, const Unsplit& unsplit) {
  const i64 items = std::max<i64>(unsplit.items, 1);
  const i64 fewest = ceil_div(items, round_down(unsplit.most_per_split, unsplit.unit));
  const SearchLimits& limits = request.limits;
  const i64 worthwhile =
      items / std::min(limits.split_units * unsplit.unit, unsplit.fewest_per_split);
  const i64 most =
      std::max(fewest, std::min(worthwhile, ample_workspace_bytes / request.state_bytes /
                                                request.reduction.outputs));
  const i64 useful_cluster =
      request.is_large() ? limits.large_input_cluster : request.device.max_cluster;
  const i64 max_cluster =
      unsplit.cluster_states > 0 ? std::min<i64>(useful_cluster, request.device.max_cluster) : 1;

  i64 last = 0;
  const auto aim_for = [&](i64 wanted) {
    wanted = std::clamp(wanted, fewest, most);
    if (wanted == std::exchange(last, wanted)) return;
    const i64 splits = fit_to_grid(ceil_div(items, items_per_split(items, wanted, unsplit.unit)));
    if (std::ranges::find(this->splits(), splits, &Split::splits) != this->splits().end()) return;
    const bool cluster =
        splits > 1 && splits <= max_cluster &&
        shared_bytes_with_inbox(request, unsplit, splits) <= request.device.shared_bytes_per_block;
    splits_.at(size_++) = {splits, cluster};
  };
  const bool starved = unsplit.blocks < request.device.processors / 2 &&
                       request.input_bytes() > limits.lone_block_bytes * unsplit.blocks;
  if (!starved || most == fewest) aim_for(1);
  if (most == fewest) return;
  for (const i64 blocks_each : request.is_large() ? limits.large_fills : limits.small_fills) {
    if (blocks_each == 0) break;
    if (blocks_each == 1 && request.input_bytes() > limits.lone_wave_bytes) continue;
    const i64 wanted = blocks_each * request.device.processors / unsplit.blocks;
    if (!request.is_large() && last < max_cluster && wanted > max_cluster) aim_for(max_cluster);
    aim_for(wanted);
  }
  for (const i64 wanted : limits.further_splits) aim_for(wanted);
}

double estimate_with_join(const GpuRequest& request, Work work, const Choice& choice,
                          i64 cluster_states) {
  const i64 outputs = request.reduction.outputs;
  work.blocks *= choice.splits;
  if (choice.splits > 1 && !choice.cluster) {
    work.bytes += real(outputs * choice.splits * request.state_bytes);
    return estimate_us(work, choice.variant, request) + estimate_merge_us(request, choice.splits);
  }
  work.bytes += real(outputs * request.output_bytes);
  work.scattered_writes = request.scattered_writes;
  if (choice.cluster) {
    work.cluster = choice.splits;
    work.shared_bytes += choice.splits * cluster_states * request.state_bytes;
    const i64 batches = ceil_div(choice.splits, 4);
    work.closing_steps += cluster_states * batches <= work.threads
                              ? 1 + log2_up(batches) / 2.0
                              : real(ceil_div(cluster_states, work.threads) * batches);
  }
  return estimate_us(work, choice.variant, request);
}

template <int MaxAxes>
Variant merge_variant(bool wide) {
  return {.family = MaxAxes == tuned_axes ? &tuned_merge : &general_merge,
          .loads = gather_batch,
          .wide = wide};
}

template <int MaxAxes>
Joined<MaxAxes> join(const GpuRequest& request, const Choice& choice, const Unsplit& unsplit) {
  Partials source = partials_at(request, 0, choice.splits);
  Joined<MaxAxes> joined{
      .outlet = outlet_for(request, choice.cluster ? 1 : choice.splits, source),
      .map = output_map<MaxAxes>(request.reduction, request.layout, request.wide),
      .shape = shape_of(request, unsplit.blocks, choice.splits, choice.threads,
                        choice.cluster ? shared_bytes_with_inbox(request, unsplit, choice.splits)
                                       : unsplit.shared_bytes),
      .rest = {}};
  if (choice.cluster) {
    joined.shape.cluster = static_cast<std::uint32_t>(choice.splits);
    joined.outlet.cluster = {field(choice.splits), field(unsplit.inbox_offset)};
    return joined;
  }
  std::size_t& workspace_bytes = joined.rest.workspace_bytes;
  for (i64 states = choice.splits; states > 1;) {
    const Merge merge = merge_of(request, states);
    workspace_bytes +=
        round_up(request.reduction.outputs * states * request.state_bytes, workspace_unit);
    const Partials target = partials_at(request, workspace_bytes, merge.splits);
    const MergeGeometry<MaxAxes> geometry{
        teams_of(request, {.variant = {}, .width = merge.lanes, .splits = merge.splits},
                 {.items = states}),
        source, outlet_for(request, merge.splits, target), joined.map};
    joined.rest.launches.push_back(
        {request.signature(merge_variant<MaxAxes>(request.wide)),
         shape_of(request, merge.blocks, merge.splits, merge.threads,
                  team_shared_bytes(request, merge.threads, merge.lanes)),
         words_of(geometry)});
    source = target;
    states = merge.splits;
  }
  return joined;
}

template Variant merge_variant<tuned_axes>(bool);
template Variant merge_variant<general_axes>(bool);
template Joined<tuned_axes> join(const GpuRequest&, const Choice&, const Unsplit&);
template Joined<general_axes> join(const GpuRequest&, const Choice&, const Unsplit&);

LaunchShape shape_of(const GpuRequest& request, i64 blocks, i64 splits, i64 threads,
                     i64 shared_bytes) {
  const i64 layers = ceil_div(splits, max_grid_rows);
  return {.grid = {launch_size(blocks), launch_size(splits / layers), launch_size(layers)},
          .threads = launch_size(threads),
          .shared_bytes = launch_size(shared_bytes),
          .early_start = request.device.early_start};
}

Schedule single_launch(const GpuRequest& request, const Choice& choice, i64 blocks,
                       i64 shared_bytes, std::vector<std::uint64_t> geometry) {
  Schedule schedule;
  schedule.launches.push_back({request.signature(choice.variant),
                               shape_of(request, blocks, 1, choice.threads, shared_bytes),
                               std::move(geometry)});
  return schedule;
}

Teams teams_of(const GpuRequest& request, const Choice& choice, const Unsplit& unsplit) {
  const i64 waves =
      choice.width > request.device.wave_width ? choice.width / request.device.wave_width : 0;
  return {.outputs = field(request.reduction.outputs),
          .lane_shift = field(log2_up(choice.width)),
          .items = field(unsplit.items),
          .items_per_split = field(items_per_split(unsplit.items, choice.splits, unsplit.unit)),
          .waves = field(choice.cluster ? waves * choice.splits : waves)};
}

i64 team_shared_bytes(const GpuRequest& request, i64 threads, i64 lanes) {
  if (lanes <= request.device.wave_width) return 0;
  return inbox_header_bytes + threads / request.device.wave_width * request.state_bytes;
}

double lines_per_load(const GpuRequest& request, i64 lanes, i64 bytes) {
  const i64 wave = request.device.wave_width;
  const auto lines_along = [&](bool reduced, i64 threads) {
    const auto axis = std::ranges::find(request.layout.axes, reduced, &Axis::reduced);
    if (axis == request.layout.axes.end()) return 1.0;
    const i64 step = std::max(axis->stride * request.element_bytes, bytes);
    return 1 + real((threads - 1) * std::min(step, cache_line_bytes)) / cache_line_bytes;
  };
  lanes = std::min(lanes, wave);
  return lines_along(true, lanes) * lines_along(false, wave / lanes);
}

void add_team_closing(const GpuRequest& request, i64 lanes, Work& work) {
  const double merges = log2_up(lanes);
  work.closing_steps += merges + (lanes > request.device.wave_width ? 2 : 0);
  work.closing_instructions +=
      merges * (3 + real(request.state_bytes) / 4 + request.effort.per_merge) + 12 +
      request.effort.per_output;
}

}  // namespace dynreduce::gpu
