// What simulated kernels call: the platform's functions, and the check of each load and store.
#include "simulation/intrinsics.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <utility>

#include "simulation/cluster.hpp"

namespace {

using dynreduce::simulation::Cluster;
using dynreduce::simulation::Region;
using dynreduce::simulation::SharedMemory;

constexpr std::size_t copied_bytes = 16;

Cluster& cluster() { return *Cluster::running; }
Cluster::Thread& this_thread() { return *Cluster::thread; }
SharedMemory& own_shared_memory() { return cluster().shared[this_thread().rank]; }

std::string stray_access_text(const std::byte* address, std::size_t bytes, bool writes) {
  const std::vector<Region>& buffers = cluster().launch.buffers;
  const auto gap = [&](const Region& buffer) {
    return std::min(std::abs(address - buffer.bytes.data()),
                    std::abs(address - (buffer.bytes.data() + buffer.bytes.size())));
  };
  std::string text = fmt::format("{} {} bytes out of bounds", writes ? "writes" : "reads", bytes);
  if (buffers.empty()) return text;
  const Region& nearest = *std::ranges::min_element(buffers, {}, gap);
  return text + fmt::format(", at offset {} of {} of {} bytes", address - nearest.bytes.data(),
                            nearest.writable ? "a buffer" : "an input", nearest.bytes.size());
}

std::string fault_of_access(const std::byte* address, std::size_t bytes, bool writes) {
  if (SharedMemory& shared = own_shared_memory(); shared.is_near(address)) {
    return shared.access(address - shared.data(), bytes, static_cast<int>(this_thread().index),
                         writes);
  }
  for (const Region& buffer : cluster().launch.buffers) {
    if (!buffer.holds(address, bytes)) continue;
    if (!this_thread().may_touch_buffers) return "touches a buffer before it awaits earlier work";
    return writes && !buffer.writable ? "writes to the input" : "";
  }
  return stray_access_text(address, bytes, writes);
}

[[gnu::noinline]] void check_foreign_access(const std::byte* address, std::size_t bytes,
                                            bool writes) {
  const auto& launch = cluster().launch;
  if (!writes && (launch.arguments.holds(address, bytes) || launch.image.holds(address, bytes))) {
    return;
  }
  cluster().report(fault_of_access(address, bytes, writes));
}

void check_access(const void* pointer, std::size_t bytes, bool writes) {
  const auto* const address = static_cast<const std::byte*>(pointer);
  if (!this_thread().stack.holds(address, bytes)) check_foreign_access(address, bytes, writes);
}

/// All who write so count as one further thread, which races with every other access.
void note_joint_write(const void* address, std::size_t bytes) {
  const auto writers = static_cast<int>(cluster().launch.shape.threads);
  SharedMemory& shared = own_shared_memory();
  cluster().report(
      shared.access(static_cast<const std::byte*>(address) - shared.data(), bytes, writers, true));
}

}  // namespace

unsigned simulated_thread_index() { return this_thread().index; }
unsigned simulated_block_threads() { return cluster().launch.shape.threads; }
unsigned simulated_block_index() { return cluster().block; }
unsigned simulated_grid_blocks() { return cluster().launch.shape.grid[0]; }
unsigned simulated_split_index() { return cluster().first_split + this_thread().rank; }
void simulated_await_earlier_work() { this_thread().may_touch_buffers = true; }

unsigned char* simulated_shared_memory() {
  return reinterpret_cast<unsigned char*>(own_shared_memory().data());
}

void simulated_barrier() {
  cluster().wait(Cluster::State::at_barrier, __builtin_return_address(0));
}

unsigned simulated_exchange(unsigned word, unsigned distance) {
  this_thread().word = word;
  this_thread().distance = distance;
  cluster().wait(Cluster::State::at_exchange, __builtin_return_address(0));
  return this_thread().received;
}

unsigned simulated_count_in_wave(bool holds) {
  this_thread().word = holds ? 1 : 0;
  this_thread().distance = 0;
  cluster().wait(Cluster::State::at_exchange, __builtin_return_address(0));
  return this_thread().sum_of_words;
}

void simulated_raise_flag(unsigned char* flag) {
  note_joint_write(flag, 1);
  *flag = 1;
}

unsigned simulated_add_to_counter(unsigned* counter, unsigned more) {
  note_joint_write(counter, sizeof *counter);
  return std::exchange(*counter, *counter + more);
}

void simulated_copy_to_shared(unsigned char* to, const unsigned char* from) {
  if ((std::bit_cast<std::uintptr_t>(to) | std::bit_cast<std::uintptr_t>(from)) % copied_bytes != 0)
    cluster().report("copies with a misaligned address");
  check_access(from, copied_bytes, false);
  check_access(to, copied_bytes, true);
  // Whoever reads it too early finds NaNs.
  std::memset(to, 0xff, copied_bytes);
  this_thread().copies.emplace_back(to, from);
}

void simulated_await_copies() {
  for (const auto& [to, from] : this_thread().copies) {
    check_access(to, copied_bytes, true);
    std::memcpy(to, from, copied_bytes);
  }
  this_thread().copies.clear();
}

void simulated_open_inbox(unsigned inbox, unsigned expected_bytes) {
  if (this_thread().index == 0) {
    cluster().report(own_shared_memory().open_inbox(inbox, expected_bytes));
  }
}

void simulated_await_open_inboxes() {
  cluster().wait(Cluster::State::at_inbox_opening, __builtin_return_address(0));
}

void simulated_send_to_inbox(unsigned block, unsigned inbox, unsigned place, unsigned word) {
  if (block >= cluster().shared.size()) cluster().report("sends to a block outside its cluster");
  cluster().report(cluster().shared[block].check_inbox(inbox));
  cluster().report(cluster().shared[block].send(place, word));
}

void simulated_await_inbox(unsigned inbox) {
  cluster().report(own_shared_memory().check_inbox(inbox));
  if (!own_shared_memory().delivered()) cluster().wait(Cluster::State::awaiting_inbox, nullptr);
}

// A kernel is linked with --wrap for each of these, so that they never meet the sanitizers' own.
// NOLINTBEGIN(readability-identifier-naming)

#define DR_CHECKS_OF_SIZE(bytes)                                               \
  DR_EXPORTED void __wrap___asan_load##bytes##_noabort(const void* address) {  \
    check_access(address, bytes, false);                                       \
  }                                                                            \
  DR_EXPORTED void __wrap___asan_store##bytes##_noabort(const void* address) { \
    check_access(address, bytes, true);                                        \
  }
DR_CHECKS_OF_SIZE(1)
DR_CHECKS_OF_SIZE(2)
DR_CHECKS_OF_SIZE(4)
DR_CHECKS_OF_SIZE(8)
DR_CHECKS_OF_SIZE(16)

DR_EXPORTED void __wrap___asan_loadN_noabort(const void* address, std::size_t bytes) {
  check_access(address, bytes, false);
}

DR_EXPORTED void __wrap___asan_storeN_noabort(const void* address, std::size_t bytes) {
  check_access(address, bytes, true);
}

DR_EXPORTED void __wrap___asan_handle_no_return() {}

DR_EXPORTED void* __wrap_memcpy(void* to, const void* from, std::size_t bytes) {
  check_access(from, bytes, false);
  check_access(to, bytes, true);
  return std::memcpy(to, from, bytes);
}

DR_EXPORTED void __wrap___ubsan_handle_type_mismatch_v1(const void* /*type*/, const void* address) {
  cluster().report(fmt::format("uses the misaligned address {}", address));
}

DR_EXPORTED void __wrap___ubsan_handle_out_of_bounds(const void* /*type*/, std::intptr_t index) {
  cluster().report(fmt::format("uses index {}, which is outside its array", index));
}

// NOLINTEND(readability-identifier-naming)
