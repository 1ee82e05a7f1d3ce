// The method of measuring, and the memory that it needs.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "host/bench/cases/cases.hpp"
#include "host/bench/timing/floor.hpp"
#include "host/bench/timing/random_data.hpp"
#include "tooling/device_resources.hpp"

namespace dynreduce::bench {

/// Tuning times so many plans that it must do with fewer calls.
enum class Effort { full, quick };

/// On a GPU, calls that follow each other overlap by their early starts, which real programs'
/// calls seldom can. So each is timed after another kernel, less that kernel's own time.
enum class Pace { among_other_kernels, back_to_back };

/// How a case is timed: a graph of calls that rotate over copies of the input is replayed.
struct Rotation {
  i64 copies = 1;
  i64 pitch_bytes = 0;
  i64 calls = 1;
  /// After one that is not timed.
  int replays = 1;
};

Rotation rotation_of(const Case& bench_case, const DeviceInfo& device, Effort effort);

/// Holds one case at a time.
class Rig {
 public:
  /// Allocates for the largest of the cases.
  Rig(const Engine& engine, std::span<const Case> cases, Effort effort,
      Pace pace = Pace::among_other_kernels);

  /// The case must be one of those, and must live until the next is mounted.
  void mount(const Case& bench_case);

  [[nodiscard]] bool is_among_other_kernels() const { return neighbour_ != nullptr; }

  [[nodiscard]] double floor_us();
  [[nodiscard]] double time_us(const Plan& plan);

  /// Overwrites the outputs, so that a plan that leaves some out cannot pass.
  void spoil_outputs();

  /// What is wrong with the outputs of the last timed call. Empty if nothing is.
  [[nodiscard]] std::string check_outputs();

 private:
  /// The median time of a call, which is given its copy's aligned address.
  double time_calls(const std::function<void(const std::byte* copy)>& call);
  /// The same with the time of the other kernel.
  double time_replays(const std::function<void(const std::byte* copy)>& call, int replays);
  [[nodiscard]] i64 offset_bytes() const;
  /// What a run takes beside the input, or for a list in its place.
  [[nodiscard]] std::vector<const void*> further_arrays(const std::byte* copy) const;

  Device& device_;
  Effort effort_;
  DeviceStream stream_;
  FloorKernels floor_;
  RandomData data_;
  DeviceBuffer outputs_;
  DeviceBuffer workspace_;
  /// The other kernel, if there is one.
  std::unique_ptr<Kernel> neighbour_;
  DeviceBuffer neighbours_words_;

  const Case* case_ = nullptr;
  Rotation rotation_;
  double neighbour_us_ = 0;
  const std::byte* input_ = nullptr;
  std::vector<i64> operand_starts_;
  /// Where each output starts, and where the last ends.
  std::vector<i64> output_starts_;
  std::vector<std::byte> downloaded_;
  /// Outputs that passed for this case. The same bytes need no second look.
  std::vector<std::byte> passed_;
  bool has_passed_ = false;
};

}  // namespace dynreduce::bench
