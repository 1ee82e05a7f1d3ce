#include "plan/transforms/parameter_gradients.hpp"

#include <algorithm>
#include <utility>

#include "core/backward.hpp"
#include "core/type_table.hpp"
#include "dynreduce/engine.hpp"
#include "plan/planner.hpp"
#include "plan/transforms/first_stage.hpp"

namespace dynreduce::transforms {
namespace {

/// Makes it a sum over the axes along which the gradient's parameter is broadcast.
void reduce_to(Reduction& reduction, const Footprint& gradient) {
  reduction.values = gradient;
  reduction.outputs = reduction.count = 1;
  for (std::size_t i = reduction.axes.size(); i-- > 0;) {
    LogicalAxis& axis = reduction.axes[i];
    axis.reduced = gradient.lengths[i] == 1;
    axis.value_stride = axis.index_stride = axis.reduced ? 0 : reduction.outputs;
    (axis.reduced ? reduction.count : reduction.outputs) *= axis.length;
  }
}

/// Plans the reduction, and puts its launches into the schedule, before the one with this number.
// NOLINTNEXTLINE(misc-no-recursion): the reduction that it plans is a plain one.
void insert(Schedule& schedule, std::size_t before, Reduction reduction, const DeviceInfo& device,
            const SideBuffers& side) {
  reduction.corrections.assign(reduction.computation.operations.size(), 0);
  Schedule own = plan(reduction, device);
  for (Launch& launch : own.launches) launch.side = side;
  schedule.launches.insert(schedule.launches.begin() + static_cast<i64>(before),
                           own.launches.begin(), own.launches.end());
  schedule.workspace_bytes =
      std::max(schedule.workspace_bytes, side.workspace_offset + own.workspace_bytes);
  schedule.estimated_us += own.estimated_us;
}

}  // namespace

// NOLINTNEXTLINE(misc-no-recursion): the reductions that it plans are plain ones.
void prepend_parameter_sums(Schedule& schedule, const Reduction& whole, const DeviceInfo& device) {
  const std::vector<ParameterGradient>& gradients = whole.parameter_gradients;
  for (std::size_t first = 0, end = 0; first < gradients.size(); first = end) {
    const ParameterGradient& leader = gradients[first];
    const MapSpec& map = whole.computation.map.value();
    Computation sums{.input = whole.computation.input,
                     .operations = {},
                     .reproducible = whole.computation.reproducible};
    SideBuffers side{.arrays = {0}};
    // Gradients of one shape share a read of the arrays.
    for (; end < gradients.size() && gradients[end].place.lengths == leader.place.lengths; ++end) {
      sums.operations.push_back(sum_of(gradients[end].summand, map.real, map.statistics[0]));
      side.outputs.push_back(1 + end);
    }
    if (leader.is_statistic) continue;
    for (std::size_t array = 1; const OperandSpec& operand : whole.computation.operands) {
      if (leader.summand == Summand::product && operand.name != "weight") {
        sums.operands.push_back(operand);
        side.arrays.push_back(array);
      }
      ++array;
    }
    Reduction own = reduction_of_arrays(whole, side.arrays, std::move(sums));
    reduce_to(own, leader.place);
    insert(schedule, 0, std::move(own), device, side);
  }
}

bool may_sum_along_rows(const Computation& computation) {
  const MapSpec& map = computation.map.value();
  // The order of the additions follows from the launch, which reproducible bits must not.
  return computation.has_summands() && !map.statistics.empty() && !map.has_steady_weight &&
         !computation.reproducible;
}

bool has_gradients_along_rows(const Reduction& whole) {
  const auto lies_along_rows = [&](const ParameterGradient& gradient) {
    i64 stride = 1;
    for (std::size_t i = whole.axes.size(); i-- > 0;) {
      const LogicalAxis& axis = whole.axes[i];
      const i64 length = gradient.place.lengths[i];
      if (length != (axis.reduced ? axis.length : 1) || (length > 1 && axis.stride != stride))
        return false;
      stride *= length;
    }
    return !gradient.is_statistic;
  };
  return !whole.parameter_gradients.empty() && may_sum_along_rows(whole.computation) &&
         whole.count > 0 && std::ranges::all_of(whole.parameter_gradients, lies_along_rows);
}

// NOLINTNEXTLINE(misc-no-recursion): the reduction that it plans is a plain one.
void append_sum_of_shares(Schedule& schedule, const Request& request, i64 shares) {
  const Reduction& whole = request.reduction;
  const MapSpec& map = whole.computation.map.value();
  Reduction own = checked({.type = map.real,
                           .lengths = {shares, whole.count},
                           .axes = {0},
                           .operations = {{}},
                           .static_geometry = whole.static_geometry});
  const i64 table_bytes = shares * whole.count * static_cast<i64>(size_of(map.real));
  SideBuffers side{.reads_workspace = true};
  side.workspace_offset =
      round_up(table_bytes * std::ssize(whole.computation.operations), Plan::workspace_alignment);
  // The first table is the input, and a second stands in for the saved array.
  own.computation.operations.clear();
  for (const ParameterGradient& gradient : whole.parameter_gradients) {
    const Summand summand = side.arrays.empty() ? Summand::gradient : Summand::saved;
    own.computation.operations.push_back(sum_of(summand, map.real, map.statistics[0]));
    side.arrays.push_back(gradient.summand == Summand::product ? 0 : table_bytes);
    side.outputs.push_back(side.arrays.size());
  }
  if (side.arrays.size() > 1) {
    own.computation.operands = {{.type = map.real, .name = "x"}};
    own.operands = {own.input};
    for (LogicalAxis& axis : own.axes) axis.strides[1] = axis.strides[0];
  }
  insert(schedule, schedule.launches.size(), std::move(own), request.device, side);
}

}  // namespace dynreduce::transforms
