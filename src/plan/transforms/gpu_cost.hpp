// The shape and the cost of a transform in one launch.
#pragma once

#include <algorithm>

#include "plan/transforms/gpu_slotting.hpp"

namespace dynreduce::transforms {

/// In its Choice, `width` is the columns and `depth` the lanes of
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

/// Gives each choice the estimate of its MapLaunch. The slotting must suit the request.
void estimate_launches(const Request& request, Slotting slotting, std::span<Choice> choices);

}  // namespace dynreduce::transforms
