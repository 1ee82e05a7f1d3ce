#include "plan/transforms/map_geometry.hpp"

#include <algorithm>
#include <span>

#include "plan/walks.hpp"

namespace dynreduce::transforms {
namespace {

i64 outer_axes_of(const std::vector<Axis>& axes) { return std::max<i64>(std::ssize(axes) - 1, 0); }

/// The arrays' strides, and then the counter's.
std::vector<i64> channels_of(const Axis& axis, std::size_t arrays) {
  std::vector<i64> strides(axis.strides.begin(), axis.strides.begin() + static_cast<i64>(arrays));
  strides.push_back(axis.position_stride);
  return strides;
}

void append_outer_axes(std::vector<std::uint64_t>& words, const std::vector<Axis>& axes,
                       std::size_t arrays, bool wide) {
  for (std::size_t i = 1; i < axes.size(); ++i) {
    const Axis& inner = axes[i - 1];
    append_geometry(words, divisor_of(std::max<i64>(inner.length, 1), wide));
    const std::vector<i64> carried_on = channels_of(inner.in_steps_of(inner.length, 1), arrays);
    for (std::size_t j = 0; const i64 stride : channels_of(axes[i], arrays))
      words.push_back(stride - carried_on[j++]);
  }
}

kernels::MapArray map_array(const Request& request, const Walks& walks, std::size_t array) {
  const i64 along = walks.along_slot.strides.at(array);
  const auto is_whole = [&](const Axis& axis) {
    return axis.strides.at(array) % walks.vector == 0;
  };
  // From an output's offset to its lowest element, and to its highest.
  i64 below = 0;
  i64 above = 0;
  for (const Axis& axis : request.layout.axes) {
    const i64 reach = axis.reduced ? (axis.length - 1) * axis.strides.at(array) : 0;
    (reach < 0 ? below : above) += reach;
  }
  const Footprint& footprint = request.reduction.footprint_of(array);
  return {.along_slot = along,
          .steps_by_slots = along == 1 && std::ranges::all_of(walks.items, is_whole),
          .inner_offsets = {footprint.lowest - below + (walks.vector - 1),
                            footprint.highest - above - (walks.vector - 1)},
          .slot_stride = walks.period ? walks.period->strides.at(array) : i64{below != above}};
}

/// The layout's axes, with their steps in the number of the reduction.
std::vector<Axis> numbered_axes(const Layout& layout) {
  std::vector<Axis> axes = layout.axes;
  i64 number = 1;
  for (Axis& axis : axes) {
    axis.position_stride = axis.reduced ? 0 : number;
    if (!axis.reduced) number *= axis.length;
  }
  return axes;
}

}  // namespace

Walks::Walks(const Layout& layout) {
  for (const Axis& axis : numbered_axes(layout))
    append_merged(axis.reduced ? items : outputs, axis);
}

Walks::Walks(const Layout& layout, i64 item_axes) : items(numbered_axes(layout)) {
  outputs.assign(items.begin() + item_axes, items.end());
  items.resize(item_axes);
}

void Walks::cut_items(i64 elements, bool irregular) {
  vector = elements;
  along_slot = items.front();
  const i64 length = along_slot.length;
  items.front() =
      along_slot.in_steps_of(vector, ceil_div(length + (irregular ? vector - 1 : 0), vector));
}

void Walks::cut_outputs(i64 elements) {
  vector = elements;
  along_slot = outputs.front();
  outputs.front() = along_slot.in_steps_of(vector, along_slot.length / vector);
}

i64 Walks::output_count() const { return product_of_lengths(outputs); }

i64 Walks::item_count() const { return product_of_lengths(items); }

i64 Walks::outer_axes() const { return outer_axes_of(outputs) + outer_axes_of(items); }

bool Walks::fit_tuned_kernels(const Layout& layout) const {
  return outer_axes() <= kernels::map_outer_axes(1, false) &&
         std::ssize(layout.output_axes) <= kernels::statistics_axes(false);
}

std::vector<std::uint64_t> map_geometry(const Request& request, const Walks& walks,
                                        kernels::MapShape shape, bool wide) {
  const std::size_t arrays = request.layout.array_count;
  const bool general = walks.vector == 1;
  shape.outputs = walks.output_count();
  shape.items = walks.item_count();
  shape.reductions = request.reduction.outputs;
  shape.run_length = walks.along_slot.length;
  const auto classes = std::ranges::find_if(request.layout.axes, &Axis::reduced);
  shape.class_stride = classes == request.layout.axes.end() ? 0 : classes->strides[0];
  shape.outer_axes[0] = outer_axes_of(walks.outputs);
  shape.outer_axes[1] = outer_axes_of(walks.items);

  std::vector<std::uint64_t> words = words_of(shape);
  for (std::size_t array = 0; array < arrays; ++array)
    append_geometry(words, map_array(request, walks, array));
  for (const std::vector<Axis>* axes : {&walks.outputs, &walks.items}) {
    for (const i64 stride : channels_of(axes->empty() ? Axis{} : axes->front(), arrays))
      words.push_back(stride);
  }
  const std::size_t axis_words = sizeof(kernels::Divisor) / 8 + arrays + 1;
  const std::size_t table_end =
      words.size() + axis_words * kernels::map_outer_axes(static_cast<int>(arrays) - 1, general);
  append_outer_axes(words, walks.outputs, arrays, wide);
  append_outer_axes(words, walks.items, arrays, wide);
  assert(words.size() <= table_end);
  words.resize(table_end);
  if (general) {
    append_geometry(
        words, output_map<kernels::statistics_axes(true)>(request.reduction, request.layout, wide));
  } else {
    append_geometry(words, output_map<kernels::statistics_axes(false)>(request.reduction,
                                                                       request.layout, wide));
  }
  return words;
}

}  // namespace dynreduce::transforms
