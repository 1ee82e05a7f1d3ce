// The model by which the launches of transforms are compared.
#pragma once

#include <algorithm>

#include "plan/transforms/gpu_slotting.hpp"

namespace dynreduce::transforms {

/// In a Choice of these solvers, `width` is the columns and `depth` the lanes of MapShape.
struct MapLaunch {
  const Request& request;
  const MapDemands& demands;
  const Walks& walks;
  Slotting slotting;
  const Choice& choice;
  /// False for a second stage.
  bool reduces;

  [[nodiscard]] i64 columns() const { return choice.width; }
  [[nodiscard]] i64 lanes() const { return choice.depth; }
  [[nodiscard]] i64 block_outputs() const { return choice.threads / lanes(); }
  [[nodiscard]] i64 output_blocks() const {
    return ceil_div(walks.output_count(), block_outputs());
  }
  [[nodiscard]] i64 items_per_split() const {
    return round_up(ceil_div(std::max<i64>(walks.item_count(), 1), choice.splits), lanes());
  }
  [[nodiscard]] i64 thread_items() const { return items_per_split() / lanes(); }
  [[nodiscard]] i64 rounds() const { return ceil_div(thread_items(), choice.variant.loads); }
  /// Of one team, in one block.
  [[nodiscard]] i64 waves() const {
    return lanes() / std::clamp<i64>(request.device.wave_width / columns(), 1, lanes());
  }
  [[nodiscard]] i64 block_reductions() const { return block_outputs() * demands.width(slotting); }
  /// Whether a team's states meet in shared memory.
  [[nodiscard]] bool meets() const { return reduces && (waves() > 1 || choice.cluster); }
  /// The threads that merge the states which one reduction has in shared memory.
  [[nodiscard]] i64 helpers() const;
  /// As meeting.h and short_rows.h in kernel_templates/gpu/transforms/ lay it out.
  [[nodiscard]] i64 shared_bytes() const;

  [[nodiscard]] kernels::MapShape shape() const;
  [[nodiscard]] double estimated_us() const;
};

}  // namespace dynreduce::transforms
