// The states of a span, and the counts of its outputs' elements.
#pragma once

#include "backend/cpu/cpu_kernel.hpp"
#include "general_path/reader.hpp"

namespace dynreduce::general_path {

/// Lets the caller interrupt a long task. It may leave by longjmp, so nothing with a destructor may
/// be alive at a call.
class Checkpoints {
 public:
  /// Announces work on so many elements.
  void before(i64 elements) {
    elements_left_ -= elements;
    if (elements_left_ >= 0) return;
    elements_left_ = elements_between;
    CpuKernel::checkpoint();
  }

 private:
  static constexpr i64 elements_between = 1 << 18;
  i64 elements_left_ = elements_between;
};

/// Rounding errors grow with the logarithm of the length. Like a digit of a counter, a level that
/// is full is merged into the next and starts afresh.
class Tally {
 public:
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): each span clears what it uses.
  explicit Tally(const Pass& pass) : pass_(pass), level_bytes_(pass.lanes * pass.state_bytes()) {}

  /// From the span's elements with these numbers.
  void reduce(Reader& reader, const Span& span, i64 begin, i64 end, bool backwards);

  /// These two pass the states of a span's splits through the workspace.
  void save(std::byte* share) const;
  void join(const Span& span, const std::byte* shares);

  /// Copies the states of some outputs, for one operation.
  void unpack(std::size_t operation, int first, int count, void* states);

  /// The elements of an output that the mask has left, and those that its operation was given.
  [[nodiscard]] std::uint64_t selected(const Span& span, int output) const {
    return pass_.mask.array ? selected_[output] : span.end - span.begin;
  }
  [[nodiscard]] std::uint64_t present(const Span& span, int output) const {
    return pass_.omits_nans[0] ? present_[output] : selected(span, output);
  }

 private:
  Lanes lanes_of(int level, std::size_t operation);
  void start(const Span& span);
  void add(int first, const Batch& batch);
  void add_folded(Reader& reader, const Span& span, i64 begin, i64 end, Batch& batch);
  void add_across(Reader& reader, const Span& span, i64 begin, i64 end, Batch& batch);
  void clear(int level);
  void merge(int into, int from, int offset, int count);
  /// Empties the lowest level into the others.
  void carry();
  /// Leaves everything in the lowest level.
  void settle();

  const Pass& pass_;
  int level_bytes_;
  int used_lanes_;
  int used_levels_;
  i64 carries_;
  Checkpoints checkpoints_;
  alignas(64) std::byte states_[cascade_bytes];
  std::uint64_t selected_[most_counted_lanes];
  std::uint64_t present_[most_counted_lanes];
};

}  // namespace dynreduce::general_path
