#include "plan/transforms/gpu_slotting.hpp"

#include <algorithm>
#include <array>
#include <limits>

#include "core/backward.hpp"
#include "core/transform.hpp"
#include "core/type_table.hpp"
#include "plan/gpu/cost.hpp"
#include "plan/walks.hpp"

namespace dynreduce::transforms {
namespace {

i64 bytes_of(Type type) { return static_cast<i64>(size_of(type)); }

}  // namespace

i64 words_in(const std::vector<i64>& element_bytes, i64 elements) {
  i64 words = 0;
  for (const i64 bytes : element_bytes) words += ceil_div(elements * bytes, 4);
  return words;
}

MapDemands::MapDemands(const Computation& computation, const DeviceInfo& its_device)
    : device(its_device), input_bytes(bytes_of(computation.input)) {
  const MapSpec& map = computation.map.value();
  const FunctionRow& row = row_of(map.function);
  const Computation reducing = reducing_part(computation);
  result_bytes = row.maps_elements ? bytes_of(map.output) : 0;
  for (std::size_t array = 0; array < computation.arrays(); ++array) {
    const i64 bytes = bytes_of(computation.type_of_array(array));
    if (is_full_size(computation, array)) {
      read_bytes += bytes;
      reduced_bytes += reduction_reads(computation, array) ? bytes : 0;
      widest_bytes = std::max(widest_bytes, bytes);
    }
    if (is_steady(computation, array)) {
      steady_bytes.push_back(bytes);
    } else if (reduction_reads(computation, array)) {
      held_bytes.push_back(bytes);
    } else if (row.maps_elements) {
      late_bytes.push_back(bytes);
      late_arrays.push_back(array);
    }
  }
  const bool quick_doubles = has_quick_doubles(computation, device, false);
  state_bytes = dynreduce::state_bytes(reducing, false, quick_doubles);
  real_bytes = bytes_of(map.real);
  factors_bytes = map.user ? 8 * std::ssize(computation.operations)
                           : (row.is_backward() ? 2 : 4) * bytes_of(map.real);
  effort = effort_of(reducing, quick_doubles);
  const double cost = (map.real == Type::f64 ? 4 : 1) * (computation.reproducible ? 2 : 1);
  map_per_element = cost * row.instructions_per_element + 2 * gpu::real(std::ssize(late_bytes)) +
                    (input_bytes < 4 ? 1 : 0) + (result_bytes < 4 ? 1 : 0);
  map_per_output = cost * row.instructions_per_output;
}

i64 MapDemands::vector(Slotting slotting) const {
  if (slotting == Slotting::single || slotting == Slotting::short_singles) return 1;
  // Across columns, each further element is another state to keep and to merge.
  const i64 most = slotting == Slotting::columns       ? (state_bytes > 24 ? 2 : 4)
                   : slotting == Slotting::narrow_rows ? 4
                                                       : 8;
  return std::min(
      {gpu::slot_bytes / widest_bytes, 2 * gpu::slot_bytes / std::max<i64>(result_bytes, 1), most});
}

std::optional<Variant> MapDemands::variant(const Family& family, Slotting slotting,
                                           int loads) const {
  const i64 elements = vector(slotting);
  const bool irregular = slotting == Slotting::irregular_rows;
  const i64 held = loads * words_in(held_bytes, elements);
  // Without a map nothing need be kept, and further rounds do as well.
  if (held > (result_bytes == 0 ? 32 : 64) && loads > 2) return std::nullopt;
  // A longer kernel no longer fits the instruction cache, and then takes up to twice as long.
  const double per_element = effort.per_element + map_per_element;
  if (loads * elements > 32 &&
      (per_element > 30 || gpu::real(loads * elements) * per_element > 2000))
    return std::nullopt;
  const i64 arrays = std::ssize(held_bytes) + std::ssize(late_bytes) + 1;
  const i64 tile = std::min<i64>(loads * elements / width(slotting),
                                 kernels::map_tile_elements(state_bytes, irregular));
  const i64 adding = width(slotting) * state_bytes / 4 + static_cast<i64>(effort.per_tile / 4) +
                     tile * real_bytes / 4;
  const i64 mapping = width(slotting) * factors_bytes / 4 +
                      words_in(late_bytes, elements) * (elements == 1 ? 8 : 2) + elements;
  const i64 steady = words_in(steady_bytes, 1) * (width(slotting) + 2);
  const i64 needed = 16 + held + steady + 2 * arrays + (irregular ? 6 : 0) +
                     (elements == 1 ? 8 : 0) + std::max(adding, mapping);
  // AMD's compiler unpacks small elements early, and overlaps the steps of long formulas.
  const i64 more_on_amd = 32 + (irregular ? 52 : 0) + (elements == 1 ? 2 * loads : 0) +
                          2 * (state_bytes / 4) * width(slotting) + 8 * std::ssize(steady_bytes);
  Variant variant{.family = &family,
                  .loads = loads,
                  .vector = static_cast<int>(elements),
                  .irregular = irregular,
                  .registers = register_limit(needed, more_on_amd)};
  // NVIDIA's compiler takes the limit from a number of such blocks, which must fill the registers.
  if (!device.cheap_spills || variant.registers % 64 == 0) {
    const i64 fitting = std::min(gpu::resident_threads(variant.registers, device), 1024);
    variant.max_threads = static_cast<int>(std::max(power_of_two_below(fitting), gpu::max_threads));
  }
  return variant;
}

int MapDemands::register_limit(i64 needed, i64 more_on_amd) const {
  if (!device.cheap_spills)
    return needed + more_on_amd > 168 ? 256 : static_cast<int>(needed + more_on_amd);
  constexpr std::array limits{48, 64, 80, 128};
  const auto* const limit = std::ranges::lower_bound(limits, needed);
  return limit == limits.end() ? 255 : *limit;
}

bool counts_in_32_bits(const Request& request) {
  const Reduction& reduction = request.reduction;
  constexpr i64 most = max_narrow_index;
  if (std::max({reduction.count, reduction.outputs, reduction.values.extent()}) > most)
    return false;
  PerArray<i64> reach{};
  for (const Axis& axis : request.layout.axes) {
    for (std::size_t i = 0; i < reach.size() && axis.reduced; ++i)
      reach.at(i) += (axis.length - 1) * std::abs(axis.strides.at(i));
  }
  return std::ranges::max(reach) <= most;
}

std::optional<DenseOutputs> dense_outputs(const Layout& layout) {
  DenseOutputs outputs{1, 1};
  i64 stride = 1;
  for (const Axis& axis : layout.axes) {
    const bool follows =
        axis.strides[0] == stride && axis.strides.at(layout.array_count - 1) == stride;
    // Nothing follows once there has been a gap.
    stride = follows ? stride * axis.length : std::numeric_limits<i64>::min();
    if (axis.reduced && !follows) return std::nullopt;
    if (axis.reduced) outputs.fewest = outputs.most;
    if (!axis.reduced && follows) outputs.most *= axis.length;
  }
  return outputs;
}

std::optional<Walks> walks_for(const Request& request, const MapDemands& demands,
                               Slotting slotting) {
  const Layout& layout = request.layout;
  Walks walks(layout);
  if (passes_through_shared_memory(slotting) && !dense_outputs(layout)) return std::nullopt;
  if (demands.vector(slotting) == 1) return walks;
  if (layout.axes.empty() || request.reduction.count == 0) return std::nullopt;

  const Axis& inner = layout.axes[0];
  const std::size_t result = demands.result_bytes == 0 ? 0 : layout.array_count - 1;
  const i64 vector = demands.vector(slotting);
  if (inner.strides[0] != 1 || inner.strides.at(result) != 1 ||
      inner.reduced == (slotting == Slotting::columns) || !walks.fit_tuned_kernels(layout)) {
    return std::nullopt;
  }
  const auto is_near = [](i64 stride) { return stride == 0 || stride == 1; };
  if (!std::ranges::all_of(inner.strides, is_near)) return std::nullopt;
  if (slotting == Slotting::irregular_rows && walks.items.size() > 1) return std::nullopt;
  if (slotting == Slotting::short_rows &&
      (walks.items.size() > 1 || dense_outputs(layout).value().most == 1))
    return std::nullopt;
  const auto outer = std::span(layout.axes).subspan(1);
  const bool in_step = std::ranges::all_of(outer, [&](const Axis& axis) {
    return (axis.strides[0] - axis.strides.at(result)) % vector == 0;
  });
  const bool whole =
      inner.length % vector == 0 &&
      std::ranges::all_of(outer, [&](const Axis& axis) { return axis.strides[0] % vector == 0; });
  if (!in_step || (slotting == Slotting::irregular_rows ? inner.length < vector : !whole))
    return std::nullopt;
  if (slotting == Slotting::columns) {
    walks.cut_outputs(vector);
  } else {
    walks.cut_items(vector, slotting == Slotting::irregular_rows);
  }
  return walks;
}

}  // namespace dynreduce::transforms

std::span<const dynreduce::Solver* const> dynreduce::gpu_transform_solvers() {
  static const std::vector solvers = [] {
    std::vector all = transforms::one_stage_solvers();
    all.push_back(&transforms::summing_rows_solver());
    all.push_back(&transforms::gpu_two_stage_solver());
    return all;
  }();
  return solvers;
}
