// Reducing a tensor piece by piece: in several processes, on several devices, or one after another.
// docs/states.md has the rules, and the layout of the bytes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "dynreduce/engine.hpp"
#include "dynreduce/export.h"

namespace dynreduce {

/// Where a problem's input lies in a larger tensor. It may be cut along any axes, and be empty.
/// With operands, both lists are of the shape to which all the arrays broadcast.
struct Shard {
  /// The whole tensor's, one for each axis. None means those of the input.
  std::vector<std::int64_t> whole_lengths{};
  /// Where the input starts along each axis. None means 0 for all.
  std::vector<std::int64_t> offsets{};
  /// Added to every index: for a tensor that follows others, how many elements those reduce.
  std::int64_t first_index = 0;
};

namespace detail {
class ShardSteps;
}  // namespace detail

/// The three steps of a sharded reduction, with their kernels loaded. States are plain bytes in the
/// device's memory, and the same on every back end. Copies are cheap, and threads may share one.
///
///     const ShardPlan plan = engine.prepare(problem, {.whole_lengths = {n}, .offsets = {start}});
///     plan.reduce(x, mine);
///     plan.merge(std::array<ConstBuffer, 2>{mine, theirs}, mine);
///     plan.finish(mine, {.values = y});
class DYNREDUCE_API ShardPlan {
 public:
  /// States must be aligned to this many bytes, and their size is a multiple of it.
  static constexpr std::size_t states_alignment = 8;

  /// The same for all plans whose states can be merged.
  [[nodiscard]] std::size_t states_bytes() const;

  /// For `reduce`, and aligned like a Plan's.
  [[nodiscard]] std::size_t workspace_bytes() const;

  /// Queues the reduction of the shard, which overwrites all of `states`. Without a workspace it
  /// takes one from a stream-ordered pool; with one, it can be captured in a graph. `parameters`
  /// has the values for all user-defined operations, one operation's after another's, and so has
  /// `whole_parameters`.
  void reduce(ConstBuffer input, Buffer states, Buffer workspace = {}, Stream stream = nullptr,
              std::span<const double> parameters = {},
              std::span<const std::int64_t> whole_parameters = {},
              std::span<const ConstBuffer> operands = {}) const;

  /// Queues the merging of the parts, from the first to the last. `merged` may be one of them.
  /// With no parts it gives the states of no elements.
  ///
  /// Parts may come from any plan with the same operations, mode, accumulators and output lengths,
  /// whatever its input. Others are refused before anything is written. To check them, a GPU waits
  /// for the stream's earlier work.
  void merge(std::span<const ConstBuffer> parts, Buffer merged, Stream stream = nullptr) const;

  /// Queues the writing of the whole tensor's results, with one Output for each operation. It
  /// checks the states as `merge` does. Indices over no elements at all are refused, and so are
  /// those that their type cannot hold.
  void finish(ConstBuffer states, std::span<const Output> outputs, Stream stream = nullptr) const;
  void finish(ConstBuffer states, const Output& output, Stream stream = nullptr) const {
    finish(states, std::span(&output, 1), stream);
  }

 private:
  friend struct detail::Access;
  explicit ShardPlan(std::shared_ptr<const detail::ShardSteps> steps);

  std::shared_ptr<const detail::ShardSteps> steps_;
};

}  // namespace dynreduce
