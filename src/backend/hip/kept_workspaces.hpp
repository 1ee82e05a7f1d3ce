// Workspaces for the one-call form, without HIP's stream-ordered pool. With ROCm 7 that pool is
// reported to lose stores and to crash on Radeon GPUs, and to ignore how much it is told to keep.
#pragma once

#include <cstddef>
#include <list>
#include <mutex>

#include "backend/hip/hip_api.hpp"
#include "dynreduce/engine.hpp"

namespace dynreduce::hip {

/// Plain allocations, each of which serves one stream again and again. The stream's own order keeps
/// one use from the next, so no call has to wait. Threads may share it.
///
/// The device must be current, and the thread's capture mode relaxed.
class KeptWorkspaces {
 public:
  /// Beyond either limit, the blocks that have been idle for longest are freed.
  static constexpr std::size_t most_idle_bytes = std::size_t{64} << 20;
  static constexpr std::size_t most_idle_blocks = 64;

  explicit KeptWorkspaces(const Runtime& runtime) : runtime_(runtime) {}
  KeptWorkspaces(const KeptWorkspaces&) = delete;
  KeptWorkspaces& operator=(const KeptWorkspaces&) = delete;
  ~KeptWorkspaces();

  [[nodiscard]] void* take(Stream stream, std::size_t bytes);
  /// Once the work that uses the memory is queued.
  void give_back(void* memory) noexcept;

 private:
  struct User {
    Stream stream = nullptr;
    bool capturing = false;
    unsigned long long capture_id = 0;

    bool operator==(const User&) const = default;
  };

  struct Block {
    User user;
    std::size_t bytes = 0;
    void* memory = nullptr;
    /// An event that follows the block's last use. A captured block has none.
    void* last_use = nullptr;
  };
  /// Lists, since moving a block from one to another cannot fail.
  using Blocks = std::list<Block>;

  [[nodiscard]] User user_of(Stream stream) const;
  void allocate(Block& block) const;
  void release(const Blocks& blocks) const noexcept;
  [[nodiscard]] bool keeps_too_much() const;

  const Runtime& runtime_;
  std::mutex mutex_;
  Blocks taken_;
  /// The most recently used comes first.
  Blocks idle_;
  /// A graph may be launched at any time, so these stay for as long as its kernels do.
  Blocks in_graphs_;
};

}  // namespace dynreduce::hip
