// The arguments of the kernel that writes, merges and finishes states. The host includes this too.
#pragma once

#include "kernel_templates/common/geometry.h"

namespace dynreduce::kernels::states {

inline constexpr int max_axes = 32;
inline constexpr int max_header_words = 51;
inline constexpr int max_record_words = 128;
/// Parts that one launch takes, unless they are evenly spaced.
inline constexpr int max_listed_parts = 127;
/// On the CPU.
inline constexpr int items_per_task = 4096;

enum class Step : u64 {
  /// From what a shard's reduction left in the destinations, to records.
  record,
  merge,
  /// Merges too, but into the destinations.
  finish,
  /// Copies the parts' headers side by side, so that the host can fetch them at once.
  gather_headers,
  /// Copies one part's records from an older format, with zeros in the words that it lacks.
  upgrade,
};

struct Geometry {
  Step step;
  /// Outputs, or the parts whose headers are gathered.
  u64 items;
  u64 part_count;
  /// Unless it is 0, only the first part is listed, and each lies this many words after the last.
  i64 part_stride;
  /// What precedes the records, in each part and in the target. It may be 0.
  u64 header_words;
  u64* target;
  /// The global index of the shard's first element.
  u64 first_index;
  /// Where each of the shard's records, or each of the whole's results, is stored.
  OutputMap<max_axes> map;
  union {
    /// Turns a shard's own index into the distance from `first_index`.
    Walk<max_axes> indices;
    const u64* parts[max_listed_parts];
  };
  u64 header[max_header_words];
  /// For an upgrade: a bit for each word of one output's records, set if the older format has it.
  u64 older_words[max_record_words / 64];
  u64 older_word_count;
};

}  // namespace dynreduce::kernels::states
