#include "plan/transforms/cpu_patches.hpp"

#include <algorithm>
#include <array>

#include "core/function_table.hpp"
#include "core/type_table.hpp"
#include "plan/cpu/spans.hpp"

namespace dynreduce::transforms {
namespace {

using kernels::cpu::block_lanes;
using kernels::cpu::max_patch_lanes;

/// A patch with so many lanes outweighs the work of starting it, and of its overlapping last block.
constexpr i64 ample_lanes = i64{4} * block_lanes;
constexpr i64 least_lookahead_bytes = 2048;

Axis innermost(const std::vector<Axis>& axes) { return axes.empty() ? Axis{} : axes.front(); }

/// Whether the array goes on along one axis where it ends along the other.
bool continues(std::size_t array, const Axis& inner, const Axis& outer) {
  return outer.strides.at(array) == inner.strides.at(array) * inner.length;
}

/// The axes of a patch come innermost first.
Reading reading_along(std::size_t array, const std::array<Axis, 3>& patch) {
  bool contiguous = true;
  bool constant = true;
  for (i64 lanes = 1; const Axis& axis : patch) {
    contiguous &= axis.length == 1 || axis.strides.at(array) == lanes;
    constant &= axis.length == 1 || axis.strides.at(array) == 0;
    lanes *= axis.length;
  }
  return contiguous ? Reading::contiguous : constant ? Reading::constant : Reading::gathered;
}

/// Whether the innermost axis is reduced, and so short that a patch should take the next one too.
bool has_inner_axis(const Layout& layout, const FunctionRow& row) {
  // The factors must then be copied to each lane, which costs little where there is only one.
  const i64 too_long = row.has_one_factor ? 4 * ample_lanes : ample_lanes;
  const std::vector<Axis>& axes = layout.axes;
  if (axes.size() < 2 || !axes[0].reduced || axes[0].length >= too_long) return false;
  // Rows that do not follow one another would be copied element by element.
  const bool rows_join = continues(0, axes[0], axes[1]) && continues(layout.lead, axes[0], axes[1]);
  return axes[0].length > 0 && (rows_join || axes[0].length < block_lanes);
}

/// To the same lane of a later patch, or further along a long one.
i64 lookahead_bytes(i64 element_bytes, i64 lanes, i64 to_next_patch) {
  const i64 patch_bytes = lanes * element_bytes;
  if (patch_bytes > 2 * cpu::page_bytes || to_next_patch == 0) return least_lookahead_bytes;
  return ceil_div(least_lookahead_bytes, patch_bytes) * to_next_patch * element_bytes;
}

}  // namespace

Patches::Patches(const Request& request) : walks(request.layout) {
  const Layout& layout = request.layout;
  const Computation& computation = request.reduction.computation;
  const bool has_inner = has_inner_axis(layout, row_of(computation.map.value().function));
  Axis inner;
  if (has_inner) {
    inner = walks.items.front();
    inner.length = layout.axes[0].length;
    // The walk has merged it with any axis that carries on from it.
    const i64 rest = walks.items.front().length / inner.length;
    walks.items.front() = inner.in_steps_of(inner.length, rest);
    if (rest == 1) walks.items.erase(walks.items.begin());
  }
  const Axis line = innermost(walks.outputs);
  const Axis run = innermost(walks.items);

  Axis outputs = line;
  Axis steps = run;
  const std::size_t next = has_inner ? 1 : 0;
  const bool joins_outputs = next < layout.axes.size() && !layout.axes[next].reduced;
  const i64 most_outputs = max_patch_lanes / inner.length;
  outputs.length = joins_outputs ? cpu::even_pieces(line.length, most_outputs,
                                                    most_outputs >= block_lanes ? block_lanes : 1)
                                 : 1;
  const i64 step_lanes = inner.length * outputs.length;
  const bool rows_join = continues(0, line, run) && continues(layout.lead, line, run);
  const bool joins_steps =
      !joins_outputs || step_lanes < block_lanes || (rows_join && step_lanes < 2 * ample_lanes);
  steps.length = joins_steps ? std::max<i64>(run.length, 1) : 1;

  const auto copies = [&](std::size_t array) {
    return reading_along(array, {inner, outputs, steps}) == Reading::gathered;
  };
  bool direct = outputs.length == 1;
  for (std::size_t array = 0; array < layout.array_count; ++array) direct &= !copies(array);
  const i64 most_lanes = direct ? kernels::cpu::max_direct_patch_lanes : max_patch_lanes;
  const i64 most_steps = most_lanes / step_lanes;
  steps.length =
      cpu::even_pieces(steps.length, most_steps, most_steps >= block_lanes ? block_lanes : 1);

  geometry = {.line_outputs = line.length,
              .run_length = std::max<i64>(run.length, 1),
              .inner_length = inner.length,
              .outputs = outputs.length,
              .steps = steps.length,
              .arrays = {}};
  // To a patch that comes soon: further along the run, in the next run, or of the next outputs.
  const Axis to_next = steps.length < run.length ? run.in_steps_of(steps.length, 1)
                       : walks.items.size() > 1  ? walks.items[1]
                                                 : line.in_steps_of(outputs.length, 1);
  for (std::size_t array = 0; array < layout.array_count; ++array) {
    const Type type = array < computation.arrays() ? computation.type_of_array(array)
                                                   : computation.map.value().output;
    geometry.arrays[array] = {
        .reading = static_cast<i64>(reading_along(array, {inner, outputs, steps})),
        .inner_stride = inner.strides.at(array),
        .lookahead_bytes = lookahead_bytes(static_cast<i64>(size_of(type)),
                                           step_lanes * steps.length, to_next.strides.at(array))};
  }
}

void Patches::append_to(std::vector<std::uint64_t>& words, const Request& request) const {
  append_geometry(words, geometry);
  const std::vector<std::uint64_t> of_walks = map_geometry(request, walks, {}, true);
  words.insert(words.end(), of_walks.begin(), of_walks.end());
}

double mapping_us(const Request& request) {
  const Reduction& reduction = request.reduction;
  const CpuTuning& tuning = request.device.cpu_tuning;
  const FunctionRow& row = row_of(reduction.computation.map.value().function);
  const double per_output = row.instructions_per_output +
                            row.instructions_per_element * static_cast<double>(reduction.count);
  return static_cast<double>(reduction.outputs) * per_output /
         (tuning.instructions_per_cycle * tuning.cycles_per_us * block_lanes / 4);
}

i64 input_bytes(const Reduction& reduction) {
  return reduction.outputs * reduction.count *
         static_cast<i64>(size_of(reduction.computation.input));
}

}  // namespace dynreduce::transforms
