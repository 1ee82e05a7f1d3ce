#include "plan/transforms/first_stage.hpp"

#include <algorithm>

#include "core/transform.hpp"
#include "dynreduce/engine.hpp"
#include "plan/formula.hpp"
#include "plan/planner.hpp"
#include "plan/walks.hpp"

namespace dynreduce::transforms {

Reduction reduction_of_arrays(const Reduction& whole, std::span<const std::size_t> arrays,
                              Computation computation) {
  Reduction own = whole;
  own.computation = std::move(computation);
  own.parameter_gradients.clear();
  own.operands.clear();
  own.lead = 0;
  for (LogicalAxis& axis : own.axes) axis.strides = {axis.strides[0]};
  for (const std::size_t array : arrays.subspan(1)) {
    own.operands.push_back(whole.footprint_of(array));
    const std::size_t number = own.operands.size();
    for (std::size_t i = 0; i < own.axes.size(); ++i)
      own.axes[i].strides.at(number) = whole.axes[i].strides.at(array);
    if (own.distinct_bytes(number) > own.distinct_bytes(own.lead)) own.lead = number;
  }
  for (LogicalAxis& axis : own.axes) axis.stride = axis.strides.at(own.lead);
  return own;
}

std::vector<std::size_t> reduced_arrays(const Computation& transform) {
  std::vector<std::size_t> arrays;
  for (std::size_t array = 0; array < transform.arrays(); ++array) {
    if (reduction_reads(transform, array)) arrays.push_back(array);
  }
  return arrays;
}

Reduction reduction_to_states(const Reduction& whole) {
  Reduction own = reduction_of_arrays(whole, reduced_arrays(whole.computation),
                                      first_stage_computation(whole.computation));
  own.is_read_again = true;
  own.values = {.lengths = {}, .steps = {}, .highest = whole.outputs - 1};
  const std::vector<i64> numbers = output_number_strides(whole);
  for (std::size_t i = 0; i < own.axes.size(); ++i)
    own.axes[i].value_stride = own.axes[i].index_stride = numbers[i];
  return own;
}

bool states_depend_on_width(const Computation& computation, const DeviceInfo& device) {
  return std::ranges::any_of(computation.operations, [&](const OperationSpec& spec) {
    const Formula wide = formula_of(spec, computation, true);
    const Formula narrow =
        formula_of(spec, computation, false, has_quick_doubles(computation, device, false));
    return spec.tracks_positions() || wide.state.bytes != narrow.state.bytes ||
           wide.type != narrow.type;
  });
}

Computation first_stage_computation(const Computation& transform) {
  Computation own = unfinished(reducing_part(transform));
  // A shard keeps all the bits of an integer sum. The second stage expects the state that wraps.
  for (std::size_t i = 0; i < own.operations.size(); ++i)
    own.operations[i].wraps = transform.operations[i].wraps;
  return own;
}

Schedule first_stage(const Request& request, bool wide) {
  Reduction own = reduction_to_states(request.reduction);
  // The solvers choose their Index by the farthest offset.
  if (wide && states_depend_on_width(own.computation, request.device))
    own.indices.highest = max_narrow_index;
  Schedule schedule = plan(own, request.device);
  const Variant& last = schedule.launches.back().signature.variant;
  auto end = static_cast<i64>(schedule.workspace_bytes);
  for (std::size_t i = 0; const OperationSpec& spec : own.computation.operations) {
    end = round_up(end, Plan::workspace_alignment);
    schedule.state_offsets.at(i++) = end;
    end +=
        own.outputs * formula_of(spec, own.computation, last.wide, last.quick_doubles).state.bytes;
  }
  schedule.workspace_bytes = end;
  return schedule;
}

}  // namespace dynreduce::transforms
