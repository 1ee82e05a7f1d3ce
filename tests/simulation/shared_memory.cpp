#include "simulation/shared_memory.hpp"

#include <fmt/core.h>

#include <cstring>

namespace dynreduce::simulation {

constexpr std::uint32_t inbox_counter_bytes = 8;

SharedMemory::SharedMemory(std::uint32_t bytes, std::byte poison)
    : storage_(bytes + 2 * margin, poison), history_(bytes) {}

bool SharedMemory::is_near(const std::byte* address) const {
  return address >= storage_.data() && address < storage_.data() + storage_.size();
}

std::string SharedMemory::check_bounds(std::int64_t offset, std::size_t bytes) const {
  if (offset >= 0 && offset + bytes <= history_.size()) return {};
  return fmt::format("touches {} bytes at offset {} of shared memory, which has {}", bytes, offset,
                     history_.size());
}

std::string SharedMemory::access(std::int64_t offset, std::size_t bytes, int thread, bool writes) {
  if (std::string fault = check_bounds(offset, bytes); !fault.empty()) return fault;
  if (inbox_ >= 0 && offset < inbox_ + inbox_counter_bytes &&
      inbox_ < offset + std::int64_t(bytes)) {
    return fmt::format("touches the inbox's counter at offset {}", inbox_);
  }
  const auto by_another = [&](Touch touch) {
    return touch.phase == phase_ && touch.thread != thread;
  };
  for (std::size_t byte = offset; byte < offset + bytes; ++byte) {
    History& history = history_[byte];
    if (by_another(history.write) || (writes && by_another(history.read))) {
      return fmt::format("{} shared byte {}, which another thread {} with no barrier in between",
                         writes ? "writes" : "reads", byte,
                         by_another(history.write) ? "wrote" : "read");
    }
    Touch& touch = writes ? history.write : history.read;
    touch = {phase_, by_another(touch) ? several_threads : thread};
  }
  return {};
}

std::string SharedMemory::open_inbox(std::uint32_t inbox, std::uint32_t expected_bytes) {
  if (inbox_ >= 0) return "opens the inbox twice";
  if (inbox % inbox_counter_bytes != 0) return fmt::format("opens a misaligned inbox at {}", inbox);
  std::string fault = access(inbox, inbox_counter_bytes, 0, true);
  inbox_ = inbox;
  inbox_phase_ = phase_;
  expected_bytes_ = expected_bytes;
  return fault;
}

std::string SharedMemory::check_inbox(std::uint32_t inbox) const {
  return inbox == inbox_ ? "" : fmt::format("uses an inbox at {} that is not open", inbox);
}

std::string SharedMemory::send(std::uint32_t place, std::uint32_t word) {
  if (delivered_) return "sends a word after all the expected ones";
  if (place % sizeof word != 0) return fmt::format("sends to the misaligned place {}", place);
  mail_.push_back({place, word});
  return check_bounds(place, sizeof word);
}

std::string SharedMemory::deliver() {
  const std::size_t sent = mail_.size() * sizeof(Letter::word);
  if (sent != expected_bytes_) {
    return fmt::format("awaits {} bytes, but {} were sent", expected_bytes_, sent);
  }
  for (const auto& [place, word] : mail_) {
    for (std::size_t byte = place; byte < place + sizeof word; ++byte) {
      History& history = history_[byte];
      if (history.read.phase >= inbox_phase_ || history.write.phase >= inbox_phase_) {
        return fmt::format("is sent shared byte {}, which is in other use", byte);
      }
    }
    std::memcpy(data() + place, &word, sizeof word);
    history_[place].read = {inbox_phase_, several_threads};
  }
  mail_.clear();
  delivered_ = true;
  return {};
}

}  // namespace dynreduce::simulation
