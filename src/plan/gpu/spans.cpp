#include "plan/gpu/spans.hpp"

#include <algorithm>
#include <array>

#include "plan/walks.hpp"

namespace dynreduce::gpu {

Cut widest_cut(const Layout& layout, i64 max_width, bool spans_gaps) {
  // Overlapping strides could put any number of elements into a span.
  const i64 max_elements_within = 2 * max_width;
  Cut cut;
  for (const Axis& axis : layout.axes) {
    const bool ends = axis.stride == 0 || (!spans_gaps && axis.stride > cut.item_width);
    const i64 by_width = ends ? 1 : (max_width - cut.item_width) / axis.stride + 1;
    const i64 count =
        std::min(by_width, max_elements_within / (cut.item_outputs * cut.item_reduced));
    if (count < axis.length) {
      cut.axis = axis;
      cut.count = count;
      break;
    }
    ++cut.inner_axes;
    cut.item_width += (axis.length - 1) * axis.stride;
    (axis.reduced ? cut.item_reduced : cut.item_outputs) *= axis.length;
  }
  return cut;
}

std::span<const Axis> axes_beyond(const Layout& layout, const Cut& cut) {
  return std::span(layout.axes).subspan(std::min(cut.inner_axes + 1, layout.axes.size()));
}

std::vector<Axis> axes_within(const Layout& layout, const Cut& cut, bool reduced) {
  std::vector<Axis> axes = axes_of_kind(std::span(layout.axes).first(cut.inner_axes), reduced);
  if (cut.axis.reduced == reduced) {
    append_merged(axes, cut.axis.in_steps_of(1, cut.count));
  }
  return axes;
}

std::vector<Axis> axes_of_span(const Layout& layout, const Cut& cut) {
  std::vector<Axis> axes(layout.axes.begin(),
                         layout.axes.begin() + static_cast<i64>(cut.inner_axes));
  if (cut.count > 1) axes.push_back(cut.axis.in_steps_of(1, cut.count));
  return axes;
}

bool walks_fit(const Layout& layout, const Cut& cut, int spare) {
  std::array<int, 2> within{0, spare};  // kept, reduced
  std::array<int, 2> beyond{0, 0};
  for (std::size_t i = 0; i < layout.axes.size(); ++i) {
    const bool reduced = layout.axes[i].reduced;
    if (i < cut.inner_axes || (i == cut.inner_axes && cut.count > 1)) ++within[reduced ? 1 : 0];
    if (i > cut.inner_axes || (i == cut.inner_axes && reduced)) ++beyond[reduced ? 1 : 0];
  }
  return std::max({within[0], within[1], beyond[0], beyond[1]}) <= tuned_axes;
}

Spans spans_of(const GpuRequest& request, const Cut& cut) {
  return {.per_line = field(cut.spans_per_line()),
          .per_line_divisor = divisor_of(cut.spans_per_line(), request.wide),
          .stride = field(cut.count * cut.axis.stride),
          .width = field(cut.width()),
          .outputs = field(cut.outputs()),
          .line_width = field(cut.width_of(cut.axis.reduced ? cut.count : cut.axis.length)),
          .line_outputs = field(cut.line_outputs()),
          .lines = walk_over<tuned_axes>(axes_of_kind(axes_beyond(request.layout, cut), false),
                                         request.wide)};
}

}  // namespace dynreduce::gpu
