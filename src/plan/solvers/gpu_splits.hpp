// Sharing each output among several blocks, and joining their states again.
#pragma once

#include <vector>

#include "plan/solvers/gpu_cost.hpp"
#include "plan/solvers/gpu_task.hpp"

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
  /// Outputs of one block, and its shared memory; 0 outputs where the kernel has no clusters.
  i64 cluster_outputs = 0;
  i64 shared_bytes = 0;
};

struct Split {
  i64 splits = 1;
  bool cluster = false;

  bool operator==(const Split&) const = default;
};

/// The splits worth weighing. It clears `found` first.
void list_splits(const Job& job, const Unsplit& unsplit, std::vector<Split>& found);

i64 items_per_split(i64 items, i64 splits, i64 unit);

/// Adds what joining costs to the first launch's work, and returns the time of all launches.
double estimate_with_join(const Job& job, Work work, const Split& split, i64 block_outputs);

/// What the first launch of a schedule needs to know of the rest.
template <int MaxAxes>
struct Joined {
  Outlet<MaxAxes> outlet;
  LaunchShape shape;
  /// The merge launches, if any, and their workspace.
  Schedule rest;

  template <class Geometry>
  Schedule after(Signature signature, const Geometry& geometry) && {
    rest.launches.insert(rest.launches.begin(), {std::move(signature), shape, words_of(geometry)});
    return std::move(rest);
  }
};

template <int MaxAxes>
Joined<MaxAxes> join(const Job& job, const Choice& choice, const Unsplit& unsplit);

template <int MaxAxes>
Variant merge_variant(bool wide);

LaunchShape shape_of(const Job& job, i64 blocks, i64 splits, i64 threads, i64 shared_bytes);

/// The schedule of a choice that has no splits.
Schedule single_launch(const Job& job, const Choice& choice, i64 blocks, i64 shared_bytes,
                       std::vector<std::uint64_t> geometry);

/// What merge_in_block needs.
i64 team_shared_bytes(const Job& job, i64 threads, i64 lanes);

/// The steps and instructions with which a team merges its states and stores the result.
void add_team_closing(const Job& job, i64 lanes, Work& work);

}  // namespace dynreduce::gpu
