#include "tiles.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <limits>
#include <numeric>
#include <utility>

#include "formats.hpp"

namespace dynreduce::reference {
namespace {

constexpr std::int64_t tile_elements = 16384;
constexpr std::int64_t most_tile_outputs = 256;
constexpr std::int64_t longest_tile_row = 512;

void advance(Place& place, const Place& step, std::int64_t times) {
  for (std::size_t i = 0; i < place.arrays.size(); ++i) place.arrays[i] += step.arrays[i] * times;
  place.position += step.position * times;
  place.value += step.value * times;
  place.index += step.index * times;
  place.mapped += step.mapped * times;
}

std::vector<std::int64_t> given_or_row_major(const std::vector<std::int64_t>& strides,
                                             const std::vector<std::int64_t>& lengths) {
  if (strides.size() == lengths.size()) return strides;
  std::vector<std::int64_t> packed(lengths.size());
  std::exclusive_scan(lengths.rbegin(), lengths.rend(), packed.rbegin(), std::int64_t{1},
                      std::multiplies());
  return packed;
}

/// The axes of the shape to which all arrays broadcast, with each array's strides.
std::vector<Space::Axis> common_axes(const Problem& problem) {
  std::vector<Operand> arrays{{.lengths = problem.lengths, .strides = problem.strides}};
  arrays.insert(arrays.end(), problem.operands.begin(), problem.operands.end());
  std::vector<Space::Axis> last_first;
  for (std::size_t array = 0; array < arrays.size(); ++array) {
    const std::vector<std::int64_t>& lengths = arrays[array].lengths;
    const auto strides = given_or_row_major(arrays[array].strides, lengths);
    last_first.resize(std::max(last_first.size(), lengths.size()), {1, {}});
    for (std::size_t axis = 0; axis < lengths.size(); ++axis) {
      if (lengths[axis] == 1) continue;
      Space::Axis& common = last_first[lengths.size() - 1 - axis];
      common.length = lengths[axis];
      common.step.arrays.at(array) = strides[axis];
    }
  }
  return {last_first.rbegin(), last_first.rend()};
}

std::vector<std::size_t> axes_to_reduce(const Problem& problem, std::size_t rank) {
  std::vector<std::size_t> axes;
  if (const auto& list = problem.axes.list()) {
    for (const int axis : *list) axes.push_back(axis < 0 ? rank + axis : axis);
  } else {
    for (std::size_t axis = 0; axis < rank; ++axis) axes.push_back(axis);
  }
  return axes;
}

Space space_of(const Problem& problem, const std::vector<std::size_t>& axes, bool kept) {
  std::vector<std::int64_t> lengths(axes.size());
  const std::vector<Space::Axis> common = common_axes(problem);
  std::ranges::transform(axes, lengths.begin(), [&](auto axis) { return common[axis].length; });
  const auto positions = given_or_row_major({}, lengths);
  const auto values = kept ? given_or_row_major(problem.output_strides, lengths) : positions;
  const auto indices = kept ? given_or_row_major(problem.index_strides, lengths) : positions;
  std::vector<std::int64_t> shape(common.size());
  std::ranges::transform(common, shape.begin(), &Space::Axis::length);
  const auto mapped = given_or_row_major(problem.transform.value_or(Transform{}).strides, shape);
  std::vector<Space::Axis> listed(axes.size());
  for (std::size_t i = 0; i < axes.size(); ++i) {
    listed[i] = {
        lengths[i],
        {common[axes[i]].step.arrays, positions[i], values[i], indices[i], mapped[axes[i]]}};
  }
  return Space(listed);
}

/// A look-up is several times quicker than decoding.
template <class Element>
const std::vector<float>& values_of_all_codes() {
  static const std::vector<float> values = [] {
    std::vector<float> table(std::size_t{1} << (8 * sizeof(Element)));
    Element element{};
    for (float& value : table) {
      value = static_cast<float>(static_cast<double>(element));
      ++element.code;
    }
    return table;
  }();
  return values;
}

}  // namespace

Space::Space(const std::vector<Axis>& axes) {
  for (const Axis& axis : axes) {
    size_ *= axis.length;
    if (axis.length > 1) axes_.push_back(axis);
  }
  std::ranges::sort(axes_, {}, [](const Axis& axis) { return std::abs(axis.step.arrays[0]); });
}

std::int64_t Space::finest_stride() const {
  return axes_.empty() ? std::numeric_limits<std::int64_t>::max()
                       : std::abs(axes_[0].step.arrays[0]);
}

void Space::list(std::int64_t first, std::int64_t count, std::vector<Place>& places) const {
  places.resize(count);
  const Axis inner = axes_.empty() ? Axis{1, {}} : axes_[0];
  std::array<std::int64_t, max_rank> digits{};
  Place start;
  for (std::size_t i = 0; i < axes_.size(); ++i) {
    digits[i] = first % axes_[i].length;
    first /= axes_[i].length;
    advance(start, axes_[i].step, digits[i]);
  }
  for (std::int64_t listed = 0; listed < count;) {
    const std::int64_t run_end = std::min(count, listed + inner.length - digits[0]);
    for (Place place = start; listed < run_end; advance(place, inner.step, 1)) {
      places[listed++] = place;
    }
    advance(start, inner.step, -std::exchange(digits[0], 0));
    for (std::size_t i = 1; i < axes_.size(); ++i) {
      const bool carries = ++digits[i] == axes_[i].length;
      advance(start, axes_[i].step, carries ? 1 - axes_[i].length : 1);
      if (!carries) break;
      digits[i] = 0;
    }
  }
}

Tiling::Tiling(const Problem& problem) {
  const std::size_t rank = common_axes(problem).size();
  const std::vector<std::size_t> reduced_axes = axes_to_reduce(problem, rank);
  std::vector<std::size_t> kept_axes;
  for (std::size_t axis = 0; axis < rank; ++axis) {
    if (std::ranges::count(reduced_axes, axis) == 0) kept_axes.push_back(axis);
  }
  kept = space_of(problem, kept_axes, true);
  reduced = space_of(problem, reduced_axes, false);
  outputs_adjacent = kept.size() >= 8 && kept.finest_stride() < reduced.finest_stride();

  const std::int64_t row = std::clamp<std::int64_t>(reduced.size(), 1, longest_tile_row);
  const std::int64_t room = outputs_adjacent ? most_tile_outputs : tile_elements / row;
  outputs_per_tile = std::clamp<std::int64_t>(kept.size(), 1, std::min(room, most_tile_outputs));
  elements_per_output = std::min(row, tile_elements / outputs_per_tile);
}

template <class Value, class Load>
void Tile::gather(std::vector<Value>& values, std::size_t array, bool outputs_adjacent,
                  const Load& load) const {
  values.resize(outputs.size() * pitch());
  const std::span<const Place> outer = outputs_adjacent ? elements : outputs;
  const std::span<const Place> inner = outputs_adjacent ? outputs : elements;
  const std::size_t outer_step = outputs_adjacent ? 1 : pitch();
  const std::size_t inner_step = outputs_adjacent ? pitch() : 1;
  for (std::size_t i = 0; i < outer.size(); ++i) {
    Value* line = &values[i * outer_step];
    const std::int64_t start = outer[i].arrays[array];
    for (std::size_t j = 0; j < inner.size(); ++j) {
      line[j * inner_step] = static_cast<Value>(load(start + inner[j].arrays[array]));
    }
  }
}

void Tile::read(std::span<const Array> arrays, bool outputs_adjacent) {
  reals_.resize(arrays.size());
  wholes_.resize(arrays.size());
  for (std::size_t array = 0; array < arrays.size(); ++array) {
    visit_type(arrays[array].type, [&]<class Element>(Element) {
      const auto load = [data = arrays[array].data](std::int64_t index) {
        return element_at<Element>(data, index);
      };
      if constexpr (is_whole<Element>) {
        if (has_wholes_) gather(wholes_[array], array, outputs_adjacent, load);
      }
      if (!has_reals_) return;
      if constexpr (requires(Element element) { element.code; }) {
        const float* table = values_of_all_codes<Element>().data();
        gather(reals_[array], array, outputs_adjacent,
               [=](std::int64_t index) { return table[load(index).code]; });
      } else {
        gather(reals_[array], array, outputs_adjacent, load);
      }
    });
  }
}

}  // namespace dynreduce::reference
