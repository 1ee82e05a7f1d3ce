#pragma once

#include <cstdint>
#include <vector>

#include "shards/steps.hpp"

namespace dynreduce {

/// The steps of a sharded reduction on records with no header, which never wait for a GPU. Nothing
/// is checked: the caller has compared the ranks' problems, and sized the buffers.
class RecordPlan {
 public:
  /// How Python holds pointers and streams.
  using Address = std::uintptr_t;

  RecordPlan(const Engine& engine, const Problem& problem, std::vector<std::int64_t> whole_lengths,
             std::vector<std::int64_t> offsets, std::int64_t first_index);

  [[nodiscard]] std::size_t record_bytes() const { return steps_.header().record_bytes(); }
  [[nodiscard]] std::size_t workspace_bytes() const { return steps_.workspace_bytes(); }

  /// `arrays` has the input, and then each operand. For a list, it has each tensor.
  void reduce(std::span<const ConstBuffer> arrays, Address records, Address workspace,
              const std::vector<double>& reals, const std::vector<std::int64_t>& wholes,
              Address stream) const;

  /// The parts lie back to back, with a record for each of `outputs`.
  void merge(Address first, std::size_t count, std::int64_t outputs, Address merged,
             Address stream) const;

  /// `results` has each operation's values, then its indices if it has any.
  void finish(Address first, std::size_t count, std::ptrdiff_t stride,
              const std::vector<Address>& results, const std::vector<double>& reals,
              const std::vector<std::int64_t>& wholes, Address stream) const;

 private:
  detail::ShardSteps steps_;
};

}  // namespace dynreduce
