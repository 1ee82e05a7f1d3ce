#include "api/checked_parts.hpp"

#include <algorithm>
#include <utility>

#include "core/errors.hpp"
#include "dynreduce/shards.hpp"

namespace dynreduce {
namespace {

using detail::Parts;
using detail::ShardSteps;

std::uintptr_t address_of(ConstBuffer part) { return reinterpret_cast<std::uintptr_t>(part.data); }

/// The parts' headers, one after another, as far as each has one.
std::vector<std::uint64_t> fetch_headers(const ShardSteps& steps,
                                         std::span<const ConstBuffer> parts, Stream stream) {
  const StatesHeader& header = steps.header();
  std::vector<std::uint64_t> words(parts.size() * header.words().size());
  const auto is_short = [&](ConstBuffer part) { return part.bytes < header.bytes(); };
  if (parts.size() < 2 || std::ranges::any_of(parts, is_short)) {
    for (std::size_t i = 0; i < parts.size(); ++i) {
      steps.device().fetch(stream, &words[i * header.words().size()], parts[i].data,
                           std::min(parts[i].bytes, header.bytes()));
    }
    return words;
  }
  // Each fetch is a round trip, which costs far more than a launch.
  const PooledWorkspace gathered(steps.device(), stream, parts.size() * header.bytes());
  auto* next = static_cast<std::byte*>(gathered.buffer().data);
  for (PartStarts starts; !parts.empty();) {
    const Parts some = next_parts(parts, nullptr, starts);
    steps.gather_headers(some, next, stream);
    next += some.count * header.bytes();
  }
  steps.device().fetch(stream, words.data(), gathered.buffer().data, gathered.buffer().bytes);
  return words;
}

}  // namespace

Parts next_parts(std::span<const ConstBuffer>& parts, const void* earlier, PartStarts& starts) {
  if (earlier == nullptr && parts.size() > 1) {
    const std::uintptr_t stride = address_of(parts[1]) - address_of(parts[0]);
    const auto uneven = [&](ConstBuffer a, ConstBuffer b) {
      return address_of(b) - address_of(a) != stride;
    };
    if (stride != 0 && std::ranges::adjacent_find(parts, uneven) == parts.end()) {
      starts[0] = parts[0].data;
      return {std::span(starts).first(1), std::exchange(parts, {}).size(),
              static_cast<std::ptrdiff_t>(stride)};
    }
  }
  std::size_t count = 0;
  if (earlier != nullptr) starts.at(count++) = earlier;
  for (; count < starts.size() && !parts.empty(); parts = parts.subspan(1)) {
    starts.at(count++) = parts.front().data;
  }
  return {std::span(starts).first(count)};
}

CheckedParts::CheckedParts(const ShardSteps& steps, std::span<const ConstBuffer> given,
                           Stream stream)
    : parts_(given.begin(), given.end()) {
  const auto name = [&](std::size_t i) {
    return given.size() == 1 ? "the states" : fmt::format("the states of part {}", i);
  };
  for (std::size_t i = 0; i < given.size(); ++i) {
    if (given[i].data == nullptr) {
      refuse("{} are null; they need {} bytes", name(i), steps.header().states_bytes());
    }
    if (address_of(given[i]) % ShardPlan::states_alignment != 0) {
      refuse("{} at {} are misaligned; they need a multiple of {} bytes", name(i), given[i].data,
             ShardPlan::states_alignment);
    }
  }
  const bool on_gpu = steps.device().info().is_gpu();
  const auto fetched = on_gpu ? fetch_headers(steps, given, stream) : std::vector<std::uint64_t>();
  for (std::size_t i = 0; i < given.size(); ++i) {
    const auto* const header = on_gpu ? &fetched[i * steps.header().words().size()]
                                      : static_cast<const std::uint64_t*>(given[i].data);
    const StatesHeader::Format format = StatesHeader::format_of(header, given[i].bytes);
    const std::string mismatch = steps.header(format).mismatch(header, given[i].bytes);
    if (!mismatch.empty()) refuse("{} {}", name(i), mismatch);
    index_end_ = std::max(index_end_, StatesHeader::index_end_of(header));
    if (format == StatesHeader::Format::present) continue;
    const Buffer copy =
        copies_.emplace_back(steps.device(), stream, steps.header().states_bytes()).buffer();
    steps.upgrade(given[i].data, copy.data, stream);
    parts_[i] = copy;
  }
}

}  // namespace dynreduce
