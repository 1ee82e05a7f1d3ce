#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace dynreduce::simulation {

/// One block's shared memory, which knows who has touched each byte since the last barrier.
/// Functions that return a string return what is wrong, or nothing.
class SharedMemory {
 public:
  SharedMemory(std::uint32_t bytes, std::byte poison);

  [[nodiscard]] std::byte* data() { return storage_.data() + margin; }
  /// Whether the address is near enough to have been meant for this memory.
  [[nodiscard]] bool is_near(const std::byte* address) const;

  [[nodiscard]] std::string access(std::int64_t offset, std::size_t bytes, int thread, bool writes);
  void pass_barrier() { ++phase_; }

  [[nodiscard]] std::string open_inbox(std::uint32_t inbox, std::uint32_t expected_bytes);
  [[nodiscard]] std::string check_inbox(std::uint32_t inbox) const;
  [[nodiscard]] std::string send(std::uint32_t place, std::uint32_t word);
  [[nodiscard]] bool has_mail() const { return !mail_.empty(); }
  /// Words arrive as late as they may: when no thread can go on without them.
  [[nodiscard]] std::string deliver();
  [[nodiscard]] bool delivered() const { return delivered_; }

 private:
  static constexpr std::size_t margin = 1024;
  static constexpr int several_threads = -1;

  struct Touch {
    /// The number of barriers before it, plus one. 0 for never.
    std::uint32_t phase = 0;
    int thread = 0;
  };
  struct History {
    Touch read;
    Touch write;
  };
  struct Letter {
    std::uint32_t place;
    std::uint32_t word;
  };

  [[nodiscard]] std::string check_bounds(std::int64_t offset, std::size_t bytes) const;

  std::vector<std::byte> storage_;
  std::vector<History> history_;
  std::uint32_t phase_ = 1;

  std::int64_t inbox_ = -1;
  std::uint32_t inbox_phase_ = 0;
  std::uint32_t expected_bytes_ = 0;
  std::vector<Letter> mail_;
  bool delivered_ = false;
};

}  // namespace dynreduce::simulation
