// Sharing each output among several blocks, and joining their states again.
#pragma once

#include <algorithm>
#include <array>
#include <limits>
#include <span>
#include <vector>

#include "plan/gpu/cost.hpp"
#include "plan/gpu/request.hpp"

namespace dynreduce::gpu {

/// A launch before it is split.
struct Unsplit {
  i64 blocks = 1;
  /// What is shared out, and the amount of which each split gets a multiple.
  i64 items = 1;
  i64 unit = 1;
  /// The most items that one split may take, by max_chain.
  i64 most_per_split = 1;
  /// The fewest that are worth a split of their own.
  i64 fewest_per_split = 1;
  /// The states that one block sends to its cluster; 0 where it cannot join one.
  i64 cluster_states = 0;
  /// Without an inbox.
  i64 shared_bytes = 0;
  i64 inbox_offset = 0;
};

/// A number of splits. A second launch can always join them.
struct Split {
  i64 splits;
  bool in_cluster;
};

inline bool keeps_busy(const GpuRequest& request, i64 blocks) {
  return 2 * blocks >= i64{3} * request.device.processors;
}

/// The splits worth weighing, from fewest to most.
class SplitList {
 public:
  SplitList(const GpuRequest& request, const Unsplit& unsplit);

  [[nodiscard]] std::span<const Split> splits() const { return {splits_.data(), size_}; }

 private:
  std::array<Split, 16> splits_;
  std::size_t size_ = 0;
};

i64 items_per_split(i64 items, i64 splits, i64 unit);

/// Adds what joining costs to the first launch's work, and returns the time of all launches.
double estimate_with_join(const GpuRequest& request, Work work, const Choice& choice,
                          i64 cluster_states);

/// Adds the choice with each split that is worth weighing. `work_of(choice)` is its first launch's.
template <class WorkOf>
void weigh_splits(const GpuRequest& request, const Unsplit& unsplit, Choice choice,
                  const WorkOf& work_of, Choices& choices) {
  const SplitList list(request, unsplit);
  double previous_us = std::numeric_limits<double>::infinity();
  for (const Split& split : list.splits()) {
    double best_us = std::numeric_limits<double>::infinity();
    choice.splits = split.splits;
    const Work work = work_of(choice);
    for (const bool cluster : {true, false}) {
      if (cluster && !split.in_cluster) continue;
      choice.cluster = cluster;
      choice.estimated_us = estimate_with_join(request, work, choice, unsplit.cluster_states);
      choices.add(choice);
      best_us = std::min(best_us, choice.estimated_us);
    }
    // For a small input, once more splits have made it slower, still more will too.
    if (!request.is_large() && best_us > request.limits.worsening_ratio * previous_us) return;
    // More splits gain little once every processor has blocks.
    if (keeps_busy(request, unsplit.blocks * split.splits) && choices.outclass(best_us)) return;
    previous_us = best_us;
  }
}

/// What the first launch of a schedule needs to know of the rest.
template <int MaxAxes>
struct Joined {
  Outlet outlet;
  kernels::OutputMap<MaxAxes> map;
  LaunchShape shape;
  /// The merge launches, if any, and their workspace.
  Schedule rest;

  Schedule after(Signature signature, std::vector<std::uint64_t> geometry) && {
    rest.launches.insert(rest.launches.begin(), {std::move(signature), shape, std::move(geometry)});
    return std::move(rest);
  }
};

template <int MaxAxes>
Joined<MaxAxes> join(const GpuRequest& request, const Choice& choice, const Unsplit& unsplit);

template <int MaxAxes>
Variant merge_variant(bool wide);

LaunchShape shape_of(const GpuRequest& request, i64 blocks, i64 splits, i64 threads,
                     i64 shared_bytes);

/// The schedule of a choice that has no splits.
Schedule single_launch(const GpuRequest& request, const Choice& choice, i64 blocks,
                       i64 shared_bytes, std::vector<std::uint64_t> geometry);

/// For a choice whose width is the threads of a team.
Teams teams_of(const GpuRequest& request, const Choice& choice, const Unsplit& unsplit);

/// What merge_waves needs.
i64 team_shared_bytes(const GpuRequest& request, i64 threads, i64 lanes);

/// The cache lines that one load of a wave touches, where each lane of a team takes so many bytes.
double lines_per_load(const GpuRequest& request, i64 lanes, i64 bytes);

/// The steps and instructions with which a team merges its states and stores the result.
void add_team_closing(const GpuRequest& request, i64 lanes, Work& work);

}  // namespace dynreduce::gpu
