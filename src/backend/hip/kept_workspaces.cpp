#include "backend/hip/kept_workspaces.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <iterator>

#include "backend/gpu/despite_capture.hpp"

namespace dynreduce::hip {
namespace {

/// Few sizes, so that a stream whose problems vary soon has a block for each.
std::size_t block_bytes_for(std::size_t bytes) {
  constexpr std::size_t least = 64 << 10;
  return bytes > KeptWorkspaces::most_idle_bytes ? bytes : std::bit_ceil(std::max(bytes, least));
}

}  // namespace

KeptWorkspaces::~KeptWorkspaces() {
  if (idle_.empty() && in_graphs_.empty()) return;
  const DespiteCapture despite_capture(runtime_);
  release(idle_);
  release(in_graphs_);
}

void* KeptWorkspaces::take(Stream stream, std::size_t bytes) {
  const User user = user_of(stream);
  Blocks own;
  {
    const std::scoped_lock lock(mutex_);
    Blocks& kept = user.capturing ? in_graphs_ : idle_;
    const auto found = std::ranges::find_if(
        kept, [&](const Block& block) { return block.user == user && block.bytes >= bytes; });
    if (found != kept.end()) own.splice(own.begin(), kept, found);
  }
  try {
    if (own.empty()) {
      allocate(own.emplace_back(Block{user, block_bytes_for(bytes)}));
    } else if (!user.capturing) {
      // One handle can mean several streams: hipStreamPerThread does, and so does the address of a
      // stream that was destroyed while it had work. Within one stream this waits for nothing.
      runtime_.check(runtime_.await_event(stream, own.front().last_use, 0), "reuse a workspace");
    }
  } catch (...) {
    release(own);
    throw;
  }
  const std::scoped_lock lock(mutex_);
  taken_.splice(taken_.begin(), own);
  return taken_.front().memory;
}

void KeptWorkspaces::give_back(void* memory) noexcept {
  Blocks surplus;
  {
    const std::scoped_lock lock(mutex_);
    const auto block = std::ranges::find(taken_, memory, &Block::memory);
    if (block->user.capturing) {
      in_graphs_.splice(in_graphs_.begin(), taken_, block);
      return;
    }
    const VendorStatus status = runtime_.record_event(block->last_use, block->user.stream);
    if (status != 0) runtime_.take_last_error();
    Blocks& place = status == 0 && block->bytes <= most_idle_bytes ? idle_ : surplus;
    place.splice(place.begin(), taken_, block);
    while (keeps_too_much()) surplus.splice(surplus.begin(), idle_, std::prev(idle_.end()));
  }
  release(surplus);
}

KeptWorkspaces::User KeptWorkspaces::user_of(Stream stream) const {
  // The null stream cannot be captured, and some releases fail if they are asked about it.
  if (stream == nullptr) return {};
  int status = not_capturing;
  unsigned long long id = 0;
  runtime_.check(runtime_.get_capture(stream, &status, &id), "ask whether a stream is captured");
  return status == not_capturing ? User{stream} : User{stream, true, id};
}

void KeptWorkspaces::allocate(Block& block) const {
  void* memory = nullptr;
  if (const VendorStatus status = runtime_.allocate(&memory, block.bytes)) {
    runtime_.raise(status, fmt::format("allocate {} bytes", block.bytes));
  }
  block.memory = memory;
  if (block.user.capturing) return;
  void* event = nullptr;
  runtime_.check(runtime_.create_event(&event, untimed_event), "create an event");
  block.last_use = event;
}

// hipFree waits for the device's work, so a block may go while its last use is still queued.
void KeptWorkspaces::release(const Blocks& blocks) const noexcept {
  for (const Block& block : blocks) {
    if (block.memory != nullptr) runtime_.free(block.memory);
    if (block.last_use != nullptr) runtime_.destroy_event(block.last_use);
  }
}

bool KeptWorkspaces::keeps_too_much() const {
  std::size_t bytes = 0;
  for (const Block& block : idle_) bytes += block.bytes;
  return bytes > most_idle_bytes || idle_.size() > most_idle_blocks;
}

}  // namespace dynreduce::hip
