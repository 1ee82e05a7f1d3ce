#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "dynreduce/engine.hpp"
#include "support/trial.hpp"
#include "tooling/device_resources.hpp"

namespace dynreduce::test {

/// A trial's buffers on a device. A read beyond an array faults on the CPU where it crosses a
/// page, fails in the simulation, and is reported by a GPU's memory checker.
class PlacedTrial {
 public:
  /// Both must outlive it.
  PlacedTrial(const Engine& engine, const Trial& trial);

  [[nodiscard]] ConstBuffer input() const { return input_; }
  /// For the same elements, which the caller has laid out in another way.
  void read_from(ConstBuffer input) { input_ = input; }
  [[nodiscard]] std::span<const ConstBuffer> operands() const { return operands_; }
  [[nodiscard]] std::span<const Output> outputs() const { return outputs_; }

  /// Restores the outputs, lets `queue` queue the reduction, and returns the outputs after it.
  std::vector<HostOutput> results_of(const std::function<void(const DeviceStream&)>& queue);

  /// Likewise for a plan, whose workspace has the exact size and new poison each time. Throws if
  /// the bytes around it change.
  std::vector<HostOutput> run(const Plan& plan);

 private:
  ConstBuffer place_on_gpu(const HostTensor& input);
  ConstBuffer place_between_guard_pages(const HostTensor& input);

  Device& device_;
  const Trial& trial_;
  std::vector<std::shared_ptr<void>> input_memory_;
  ConstBuffer input_;
  std::vector<ConstBuffer> operands_;
  /// Values and indices in turn.
  std::vector<DeviceBuffer> output_memory_;
  std::vector<Output> outputs_;
  std::byte workspace_poison_{0xff};
};

}  // namespace dynreduce::test
