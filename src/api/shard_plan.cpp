#include <algorithm>
#include <cstdint>
#include <limits>
#include <utility>

#include "api/access.hpp"
#include "api/buffer_checks.hpp"
#include "api/checked_parts.hpp"
#include "api/pooled_workspace.hpp"
#include "core/errors.hpp"
#include "dynreduce/shards.hpp"
#include "shards/steps.hpp"

namespace dynreduce {
namespace {

using detail::Parts;
using detail::ShardSteps;

void check_indices_exist(const Reduction& whole, std::uint64_t index_end) {
  if (!whole.computation.tracks_positions() || whole.outputs == 0) return;
  if (index_end == 0 && !whole.computation.is_masked()) {
    refuse("the states are of no elements, and so have no index; merge in a shard that has some");
  }
  constexpr std::uint64_t most = std::numeric_limits<i64>::max();
  check_indices_fit(whole.computation, static_cast<i64>(std::min(index_end, most)));
}

}  // namespace

ShardPlan Engine::prepare(const Problem& problem, const Shard& shard) const {
  if (problem.list)
    refuse("the problem has a list; a shard is one tensor, so prepare each in turn");
  return detail::Access::plan_of(std::make_shared<ShardSteps>(state_, problem, shard));
}

ShardPlan::ShardPlan(std::shared_ptr<const ShardSteps> steps) : steps_(std::move(steps)) {}

std::size_t ShardPlan::states_bytes() const { return steps_->header().states_bytes(); }

std::size_t ShardPlan::workspace_bytes() const { return steps_->workspace_bytes(); }

void ShardPlan::reduce(ConstBuffer input, Buffer states, Buffer workspace, Stream stream,
                       std::span<const double> parameters,
                       std::span<const std::int64_t> whole_parameters,
                       std::span<const ConstBuffer> operands) const {
  const bool pooled = workspace.data == nullptr;
  check_shard_buffers(steps_->placement().own, input, operands, states, states_bytes(), workspace,
                      pooled ? 0 : workspace_bytes());
  const PooledWorkspace pool(steps_->device(), stream, pooled ? workspace_bytes() : 0);
  steps_->reduce(pointers_to(input, operands), states.data,
                 pooled ? pool.buffer().data : workspace.data, {parameters, whole_parameters},
                 stream);
}

void ShardPlan::merge(std::span<const ConstBuffer> parts, Buffer merged, Stream stream) const {
  const CheckedParts checked(*steps_, parts, stream);
  const std::uint64_t index_end = checked.index_end();
  parts = checked.parts();
  check_merge_buffers(parts, merged, states_bytes());
  PartStarts starts;
  Parts some = next_parts(parts, nullptr, starts);
  // `merged` may be among the parts of a later launch, so only the last may write to it.
  const PooledWorkspace so_far(steps_->device(), stream, parts.empty() ? 0 : states_bytes());
  while (!parts.empty()) {
    steps_->merge(some, so_far.buffer().data, index_end, stream);
    some = next_parts(parts, so_far.buffer().data, starts);
  }
  steps_->merge(some, merged.data, index_end, stream);
}

void ShardPlan::finish(ConstBuffer states, std::span<const Output> outputs, Stream stream) const {
  const Reduction& whole = steps_->placement().whole;
  const CheckedParts checked(*steps_, {&states, 1}, stream);
  states = checked.parts().front();
  check_indices_exist(whole, checked.index_end());
  check_finish_buffers(whole, states, states_bytes(), outputs);
  const void* const records = static_cast<const std::byte*>(states.data) + steps_->header().bytes();
  steps_->finish_records({{&records, 1}}, outputs, stream);
}

}  // namespace dynreduce
