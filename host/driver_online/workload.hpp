// One reduction with its data on a device: filling, running, timing and verifying. It knows nothing
// of any program's flags or output lines.
#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <vector>

#include "dynreduce/engine.hpp"
#include "host/driver_online/sources.hpp"
#include "host/reference/verify.hpp"
#include "tooling/device_resources.hpp"
#include "tooling/vocabulary.hpp"

namespace dynreduce::driver {

struct Job {
  /// Its outputs are packed.
  Problem problem;
  /// The elements of flat data, and which of them has all indices zero.
  i64 storage = 0;
  i64 offset = 0;
  Source input;
  /// One for each of the problem's operands, which have no gaps.
  std::vector<Source> operands;

  double alpha = 1;
  double beta = 0;
  /// What an output holds before the run, the same at each call. Unused if beta is 0.
  std::function<Source(Type)> earlier_values;

  /// Whether verify() will be called, and whether it keeps the reference's own results.
  bool verifies = false;
  bool keeps_expected = false;
};

/// Packed elements in host memory.
struct Elements {
  Type type = Type::f32;
  std::span<const std::byte> bytes;

  [[nodiscard]] i64 size() const { return static_cast<i64>(bytes.size() / size_of(type)); }
};

/// One for each repeat.
struct Timings {
  /// The host's time to plan the shape, with its kernels already loaded.
  std::vector<double> prepare_us;
  std::vector<double> reduce_us;
  /// The host's time to queue the reduction and see it finish.
  std::vector<double> wall_us;
};

class Workload {
 public:
  /// Refuses a job that does not fit in memory before it compiles or reads anything.
  Workload(Engine engine, Job job);

  [[nodiscard]] const Engine& engine() const { return engine_; }

  [[nodiscard]] const Reduction& reduction() const { return reduction_; }
  [[nodiscard]] const Plan& plan() const { return plan_; }

  /// The arrays, the outputs, and the partial results once written and once read.
  [[nodiscard]] double bytes_moved() const;

  /// Afterwards the outputs hold the results of a single run.
  Timings run(int repeats);

  /// One for each operation.
  std::vector<reference::Verdict> verify();

  /// Only for a job that verifies.
  [[nodiscard]] Elements input() const { return {job_.problem.type, host_input_}; }

  /// One output of one operation. An operation without indices has an empty tensor for them.
  struct Tensor {
    Tensor(Device& device, Type type, i64 elements);

    DeviceBuffer buffer;
    /// Valid after run().
    Elements actual;
    /// Valid after verify(), for a job that keeps them.
    Elements expected;
    std::vector<std::byte> actual_storage;
    std::vector<std::byte> expected_storage;
  };
  struct Result {
    Tensor values;
    Tensor indices;
  };
  [[nodiscard]] const std::vector<Result>& results() const { return results_; }

 private:
  [[nodiscard]] DeviceBuffer allocate_input() const;
  [[nodiscard]] std::vector<Result> allocate_results() const;
  [[nodiscard]] std::ptrdiff_t offset_bytes() const;
  void reset_outputs();

  Engine engine_;
  Job job_;
  Reduction reduction_;
  DeviceBuffer input_;
  std::vector<Result> results_;
  Plan plan_;
  DeviceBuffer workspace_;
  DeviceStream stream_;
  std::vector<std::byte> input_storage_;
  std::span<const std::byte> host_input_;
  std::vector<DeviceBuffer> operands_;
};

}  // namespace dynreduce::driver
