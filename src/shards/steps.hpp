// The launches of a sharded reduction. They trust the states that they are given, and neither
// allocate nor wait. ShardPlan adds the checks.
#pragma once

#include <array>
#include <functional>
#include <optional>
#include <span>

#include "dynreduce/shards.hpp"
#include "jit/loaded.hpp"
#include "plan/planner.hpp"
#include "shards/header.hpp"
#include "shards/placement.hpp"

namespace dynreduce::detail {

/// What one launch merges.
struct Parts {
  /// At most `max_listed`, or only the first if there is a stride.
  std::span<const void* const> starts;
  std::size_t count = starts.size();
  /// In bytes, and a multiple of 8. Unless it is 0, the distance from each part to the next.
  std::ptrdiff_t stride = 0;

  static constexpr std::size_t max_listed = kernels::states::max_listed_parts;
};

/// The values for all user-defined operations, one operation's after another's.
struct ParameterValues {
  std::span<const double> reals{};
  std::span<const std::int64_t> wholes{};
};

class ShardSteps {
 public:
  /// Tests choose other schedules than the best.
  using Planner = std::function<Schedule(const Reduction&, const DeviceInfo&)>;

  ShardSteps(std::shared_ptr<EngineState> engine, const Problem& problem, const Shard& shard,
             const Planner& planner = plan);

  [[nodiscard]] const Placement& placement() const { return placement_; }
  [[nodiscard]] const StatesHeader& header(
      StatesHeader::Format format = StatesHeader::Format::present) const {
    return format == StatesHeader::Format::first ? first_header_ : header_;
  }
  [[nodiscard]] std::size_t workspace_bytes() const { return workspace_bytes_; }
  [[nodiscard]] Device& device() const { return *engine_->device; }

  /// For each operation, an output that has only its share of all the parameters.
  [[nodiscard]] std::array<Output, max_operations> outputs_with(ParameterValues parameters) const;

  void reduce(const PerArray<const void*>& arrays, void* states, void* workspace,
              ParameterValues parameters, Stream stream) const {
    write_shard(arrays, states, true, workspace, parameters, stream);
  }

  /// `merged` gets a header with this index end, and may be one of the parts.
  void merge(const Parts& parts, void* merged, std::uint64_t index_end, Stream stream) const;

  /// Writes states of format 1 anew, in the present format.
  void upgrade(const void* older, void* states, Stream stream) const;

  /// Copies each part's header to `headers`, one after another.
  void gather_headers(const Parts& parts, void* headers, Stream stream) const;

  // These three take bare records, with no header before them.

  void reduce_records(const PerArray<const void*>& arrays, void* records, void* workspace,
                      ParameterValues parameters, Stream stream,
                      const TensorBuffers& tensors = {}) const {
    write_shard(arrays, records, false, workspace, parameters, stream, tensors);
  }

  /// For any number of outputs, not only the whole's.
  void merge_records(const Parts& parts, void* merged, i64 outputs, Stream stream) const;

  /// Merges the parts, and writes the whole's results.
  void finish_records(const Parts& parts, std::span<const Output> outputs, Stream stream) const;

 private:
  using Geometry = kernels::states::Geometry;

  void write_shard(const PerArray<const void*>& inputs, void* target, bool with_header,
                   void* workspace, ParameterValues parameters, Stream stream,
                   const TensorBuffers& tensors = {}) const;
  /// Where each operation's unfinished states go, with its share of the parameters.
  [[nodiscard]] std::array<Output, max_operations> arrays_in(void* workspace,
                                                             ParameterValues parameters) const;
  [[nodiscard]] Geometry geometry_of(kernels::states::Step step, const Parts& parts, void* target,
                                     i64 items) const;
  void add_header(Geometry& geometry, std::uint64_t index_end) const;
  /// Without outputs, the kernel gets null ones.
  void launch(const Geometry& geometry, std::span<const Output> outputs, Stream stream) const;

  /// Keeps the device open for the kernels.
  std::shared_ptr<EngineState> engine_;
  Placement placement_;
  StatesHeader header_;
  StatesHeader first_header_;
  /// An empty shard has none.
  std::optional<PlanState> reduction_;
  /// In the workspace, after what the reduction needs: each operation's unfinished states.
  std::array<std::size_t, max_operations> state_offsets_{};
  std::size_t workspace_bytes_ = 0;
  /// One of these two takes the steps.
  std::shared_ptr<const Kernel> kernel_;
  std::unique_ptr<const general_path::RecordSteps> general_;
};

/// Every kernel that shards of the computation can need on the device, at any shape.
std::vector<Signature> all_shard_signatures(const Computation& computation,
                                            const DeviceInfo& device);

}  // namespace dynreduce::detail
