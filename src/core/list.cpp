#include "core/list.hpp"

#include <algorithm>

#include "core/errors.hpp"
#include "core/merged_axes.hpp"
#include "core/reduction.hpp"
#include "core/shapes.hpp"
#include "core/type_table.hpp"

namespace dynreduce {
namespace {

void check_stands_alone(const Problem& problem) {
  const auto rule_out = [](bool present, std::string_view what) {
    if (present) refuse("the problem has a list and {}; a list takes none", what);
  };
  const auto& axes = problem.axes.list();
  rule_out(!problem.lengths.empty() || !problem.strides.empty(), "lengths or strides of its own");
  rule_out(axes && !axes->empty(), "axes");
  rule_out(!problem.operands.empty(), "operands");
  rule_out(problem.segments.has_value(), "segments");
  rule_out(problem.transform.has_value(), "a transform");
  rule_out(problem.static_geometry, "static geometry");
}

void check_widens(Type own, Type common) {
  const bool is_wide = common == Type::f32 || common == Type::f64;
  if (widens_to(own, common)) return;
  refuse("its type is {0} but the problem's is {1}; it must be {1}{2}", name_of(own),
         name_of(common), is_wide ? " or a narrower float" : "");
}

void find_axes(ListedTensor& tensor, std::span<const i64> lengths, std::span<const i64> strides,
               bool keeps_order) {
  std::vector<ListedTensor::Axis> axes;
  for (std::size_t i = lengths.size(); i-- > 0;) {
    if (lengths[i] > 1)
      axes.push_back({lengths[i], keeps_order ? strides[i] : std::abs(strides[i])});
  }
  if (!keeps_order) {
    tensor.origin = tensor.footprint.lowest;
    std::ranges::stable_sort(axes, {}, [](const ListedTensor::Axis& axis) {
      return std::pair(axis.stride == 0, axis.stride);
    });
  }
  for (const ListedTensor::Axis& axis : axes)
    append_merged_by(tensor.axes, axis, &ListedTensor::Axis::stride);
  if (tensor.axes.size() == 1 && tensor.axes[0].stride == 1) tensor.axes.clear();
}

ListedTensor checked_tensor(const Tensor& given, Type common, bool keeps_order) {
  ListedTensor tensor;
  tensor.type = given.type.value_or(common);
  check_widens(tensor.type, common);
  check_lengths(given.lengths, "tensor");
  const std::vector<i64> strides = strides_or_packed(given.strides, given.lengths, "tensor");
  tensor.footprint = footprint_of(given.lengths, strides, "tensor");
  tensor.count = 1;
  for (const i64 length : given.lengths) tensor.count *= length;
  if (tensor.count > 0 && !given.strides.empty())
    find_axes(tensor, given.lengths, strides, keeps_order);
  return tensor;
}

}  // namespace

bool widens_to(Type own, Type common) {
  const bool is_wide = common == Type::f32 || common == Type::f64;
  return own == common || (is_wide && is_float(own) && size_of(own) < size_of(common));
}

TensorList checked_list(const Problem& problem, bool tracks_positions) {
  check_stands_alone(problem);
  const List& given = problem.list.value();
  TensorList list{.tensors = {}, .each = given.each, .empty = given.empty};
  list.tensors.reserve(given.tensors.size());
  for (const Tensor& tensor : given.tensors) {
    try {
      list.tensors.push_back(checked_tensor(tensor, problem.type, tracks_positions));
    } catch (const Error& error) {
      refuse("in tensor {} of the list, {}", list.tensors.size(), error.what());
    }
    list.tensors.back().elements_before = list.elements;
    list.elements += list.tensors.back().count;
    if (list.elements > max_elements) {
      refuse("the list's first {} tensors have {} elements; at most 2^48 are allowed",
             list.tensors.size(), list.elements);
    }
  }
  return list;
}

}  // namespace dynreduce
