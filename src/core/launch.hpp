// Launches as plain data.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "core/signature.hpp"

namespace dynreduce {

/// The name of the one function that every binary exports.
inline constexpr std::string_view kernel_entry = "dynreduce_kernel";

/// The limit on a kernel's argument block that all GPUs share, and ours for the CPU.
inline constexpr std::size_t max_argument_bytes = 4096;
inline constexpr std::size_t max_cpu_argument_bytes = 17408;

/// For a LaunchShape, once the planner has seen to it that the number fits.
constexpr std::uint32_t launch_size(std::int64_t number) {
  return static_cast<std::uint32_t>(number);
}

struct LaunchShape {
  /// On the CPU, grid[0] counts the tasks and the rest is unused.
  std::array<std::uint32_t, 3> grid{1, 1, 1};
  std::uint32_t threads = 1;
  std::uint32_t shared_bytes = 0;
  /// Blocks along the grid's second dimension that form one cluster.
  std::uint32_t cluster = 1;
  /// Lets the kernel start early. It waits for earlier work before it touches memory.
  bool early_start = false;
  /// Whether it is the only launch of its schedule.
  bool is_alone = false;
  /// On the CPU: each task goes on until no work is left, so one for each thread is enough.
  bool tasks_claim_work = false;
  /// On the CPU: each task can be cut into up to so many parts; see kernels::cpu::TaskPart.
  std::uint32_t most_parts = 1;
};

/// The buffers of a further reduction within a transform, which gives its parameters' gradients.
/// A kernel that reads only offsets and `take` has these too, with no arrays and no outputs.
struct SideBuffers {
  /// For each array that it reads: the number of one of the caller's, or with `reads_workspace`, an
  /// offset there.
  std::vector<std::size_t> arrays{};
  bool reads_workspace = false;
  /// For each operation, the number of one of the caller's outputs.
  std::vector<std::size_t> outputs{};
  /// Where its own part of the workspace starts.
  std::size_t workspace_offset = 0;
};

/// A word of a launch's geometry to which each run adds the address of a list's tensor.
struct TensorAddress {
  std::uint32_t word;
  std::uint32_t tensor;
};

/// A kernel's argument block is the caller's buffers (kernel_templates/common/arguments.h), which
/// are known only when it runs, and then this geometry.
struct Launch {
  Signature signature;
  LaunchShape shape;
  std::vector<std::uint64_t> geometry;
  std::optional<SideBuffers> side{};
  std::vector<TensorAddress> addresses{};
};

template <class Geometry>
void append_geometry(std::vector<std::uint64_t>& words, const Geometry& geometry) {
  static_assert(std::has_unique_object_representations_v<Geometry> && sizeof(Geometry) % 8 == 0,
                "padding would put undefined bytes into the signatures of static mode");
  words.resize(words.size() + sizeof(Geometry) / 8);
  std::memcpy(&*(words.end() - sizeof(Geometry) / 8), &geometry, sizeof(Geometry));
}

template <class Geometry>
std::vector<std::uint64_t> words_of(const Geometry& geometry) {
  std::vector<std::uint64_t> words;
  append_geometry(words, geometry);
  return words;
}

/// All that one run does. An empty output needs no launch.
struct Schedule {
  std::string_view solver;
  std::vector<Launch> launches;
  std::size_t workspace_bytes = 0;
  double estimated_us = 0;
  /// For a transform in two stages: where in the workspace the first leaves each operation's
  /// states.
  std::array<std::size_t, max_operations> state_offsets{};
  /// On a GPU, for segments that are checked: what a run launches first, unless it is captured.
  std::optional<Launch> check{};
};

/// Those of the launches, and then that of any check.
inline std::vector<Signature> signatures_of(const Schedule& schedule) {
  std::vector<Signature> signatures;
  signatures.reserve(schedule.launches.size() + 1);
  for (const Launch& next : schedule.launches) signatures.push_back(next.signature);
  if (schedule.check) signatures.push_back(schedule.check->signature);
  return signatures;
}

}  // namespace dynreduce
