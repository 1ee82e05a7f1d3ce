// Runs the threads of one cluster. Without clusters, that is one block.
#pragma once

#include <cstddef>
#include <cstdint>
#include <random>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "core/launch.hpp"
#include "simulation/fiber.hpp"
#include "simulation/shared_memory.hpp"

namespace dynreduce::simulation {

/// Memory that a kernel may touch.
struct Region {
  [[nodiscard]] bool holds(const std::byte* address, std::size_t count) const {
    return address >= bytes.data() && address + count <= bytes.data() + bytes.size();
  }

  std::span<const std::byte> bytes;
  bool writable = false;
};

struct SimulatedLaunch {
  void (*entry)(const std::byte* arguments);
  Region arguments;
  Region image;
  std::vector<Region> buffers;
  LaunchShape shape;
  std::uint32_t wave_width;
  /// What shared memory holds at first.
  std::byte poison;
};

/// Each wave runs as far ahead of the others as it can, and waves and lanes take turns in a random
/// order. Only one cluster runs at a time in a process.
class Cluster {
 public:
  enum class State { ready, at_exchange, at_barrier, at_inbox_opening, awaiting_inbox, finished };

  struct Thread {
    Fiber fiber;
    Region stack;
    std::uint32_t index = 0;
    /// Its block's place in the cluster.
    std::uint32_t rank = 0;
    State state = State::ready;
    /// The call at which it waits.
    const void* site = nullptr;
    std::uint32_t word = 0;
    std::uint32_t distance = 0;
    std::uint32_t received = 0;
    /// Over its wave, at the last exchange.
    std::uint32_t sum_of_words = 0;
    bool may_touch_buffers = false;
    /// To shared memory, and where from: those that it has started and not awaited.
    std::vector<std::pair<void*, const void*>> copies;
  };

  Cluster(const SimulatedLaunch& of, std::uint32_t along_x, std::uint32_t split_of_first);

  /// Throws Kind::device_failed on the first fault.
  void run(std::minstd_rand& random);

  // For the running thread.

  static inline Cluster* running = nullptr;
  static inline Thread* thread = nullptr;

  void wait(State state, const void* site);
  /// Unless the fault is empty, this ends the launch and does not return.
  void report(std::string fault);

  const SimulatedLaunch& launch;
  std::uint32_t block;
  std::uint32_t first_split;
  std::vector<SharedMemory> shared;

 private:
  static void run_kernel();
  void run_wave(std::span<Thread> wave, std::minstd_rand& random);
  bool exchange_within(std::span<Thread> wave);
  bool release(std::span<Thread> threads, State state);
  bool release_waiting_threads();
  void check_all_finished();
  [[noreturn]] void fail_at(const Thread& culprit, const std::string& fault) const;

  std::vector<Thread> threads_;
  Fiber scheduler_;
  std::string fault_;
};

}  // namespace dynreduce::simulation
