#include <algorithm>
#include <cstdint>
#include <limits>
#include <utility>

#include "api/buffer_checks.hpp"
#include "api/pooled_workspace.hpp"
#include "core/errors.hpp"
#include "dynreduce/shards.hpp"
#include "shards/steps.hpp"

namespace dynreduce {
namespace {

using detail::Parts;
using detail::ShardSteps;
using PartStarts = std::array<const void*, Parts::max_listed>;

std::uintptr_t address_of(ConstBuffer part) { return reinterpret_cast<std::uintptr_t>(part.data); }

/// As many of the first parts as one launch takes, after `earlier` if that is not null.
Parts next_parts(std::span<const ConstBuffer>& parts, const void* earlier, PartStarts& starts) {
  if (earlier == nullptr && parts.size() > 1) {
    const std::uintptr_t stride = address_of(parts[1]) - address_of(parts[0]);
    const auto uneven = [&](ConstBuffer a, ConstBuffer b) {
      return address_of(b) - address_of(a) != stride;
    };
    if (stride != 0 && std::ranges::adjacent_find(parts, uneven) == parts.end()) {
      starts[0] = parts[0].data;
      return {std::span(starts).first(1), std::exchange(parts, {}).size(),
              static_cast<std::ptrdiff_t>(stride)};
    }
  }
  std::size_t count = 0;
  if (earlier != nullptr) starts.at(count++) = earlier;
  for (; count < starts.size() && !parts.empty(); parts = parts.subspan(1)) {
    starts.at(count++) = parts.front().data;
  }
  return {std::span(starts).first(count)};
}

/// The parts' headers, one after another, as far as each has one.
std::vector<std::uint64_t> fetch_headers(const ShardSteps& steps,
                                         std::span<const ConstBuffer> parts, Stream stream) {
  const StatesHeader& header = steps.header();
  std::vector<std::uint64_t> words(parts.size() * header.words().size());
  const auto is_short = [&](ConstBuffer part) { return part.bytes < header.bytes(); };
  if (parts.size() < 2 || std::ranges::any_of(parts, is_short)) {
    for (std::size_t i = 0; i < parts.size(); ++i) {
      steps.device().fetch(stream, &words[i * header.words().size()], parts[i].data,
                           std::min(parts[i].bytes, header.bytes()));
    }
    return words;
  }
  // Each fetch is a round trip, which costs far more than a launch.
  const PooledWorkspace gathered(steps.device(), stream, parts.size() * header.bytes());
  auto* next = static_cast<std::byte*>(gathered.buffer().data);
  for (PartStarts starts; !parts.empty();) {
    const Parts some = next_parts(parts, nullptr, starts);
    steps.gather_headers(some, next, stream);
    next += some.count * header.bytes();
  }
  steps.device().fetch(stream, words.data(), gathered.buffer().data, gathered.buffer().bytes);
  return words;
}

/// Refuses parts that are not states of this plan. Returns the highest of their index ends.
std::uint64_t check_parts(const ShardSteps& steps, std::span<const ConstBuffer> parts,
                          Stream stream) {
  const auto name = [&](std::size_t i) {
    return parts.size() == 1 ? "the states" : fmt::format("the states of part {}", i);
  };
  for (std::size_t i = 0; i < parts.size(); ++i) {
    if (parts[i].data == nullptr) {
      refuse("{} are null; they need {} bytes", name(i), steps.header().states_bytes());
    }
    if (address_of(parts[i]) % ShardPlan::states_alignment != 0) {
      refuse("{} at {} are misaligned; they need a multiple of {} bytes", name(i), parts[i].data,
             ShardPlan::states_alignment);
    }
  }
  const bool on_gpu = steps.device().info().is_gpu();
  const auto fetched = on_gpu ? fetch_headers(steps, parts, stream) : std::vector<std::uint64_t>();
  std::uint64_t index_end = 0;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const auto* const header = on_gpu ? &fetched[i * steps.header().words().size()]
                                      : static_cast<const std::uint64_t*>(parts[i].data);
    const std::string mismatch = steps.header().mismatch(header, parts[i].bytes);
    if (!mismatch.empty()) refuse("{} {}", name(i), mismatch);
    index_end = std::max(index_end, StatesHeader::index_end_of(header));
  }
  return index_end;
}

void check_indices_exist(const Reduction& whole, std::uint64_t index_end) {
  if (!whole.computation.tracks_positions() || whole.outputs == 0) return;
  if (index_end == 0) {
    refuse("the states are of no elements, and so have no index; merge in a shard that has some");
  }
  constexpr std::uint64_t most = std::numeric_limits<i64>::max();
  check_indices_fit(whole.computation, static_cast<i64>(std::min(index_end, most)));
}

}  // namespace

ShardPlan Engine::prepare(const Problem& problem, const Shard& shard) const {
  return detail::Access::plan_of(std::make_shared<ShardSteps>(*this, problem, shard));
}

ShardPlan::ShardPlan(std::shared_ptr<const ShardSteps> steps) : steps_(std::move(steps)) {}

std::size_t ShardPlan::states_bytes() const { return steps_->header().states_bytes(); }

std::size_t ShardPlan::workspace_bytes() const { return steps_->workspace_bytes(); }

void ShardPlan::reduce(ConstBuffer input, Buffer states, Buffer workspace, Stream stream,
                       std::span<const double> parameters) const {
  const bool pooled = workspace.data == nullptr;
  check_shard_buffers(steps_->placement().own, input, states, states_bytes(), workspace,
                      pooled ? 0 : workspace_bytes());
  const PooledWorkspace pool(steps_->device(), stream, pooled ? workspace_bytes() : 0);
  steps_->reduce(input.data, states.data, pooled ? pool.buffer().data : workspace.data, parameters,
                 stream);
}

void ShardPlan::merge(std::span<const ConstBuffer> parts, Buffer merged, Stream stream) const {
  const std::uint64_t index_end = check_parts(*steps_, parts, stream);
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
  check_indices_exist(whole, check_parts(*steps_, {&states, 1}, stream));
  check_finish_buffers(whole, states, states_bytes(), outputs);
  const void* const records = static_cast<const std::byte*>(states.data) + steps_->header().bytes();
  steps_->finish_records({{&records, 1}}, outputs, stream);
}

}  // namespace dynreduce
