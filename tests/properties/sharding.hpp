// Cuts a trial into shards, and takes their states through the three steps on any devices.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "dynreduce/shards.hpp"
#include "support/rig.hpp"
#include "support/trial.hpp"

namespace dynreduce::test {

using StatesBytes = std::vector<std::byte>;

/// A box of a whole tensor, read in place.
struct Piece {
  Problem problem;
  Shard shard;
  /// In each array, from the whole's first element to its own.
  PerArray<i64> distances{};
};

Piece piece_of(const Problem& whole, const std::vector<i64>& offsets,
               const std::vector<i64>& lengths);

/// Up to 8 pieces, some of them empty, cut along any axes and in any order.
std::vector<Piece> random_tiling(Random& random, const Problem& whole);

/// Takes each step on one device, with states that come from and go to the host. Every buffer has
/// its exact size, and starts as new poison.
class Sharder {
 public:
  /// With a focus, shards go through that kernel where it can take them, and else through the
  /// solver that takes all. That saves compiles. Without one, the planner chooses.
  Sharder(const Engine& engine, std::optional<Focus> focus) : engine_(engine), focus_(focus) {}

  /// Every shard goes through one kernel.
  static Sharder frugal(const Engine& engine) { return {engine, Focus{}}; }

  [[nodiscard]] ShardPlan prepare(Random& random, const Piece& piece);

  [[nodiscard]] StatesBytes reduce(Random& random, const Trial& trial, const Piece& piece);

  /// In one call, from buffers that lie apart or side by side, perhaps into one of them.
  [[nodiscard]] StatesBytes merge(Random& random, const Problem& whole,
                                  const std::vector<StatesBytes>& parts);

  /// In a random order and grouping.
  [[nodiscard]] StatesBytes merge_anyhow(Random& random, const Problem& whole,
                                         std::vector<StatesBytes> parts);

  [[nodiscard]] std::vector<HostOutput> finish(const Trial& trial, const StatesBytes& states);

  /// The ordinary call, with no states.
  [[nodiscard]] std::vector<HostOutput> reduce_whole(Random& random, const Trial& trial);

  /// Shards that went through the focus's kernel.
  int focused = 0;

 private:
  [[nodiscard]] Schedule schedule(Random& random, const Reduction& reduction,
                                  const DeviceInfo& device);

  Engine engine_;
  std::optional<Focus> focus_;
};

}  // namespace dynreduce::test
