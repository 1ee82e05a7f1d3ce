// One read of the arrays by the general path, as plain data. Each operation has a pass of its own.
//
// A task takes *spans* of outputs. Their states lie side by side in lanes, in one of two ways:
//
//   across                             folded
//   lanes are neighbouring outputs     16 lanes share one output, and are merged at the end
//   a b c d   element 0 of each        a a a a   elements 0 to 3
//   a b c d   element 1 of each        a a a a   elements 4 to 7
//
// Either way the loops see *lines* of values, which are converted or gathered where need be.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "core/inputs.hpp"
#include "core/reduction.hpp"
#include "general_path/routines.hpp"

namespace dynreduce::general_path {

/// The most values of a batch. Those of several arrays fit in the first-level cache.
inline constexpr int batch_values = 2048;
/// Of a line across, in values of 8 bytes or with flags. Narrower values make longer lines.
inline constexpr int room_of_line = batch_values / steps_in_tile;
/// In a span, and in one whose outputs count their elements.
inline constexpr int most_lanes = 4096;
inline constexpr int most_counted_lanes = 1024;
/// What a task has for the states of all levels of its cascade.
inline constexpr int cascade_bytes = 48 << 10;
inline constexpr int cascade_radix = 16;

/// What fills a slot for which the caller has no array.
enum class Neutral { none, zero, minus_zero, one };

/// What a slot is loaded from.
struct Source {
  std::optional<std::size_t> array{};
  Type stored = Type::f32;
  Type value = Type::f32;
  Loader load = nullptr;
  Neutral neutral = Neutral::none;

  [[nodiscard]] bool is_used() const { return array || neutral != Neutral::none; }
};
using Sources = std::array<Source, slot_count>;

struct Pass {
  /// One, or two in layer_norm_backward.
  std::vector<Routines> operations;
  OperationSpec spec;
  /// The number of the caller's output. A transform has that and all later ones.
  std::size_t output = 0;
  double correction = 0;
  bool maps = false;
  bool has_avx2 = false;

  Sources sources{};
  Sources map_sources{};
  Source mask{};
  bool mask_is_inverted = false;
  /// Whether a NaN in the input's slot, or in that of the weights, makes an element absent.
  std::array<bool, 2> omits_nans{};
  Storer store = nullptr;

  /// Innermost first, and at least one of each. Lanes run along the first kept axis.
  std::vector<LogicalAxis> kept;
  std::vector<LogicalAxis> reduced;
  /// Segments, or a list's tensors, and their steps in the outputs.
  LogicalAxis groups{};
  /// The most elements of an output.
  i64 count = 0;

  bool folds = false;
  /// Of a span's states, and of one line across it.
  int lanes = 0;
  int line_lanes = 0;
  int levels = 0;
  /// Along the first kept axis, and in all.
  i64 line_spans = 0;
  i64 spans = 0;
  i64 task_spans = 0;
  /// Tasks that share a span. With several, a first launch leaves their states in the workspace.
  i64 splits = 1;

  [[nodiscard]] bool has_absences() const { return mask.array || omits_nans[0] || omits_nans[1]; }
  [[nodiscard]] int span_outputs() const { return folds ? 1 : lanes; }
  [[nodiscard]] int state_bytes() const;
  /// Of one split's states, with any counts.
  [[nodiscard]] i64 share_bytes() const {
    return i64{lanes} * (state_bytes() + (has_absences() ? 16 : 0));
  }
  [[nodiscard]] i64 tasks() const { return ceil_div(spans, task_spans) * splits; }
  [[nodiscard]] i64 workspace_bytes() const {
    return splits == 1 ? 0 : spans * splits * share_bytes();
  }
};

/// In the order in which they must run. Those without outputs are left out.
std::vector<Pass> passes_of(const Reduction& reduction, bool has_avx2);

/// Whether an operation finishes with the count of the elements that it was given. An extreme needs
/// that of all, or 0 if the mask has left none.
inline bool counts_present(const OperationSpec& spec) {
  return row_of(spec.op).method != Method::extremes;
}

/// A shard's pass leaves a state for each output, followed by the count with which it finishes.
inline i64 unfinished_bytes(const Routines& routines) {
  return round_up(routines.accumulation.state_bytes, 8) + 8;
}

/// What the tasks of one launch are given.
struct Launched {
  const Reduction& reduction;
  const Pass& pass;
  const PerArray<const void*>& arrays;
  std::span<const Output> outputs;
  void* workspace;
  const RaggedInputs& ragged;
  /// Whether the tasks only leave the states of their splits.
  bool leaves_shares;
};

/// Where a span's outputs have their elements and their results.
struct Span {
  PerArray<i64> offsets{};
  i64 value_offset = 0;
  i64 index_offset = 0;
  int outputs = 1;
  /// Elements are numbered by counting through the reduced axes, or through a list's tensors.
  i64 begin = 0;
  i64 end = 0;
};

Span span_at(const Launched& launched, i64 number);

/// The entry of a kernel, whose arguments are a Launched.
void run_task(const void* arguments, std::uint32_t task);

}  // namespace dynreduce::general_path
