// The states that a caller gives to `merge` or `finish`.
#pragma once

#include <cstdint>
#include <list>
#include <span>
#include <vector>

#include "api/pooled_workspace.hpp"
#include "dynreduce/engine.hpp"
#include "shards/steps.hpp"

namespace dynreduce {

/// Refuses parts that are not states of the plan. Copies in the present format stand in for those
/// of an older one, and serve the work that is queued on the stream while this lives.
class CheckedParts {
 public:
  CheckedParts(const detail::ShardSteps& steps, std::span<const ConstBuffer> given, Stream stream);

  [[nodiscard]] std::span<const ConstBuffer> parts() const { return parts_; }
  /// The highest of theirs.
  [[nodiscard]] std::uint64_t index_end() const { return index_end_; }

 private:
  std::vector<ConstBuffer> parts_;
  std::list<PooledWorkspace> copies_;
  std::uint64_t index_end_ = 0;
};

using PartStarts = std::array<const void*, detail::Parts::max_listed>;

/// Takes as many of the first parts as one launch can, after `earlier` if that is not null.
detail::Parts next_parts(std::span<const ConstBuffer>& parts, const void* earlier,
                         PartStarts& starts);

}  // namespace dynreduce
