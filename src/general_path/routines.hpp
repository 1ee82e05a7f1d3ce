// The general path's loops, as the rest of it sees them: function pointers over untyped memory.
// Those in loops/ instantiate the kernels' templates, for a few types of value alone.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/computation.hpp"
#include "kernel_templates/states/geometry.h"

namespace dynreduce::general_path {

/// A loop takes whole blocks of lanes, and adds a tile of so many steps to each lane's state.
inline constexpr int lanes_in_block = 16;
inline constexpr int steps_in_tile = 8;

/// The arrays that loops read have fixed slots. The input has the first.
inline constexpr int weights_slot = 1;
inline constexpr int bias_slot = 2;
enum BackwardSlot { saved_slot = 1, mean_slot, rstd_slot, norm_weight_slot, slot_count };

/// Values that lie side by side, in whole blocks.
struct Line {
  const void* values[slot_count];
  /// 1 or 0 for each. An absent element's value and weight are 0.
  const std::int32_t* present;
};

inline constexpr int longest_line_across = 1024;

struct Batch {
  /// If it folds, only the first is set, and holds whole tiles one after another.
  Line steps[steps_in_tile];
  int blocks;
  /// Whether all blocks go to the same lanes, and not each to the next ones.
  bool folds;
  /// Whether every element of the lanes in use is present.
  bool is_whole;
  /// Of the first element. Each later element of an output has the next, or the one before.
  std::uint64_t position;
  bool backwards;
};

/// States with an array for each field, as in kernel_templates/cpu/states.h.
struct Lanes {
  std::byte* bytes;
  int pitch;
};

struct Accumulation {
  int state_bytes;
  /// Clears every lane.
  void (*clear)(Lanes);
  void (*add)(Lanes, int first, const Batch&);
  /// Merges lane `offset + i` of `from` into lane i.
  void (*merge)(Lanes into, Lanes from, int offset, int count);
  /// Copies states into an array of whole ones, as all that follows takes them.
  void (*unpack)(Lanes, int first, int count, void* states);
};

/// The most states that one call finishes.
inline constexpr int most_finished = 64;
inline constexpr int most_state_bytes = 144;

/// Where and how results are written.
struct Target {
  Type type;
  void* first;
  /// In elements.
  std::ptrdiff_t stride = 1;
  bool rounds = false;
  double alpha = 1;
  double beta = 0;
};

struct Ending {
  /// One for each state.
  const std::uint64_t* counts;
  bool backwards;
  double correction;
  /// The extreme of no element is an end of this type's range.
  Type input;
  /// What an index counts from.
  std::int64_t first_index = 0;
};

using Finisher = void (*)(const void* states, int count, const Ending&, const Target&);

struct Finishers {
  Finisher values;
  /// Null unless positions are tracked.
  Finisher indices;
};

/// For the portable states of shards.
struct RecordRoutines {
  void (*clear)(void* record);
  void (*from)(const void* state, std::uint64_t count, const kernels::states::Geometry&,
               void* record);
  void (*merge)(void* record, const void* other, bool last_wins);
  Finishers finish;
};

/// What a transform's function is given of some reductions.
struct Reduced {
  /// For each operation; a function that has only one gets null for the second.
  const void* states[2];
  int count;
  std::uint64_t elements;
  std::uint64_t setting;
  /// For cross_entropy: each one's target, and the element that it names.
  const std::int64_t* targets;
  const void* logits;
};

inline constexpr int most_factor_bytes = 32;

struct MapRoutines {
  /// Sets so many lanes for each reduction, from `first` on.
  void (*prepare)(const Reduced&, Lanes factors, int first, int copies);
  /// Writes values of the map's precision. It folds as a Batch does.
  void (*apply)(Lanes factors, const Line&, int blocks, bool folds, void* results);
  void (*write_statistic)(const Reduced&, int number, const Target&);
  /// Whether `apply` takes the input as the reduction does, and not in the map's precision.
  bool takes_integers = false;
};

/// All that computes one operation.
struct Routines {
  /// What the input, and any weights, are loaded as.
  Type value = Type::f32;
  Type weight = Type::f32;
  Accumulation accumulation{};
  /// Where it is set: whether a block of lanes has a result that no further element changes.
  bool (*is_settled)(Lanes) = nullptr;
  Finishers finish{};
  RecordRoutines record{};
  /// Those of the transform that begins with the operation, if there is one.
  MapRoutines map{};
};

struct Subject {
  const Computation& computation;
  const OperationSpec& spec;
  /// Whether the loops for x86-64-v3 may be used.
  bool has_avx2;
  /// Whether its states become records.
  bool is_sharded = computation.unfinished;
};

Routines routines_of(const Subject& subject);

/// Where the output with this number is stored, in elements.
struct Offsets {
  std::int64_t value;
  std::int64_t index;
};
Offsets offsets_of(const kernels::OutputMap<kernels::states::max_axes>& map, std::uint64_t output);

/// Converts `count` elements. The stride is that of the caller's array, in elements.
using Loader = void (*)(void* values, const void* elements, std::ptrdiff_t stride, int count);
using Storer = void (*)(void* elements, std::ptrdiff_t stride, const void* values, int count);

/// `value` is f32, f64, i16, i32, i64 or u64.
Loader loader_of(Type element, Type value, bool has_avx2);
Storer storer_of(const MapSpec& map, bool has_avx2);

/// Writes one number to `count` outputs, as if it were their result.
void fill_with(double value, int count, const Target& target);
void fill_with(std::int64_t value, int count, const Target& target);

// These take whole blocks, and set or read the flags of a Line.

void invert_flags(std::int32_t* present, int blocks);
void omit_nans(std::int32_t* present, const void* values, Type type, int blocks);
void zero_absent(void* to, const void* values, Type type, const std::int32_t* present, int blocks);
void count_flags(std::uint64_t* counts, const std::int32_t* present, int blocks, bool folds);

}  // namespace dynreduce::general_path
