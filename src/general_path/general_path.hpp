// The general path computes every built-in operation and function on the CPU, with loops that are
// compiled into the library. It serves where a kernel can neither be found nor compiled.
#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "backend/backend.hpp"
#include "core/inputs.hpp"
#include "core/reduction.hpp"
#include "kernel_templates/states/geometry.h"

namespace dynreduce::general_path {

/// The solver that a plan's schedule names if it takes this path. It has no launches.
inline constexpr std::string_view solver_name = "general-path";

struct Pass;

/// What takes the place of a plan's kernels. The device must outlive it.
class Program {
 public:
  /// The reduction has no user's text. The target says which instructions may be used.
  Program(Device& device, std::string_view target, const Reduction& reduction);
  ~Program();

  [[nodiscard]] std::size_t workspace_bytes() const;
  /// For a shard: what one operation leaves for each output.
  [[nodiscard]] i64 unfinished_bytes(std::size_t operation) const;

  /// With the same reduction, and with buffers that have been checked.
  void run(const Reduction& reduction, const PerArray<const void*>& arrays,
           std::span<const Output> outputs, void* workspace, const RaggedInputs& ragged) const;

 private:
  std::vector<Pass> passes_;
  std::unique_ptr<Kernel> kernel_;
};

/// What takes the place of the kernel in kernel_templates/states. It reads the unfinished states of
/// a Program, and writes the same records as that kernel does.
class RecordSteps {
 public:
  RecordSteps(Device& device, const Reduction& whole);
  ~RecordSteps();

  void run(const LaunchShape& shape, const Reduction& whole,
           const kernels::states::Geometry& geometry, std::span<const Output> outputs) const;

  struct Part;

 private:
  std::vector<Part> parts_;
  std::unique_ptr<Kernel> kernel_;
};

}  // namespace dynreduce::general_path
