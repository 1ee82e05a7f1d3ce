// What the CPU solvers share: their kernels all reduce spans (kernel_templates/cpu/geometry.h), so
// a solver only says how a span lies in the layout, and what that costs.
#pragma once

#include <cstdint>
#include <span>
#include <utility>
#include <variant>
#include <vector>

#include "kernel_templates/cpu/geometry.h"
#include "plan/solver.hpp"

namespace dynreduce::cpu {

using kernels::cpu::block_lanes;
using kernels::cpu::partial_steps;
using kernels::cpu::tile_steps;

inline constexpr i64 max_copied_lanes = kernels::cpu::max_copied_lanes;
inline constexpr i64 page_bytes = 4096;

/// How far ahead a single stream of reads is fetched, and each of several streams.
inline constexpr i64 one_stream_lookahead = 2 * page_bytes;
inline constexpr i64 each_stream_lookahead = 512;

/// Beyond these, the accuracy rules need a further task.
inline constexpr i64 most_tiles_in_a_cascade =
    i64{1} << (log2_up(kernels::cpu::cascade_radix) * kernels::cpu::cascade_levels);

/// For reading so many bytes. Past the first few dozen, tasks grow, since loading pauses at the end
/// of each.
i64 tasks_for(i64 bytes);

template <class Geometry>
Launch cpu_launch(const Request& request, const Variant& variant, i64 tasks,
                  const Geometry& geometry) {
  return {.signature = {variant, request.reduction.computation, request.device.target},
          .shape = {.grid = {static_cast<std::uint32_t>(tasks), 1, 1}},
          .geometry = words_of(geometry)};
}

/// A task as the CPU solvers see it.
struct Shape {
  Shape(const Request& request, bool wide_index, bool may_gather);

  /// Both innermost first, and never empty: an axis of length 1 stands in.
  std::vector<Axis> kept;
  std::vector<Axis> reduced;
  i64 outputs;
  i64 count;
  /// Of the leading array, and of all arrays together for each element, without broadcast repeats.
  i64 element_bytes;
  i64 read_bytes;
  bool wide;
  /// Whether spans are laid out for the leading array alone. Any other that they do not suit is
  /// then gathered.
  bool gathers;
  i64 state_bytes;
  i64 max_lanes;
};

struct Spans {
  /// Among the reduced axes.
  std::size_t run = 0;
  /// Whether the innermost reduced axis lies within a span.
  bool has_inner = false;
  i64 inner_pitch = 1;
  i64 ways = 1;
  i64 line_outputs = 1;
  i64 span_outputs = 1;
  /// The fewest that are worth a part of a task, or 0 if a span cannot be cut.
  i64 part_outputs = 0;
  bool spread = false;
  i64 lookahead_bytes = 0;
  i64 turning_blocks = 0;
  int partial_steps = kernels::cpu::partial_steps;
  /// Along the lanes that one load fills.
  Readings readings{};

  /// Cycles beyond the operations' own: for each block of elements, and for each output.
  double access_cycles = 0;
  double fold_cycles = 0;
  /// Whether full tiles have code of their own.
  bool whole_tiles = true;
  /// Whether states pass through memory, rather than being finished at once.
  bool keeps_states = true;
};

/// Spans, or why the kernel does not suit the shape.
using Fit = std::variant<Spans, std::string_view>;

/// Cuts a line into pieces of at most `most` outputs, alike in size and in whole `unit`s.
i64 even_pieces(i64 line_outputs, i64 most, i64 unit);

/// The outputs that a span may be cut from: the innermost kept axis, and if the shape gathers, the
/// next ones that carry on from it in the leading array.
std::span<const Axis> line_axes(const Shape& shape);

/// The outputs of one line and of one span.
struct Line {
  i64 outputs = 1;
  i64 span_outputs = 1;
  /// The axes that it takes, and the outputs in one step of the last.
  std::span<const Axis> axes{};
  i64 unit = 1;
};

/// One table of offsets must serve all spans, so a span has whole inner axes and a part of the
/// next.
Line line_over(std::span<const Axis> axes, i64 most_span_outputs);

/// Gives each of up to `most` contiguous rows one lane.
Spans spans_of_rows(const Request& request, const Shape& shape, i64 most);

/// For spans of rows that are read in the order of memory: to the span's next run if it has
/// several, and else to the spans that follow.
i64 lookahead_for_rows(const Shape& shape);

i64 register_bytes(const DeviceInfo& device);

/// Whether a launch may cut its tasks into parts. A transform's kernels know nothing of those, and
/// a table of offsets serves only whole spans.
bool allows_parts(const Request& request, const Shape& shape);

double merge_cycles(const Request& request);

/// Adds the launch that merges the splits' states, and the workspace that holds them.
void append_merge(Schedule& schedule, const Request& request, const Shape& shape,
                  kernels::cpu::Partials partials,
                  const kernels::OutputMap<kernels::cpu::max_axes>& map);

/// Whether the sieve kernel (kernel_templates/cpu/sieve/) can compute it.
bool has_sieve(const Computation& computation);

/// Which arrays a family's kernels can read through a table of offsets.
enum class Gathering : std::uint8_t { never, where_needed, always };

class SpanSolver : public Solver {
 public:
  /// All of one family. `loads` is the number of steps in a partial tile.
  explicit SpanSolver(std::vector<Variant> kernels, Gathering gathering = Gathering::never)
      : kernels_(std::move(kernels)), gathering_(gathering) {}

  [[nodiscard]] std::string_view name() const final { return kernels_[0].family->name; }
  [[nodiscard]] Offer offer(const Request& request) const final;
  [[nodiscard]] Schedule schedule(const Request& request, const Choice& choice) const final;
  [[nodiscard]] std::vector<Variant> variants(const Computation& computation,
                                              const DeviceInfo& device) const final;

 private:
  void add_choices(const Request& request, bool wide, bool gathers, Offer& offer) const;
  [[nodiscard]] virtual bool has_kernel(const Computation& /*computation*/,
                                        const Variant& /*kernel*/) const {
    return true;
  }
  [[nodiscard]] virtual Fit fit(const Request& request, const Shape& shape) const = 0;

  std::vector<Variant> kernels_;
  Gathering gathering_;
};

const Solver& sieve_solver();
const Solver& columns_solver();
const Solver& rows_solver();
const Solver& short_rows_solver();
const Solver& shallow_columns_solver();
const Solver& tiny_rows_solver();
const Solver& general_solver();

}  // namespace dynreduce::cpu
