// Decides when a plan takes the general path in place of its kernels.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <unordered_set>
#include <vector>

#include "jit/kernel_store.hpp"

namespace dynreduce {

/// Threads may share it.
class Fallback {
 public:
  using Kernels = std::vector<std::shared_ptr<const Kernel>>;

  /// The store must outlive it.
  Fallback(KernelStore& store, const DeviceInfo& device)
      : store_(store), is_possible_(!device.is_gpu()), target_(device.target) {}

  /// One for each signature. None if the CPU lacks one and has no compiler, which the process is
  /// told once. What the general path cannot compute throws then, as on a GPU.
  std::optional<Kernels> kernels_for(const Computation& computation,
                                     std::span<const Signature> signatures);

  /// That whose instructions the general path may use.
  [[nodiscard]] const std::string& target() const { return target_; }

  /// For tests: all that can takes the general path, in silence, as on a processor of this target.
  void force(std::string target);

 private:
  KernelStore& store_;
  bool is_possible_;
  bool is_forced_ = false;
  std::string target_;
  /// The hashes of lists of signatures. Searching the databases again would take a millisecond.
  std::unordered_set<std::size_t> lacking_;
};

}  // namespace dynreduce
