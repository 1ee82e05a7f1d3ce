// Preparing and running reductions on one device.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <span>

#include "dynreduce/buffer.hpp"
#include "dynreduce/export.h"
#include "dynreduce/problem.hpp"
#include "dynreduce/types.hpp"

namespace dynreduce {

/// A hipStream_t or a cudaStream_t. The CPU ignores it, and has finished when a call returns.
using Stream = void*;

/// Where one operation writes: values = alpha * result + beta * values.
/// With beta 0 the values are never read. Indices, and so argmin and argmax, are never scaled.
struct Output {
  Buffer values{};
  /// Only for an operation that asks for indices.
  Buffer indices{};
  double alpha = 1;
  double beta = 0;
  /// In host memory: a value for each of the operation's parameters. They are copied by the call.
  std::span<const double> parameters{};
  /// Likewise for its whole parameters. Where these are u64, the same bits count as unsigned.
  std::span<const std::int64_t> whole_parameters{};
};

struct Shard;
class ShardPlan;

namespace detail {
struct Access;
struct EngineState;
struct PlanState;
}  // namespace detail

/// A problem with its kernels loaded. Copies are cheap, and threads may share one.
class DYNREDUCE_API Plan {
 public:
  /// The workspace must be aligned to this many bytes.
  static constexpr std::size_t workspace_alignment = 16;

  /// Often 0. The workspace needs no zeroing, and serves one run at a time.
  [[nodiscard]] std::size_t workspace_bytes() const;

  /// Queues the reduction, with one Output for each operation and one buffer for each operand. On a
  /// GPU it allocates nothing, takes no lock and never synchronises, so it can be captured in a
  /// graph. Only the check of a problem's Segments waits, outside a capture.
  ///
  ///     plan.run(x, {.values = y}, {workspace, plan.workspace_bytes()}, stream);
  void run(ConstBuffer input, std::span<const Output> outputs, Buffer workspace = {},
           Stream stream = nullptr, std::span<const ConstBuffer> operands = {}) const;
  void run(ConstBuffer input, const Output& output, Buffer workspace = {}, Stream stream = nullptr,
           std::span<const ConstBuffer> operands = {}) const {
    run(input, std::span(&output, 1), workspace, stream, operands);
  }

  /// Likewise for a problem with a List. The span is in host memory, and has a buffer for each
  /// tensor. A captured graph keeps the pointers that it was given.
  void run_list(std::span<const ConstBuffer> tensors, std::span<const Output> outputs,
                Buffer workspace = {}, Stream stream = nullptr) const;
  void run_list(std::span<const ConstBuffer> tensors, const Output& output, Buffer workspace = {},
                Stream stream = nullptr) const {
    run_list(tensors, std::span(&output, 1), workspace, stream);
  }

 private:
  friend struct detail::Access;
  explicit Plan(std::shared_ptr<const detail::PlanState> state);

  std::shared_ptr<const detail::PlanState> state_;
};

/// Told how many kernels are ready, of how many. If it throws, the work stops.
using WarmProgress = std::function<void(std::size_t ready, std::size_t total)>;

struct EngineOptions {
  /// By default the first of hip, cuda and cpu that has a device.
  std::optional<Backend> backend{};
  int device = 0;
};

/// One device and the kernels loaded on it. Copies share them, and threads may share one.
/// Kernels stay loaded until the last copy and the last plan are gone. With CUDA it keeps to the
/// context that is current when it is made, or to the primary one if that device has none current.
class DYNREDUCE_API Engine {
 public:
  explicit Engine(const EngineOptions& options = {});

  [[nodiscard]] Backend backend() const;

  /// Checks and plans the problem. It compiles only kernels that no earlier shape has needed.
  [[nodiscard]] Plan prepare(const Problem& problem) const;

  /// Likewise for a piece of a larger tensor (shards.hpp). The problem's lengths and strides are
  /// the piece's, and its outputs are those of the whole.
  [[nodiscard]] ShardPlan prepare(const Problem& problem, const Shard& shard) const;

  /// Compiles, on all cores, every kernel that the problems can need at any shape, and stores them
  /// for later processes too. Lengths, strides and axes are not looked at. Only the calling thread
  /// reports progress.
  ///
  ///     engine.warm(std::array{Problem{.type = Type::f16, .operations = {{Op::sum}}}});
  void warm(std::span<const Problem> problems, const WarmProgress& progress = {}) const;

  /// Prepares and runs in one call, with a workspace from a stream-ordered pool.
  ///
  ///     engine.reduce({.lengths = {rows, columns}, .axes = {1}, .operations = {{Op::sum}}}, x,
  ///                   {.values = y});
  void reduce(const Problem& problem, ConstBuffer input, std::span<const Output> outputs,
              Stream stream = nullptr, std::span<const ConstBuffer> operands = {}) const;
  void reduce(const Problem& problem, ConstBuffer input, const Output& output,
              Stream stream = nullptr, std::span<const ConstBuffer> operands = {}) const {
    reduce(problem, input, std::span(&output, 1), stream, operands);
  }

  /// Likewise for a problem with a List.
  void reduce_list(const Problem& problem, std::span<const ConstBuffer> tensors,
                   std::span<const Output> outputs, Stream stream = nullptr) const;
  void reduce_list(const Problem& problem, std::span<const ConstBuffer> tensors,
                   const Output& output, Stream stream = nullptr) const {
    reduce_list(problem, tensors, std::span(&output, 1), stream);
  }

 private:
  friend struct detail::Access;
  explicit Engine(std::shared_ptr<detail::EngineState> state);

  std::shared_ptr<detail::EngineState> state_;
};

}  // namespace dynreduce
