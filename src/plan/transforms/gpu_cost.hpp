// The model by which the launches of transforms are compared.
#pragma once

#include <algorithm>

#include "plan/transforms/gpu_slotting.hpp"

namespace dynreduce::transforms {

/// What one launch asks of the device.
struct MapWork {
  i64 blocks;
  i64 threads;
  int registers;
  i64 shared_bytes = 0;
  /// Those that move, and those that could have in the time that small pieces cost.
  double bytes = 0;
  /// Of each thread.
  double instructions;
  /// From the start of a block to its end, with nothing else in the way.
  double life_us;
  i64 cluster = 1;

  /// On one processor.
  [[nodiscard]] i64 resident_blocks(const DeviceInfo& device) const;
};

double estimated_us(const MapWork& work, const DeviceInfo& device);

/// The bytes of the sectors that the input touches, over its own.
double input_spread(const Layout& layout, const MapDemands& demands);

/// A transform in one launch. In its Choice, `width` is the columns and `depth` the lanes of
/// MapShape. `reach` is the rounds that wait on the shelf, or where a block's elements pass through
/// shared memory, its outputs.
struct MapLaunch {
  const Request& request;
  const MapDemands& demands;
  const Walks& walks;
  Slotting slotting;
  const Choice& choice;

  [[nodiscard]] i64 columns() const { return choice.width; }
  [[nodiscard]] i64 lanes() const { return choice.depth; }
  [[nodiscard]] bool is_staged() const { return passes_through_shared_memory(slotting); }
  [[nodiscard]] i64 teams() const { return choice.threads / lanes(); }
  [[nodiscard]] i64 block_outputs() const { return is_staged() ? choice.reach : teams(); }
  [[nodiscard]] i64 output_blocks() const;
  [[nodiscard]] i64 items_per_split() const {
    return round_up(ceil_div(std::max<i64>(walks.item_count(), 1), choice.splits), lanes());
  }
  [[nodiscard]] i64 thread_items() const { return items_per_split() / lanes(); }
  [[nodiscard]] i64 rounds() const { return ceil_div(thread_items(), choice.variant.loads); }
  [[nodiscard]] i64 shelved_rounds() const { return is_staged() ? 0 : choice.reach; }
  [[nodiscard]] i64 shelf_bytes_per_round() const {
    return choice.threads * choice.variant.loads * walks.vector * demands.reduced_bytes;
  }
  /// Of one team, in one block.
  [[nodiscard]] i64 waves() const {
    return lanes() / std::clamp<i64>(request.device.wave_width / columns(), 1, lanes());
  }
  [[nodiscard]] i64 block_reductions() const { return teams() * demands.width(slotting); }
  /// Whether a team's states meet in shared memory.
  [[nodiscard]] bool meets() const { return waves() > 1 || choice.cluster; }
  /// The threads that merge the states which one reduction has in shared memory.
  [[nodiscard]] i64 helpers() const;
  /// As shelf.h, meeting.h and short_rows.h in kernel_templates/gpu/transforms/ lay it out.
  [[nodiscard]] i64 shared_bytes() const;

  [[nodiscard]] kernels::MapShape shape() const;
  [[nodiscard]] double estimated_us() const;
};

}  // namespace dynreduce::transforms
