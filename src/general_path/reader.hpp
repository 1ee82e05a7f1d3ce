// Finds the elements of a span, and turns them into lines.
#pragma once

#include <algorithm>

#include "general_path/pass.hpp"

namespace dynreduce::general_path {

/// Some values of a span. Where the pass folds, they are its output's elements from `element` on.
/// Otherwise they are that one element of the outputs from `output` on.
struct Stretch {
  i64 element;
  int output;
  int count;
  /// The length of its line. The rest is absent.
  int padded;
};

/// How many elements of each output the mask has left, and how many of those were not omitted.
struct Counts {
  std::uint64_t* selected;
  std::uint64_t* present;
};

class Reader {
 public:
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): the buffers are written before use.
  explicit Reader(const Launched& launched) : launched_(launched), pass_(launched.pass) {}

  /// What cannot be read in place goes to the buffers, from value `room` on.
  Line line_to_reduce(const Span& span, const Stretch& stretch, int room, Counts counts);
  Line line_to_map(const Span& span, const Stretch& stretch);
  /// With every value absent.
  static Line empty_line();

  /// Writes a transform's results.
  void store(const Span& span, const Stretch& stretch, const void* results) const;
  /// Where those can be written directly, or null.
  [[nodiscard]] void* place_of_results(const Span& span, const Stretch& stretch) const;

  /// Converts one element.
  void load_one(const Source& source, const Span& span, int output, i64 element, void* to) const;

 private:
  /// Elements at equal distances.
  struct Run {
    std::byte* first;
    i64 stride;
    int count;
    Type type;
  };

  /// The first run of a stretch.
  [[nodiscard]] Run run_of(std::size_t array, const Span& span, const Stretch& stretch) const;
  [[nodiscard]] Run run_in_list(const Stretch& stretch) const;
  const void* values_of(const Source& source, const Span& span, const Stretch& stretch,
                        void* buffer) const;
  Line line_of(const Sources& sources, const Span& span, const Stretch& stretch, int room);
  void* buffer_of(int slot, int room) { return &buffers_[slot][room]; }

  const Launched& launched_;
  const Pass& pass_;
  alignas(64) std::uint64_t buffers_[slot_count][batch_values];
  alignas(64) std::int32_t flags_[batch_values];
};

}  // namespace dynreduce::general_path
