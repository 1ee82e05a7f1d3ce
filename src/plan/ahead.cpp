#include "plan/ahead.hpp"

#include <algorithm>
#include <array>
#include <iterator>
#include <set>
#include <utility>

#include "core/errors.hpp"
#include "core/function_table.hpp"
#include "plan/planner.hpp"

namespace dynreduce {
namespace {

using Lengths = std::vector<i64>;

/// A kind of layer, over four axes.
struct LayerKind {
  /// Some lengths for each axis: small and large, whole vectors and odd, and together beyond 2^31.
  std::array<Lengths, 4> lengths;
  std::vector<int> reduced;
  /// Those along which its weight and bias lie.
  std::vector<int> of_parameters;
  /// Each array is packed in row-major order, or with its axes in this order.
  std::vector<int> other_order;
};

std::vector<LayerKind> layer_kinds(const Problem& backward, Reach reach) {
  const Lengths batch{1, 8, 128, 1 << 14};
  const Lengths features{10, 49, 64, 96, 768, 1001, 4096, 50257, 1 << 17};
  const Lengths pixels{1, 16, 49, 196, 1024, 12544};
  const std::vector heads_first{0, 2, 1, 3};
  const std::vector channels_last{0, 3, 1, 2};
  // The axes are the batch, tokens, heads and features.
  const LayerKind rows{{batch, {1, 512}, {1, 16}, features}, {3}, {3}, heads_first};
  // The axes are the batch, groups, a group's channels and pixels.
  const LayerKind channels{{batch, {1}, features, pixels}, {2}, {2}, channels_last};
  const LayerKind batch_norm{{batch, {1}, features, pixels}, {0, 3}, {2}, channels_last};
  const LayerKind group_norm{{batch, {32}, {4, 10, 32}, pixels}, {2, 3}, {1, 2}, channels_last};

  const bool every = reach == Reach::every_size;
  const Transform& transform = backward.transform.value();
  const Function function = transform.function;
  // The norms of images have both a weight and a bias, or neither.
  const bool lacks_bias = function == Function::rms_norm_backward ||
                          (transform.weight_gradient && !transform.bias_gradient);
  if (lacks_bias && !every) return {rows};
  if (function != Function::layer_norm_backward) return {rows, channels};
  // Training in mixed precision leaves only the batch norms of images in 16 bits.
  if (!every && backward.type != Type::f32) return {rows, batch_norm};
  return {rows, channels, batch_norm, group_norm};
}

std::vector<Lengths> shapes_of(const LayerKind& kind) {
  std::vector<Lengths> shapes(1);
  for (const Lengths& choices : kind.lengths) {
    for (const Lengths& start : std::exchange(shapes, {})) {
      for (const i64 length : choices) shapes.emplace_back(start).push_back(length);
    }
  }
  return shapes;
}

Lengths strides_in_order(const Lengths& shape, const std::vector<int>& order) {
  Lengths strides(shape.size());
  i64 stride = 1;
  for (auto axis = order.rbegin(); axis != order.rend(); stride *= shape[*axis++])
    strides[*axis] = stride;
  return strides;
}

/// The shape, with 1 for the length of each axis that is listed, or of each that is not.
Lengths collapsed(Lengths shape, const std::vector<int>& axes, bool listed) {
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if ((std::ranges::count(axes, axis) > 0) == listed) shape[axis] = 1;
  }
  return shape;
}

/// Each bit of `orders` gives the other order to one array: the gradient, the saved array and the
/// result.
Problem as_layer(Problem problem, const LayerKind& kind, const Lengths& shape, int orders) {
  const Lengths of_parameters = collapsed(shape, kind.of_parameters, false);
  const auto strides_for = [&](int bit) {
    return (orders & bit) == 0 ? Lengths() : strides_in_order(shape, kind.other_order);
  };
  problem.lengths = shape;
  problem.strides = strides_for(1);
  problem.axes = kind.reduced;
  for (Operand& operand : problem.operands) {
    const bool is_statistic = operand.name == "mean" || operand.name == "rstd";
    operand.lengths = operand.name == "weight" ? of_parameters
                      : is_statistic           ? collapsed(shape, kind.reduced, true)
                                               : shape;
    const bool is_full_size = operand.name != "weight" && !is_statistic;
    operand.strides = is_full_size ? strides_for(2) : Lengths();
  }
  Transform& transform = problem.transform.value();
  transform.strides = strides_for(4);
  if (transform.weight_gradient) transform.weight_gradient = of_parameters;
  if (transform.bias_gradient) transform.bias_gradient = of_parameters;
  return problem;
}

std::vector<Problem> as_layers(const Problem& backward, Reach reach) {
  std::vector<Problem> layers;
  for (const LayerKind& kind : layer_kinds(backward, reach)) {
    for (const Lengths& shape : shapes_of(kind)) {
      std::vector<int> long_axes = kind.other_order;
      std::erase_if(long_axes, [&](int axis) { return shape[axis] == 1; });
      const int different_orders = std::ranges::is_sorted(long_axes) ? 1 : 8;
      for (int orders = 0; orders < different_orders; ++orders)
        layers.push_back(as_layer(backward, kind, shape, orders));
    }
  }
  return layers;
}

bool differ_only_in_size(const Signature& a, const Signature& b) {
  return a.variant.family == b.variant.family && a.variant.readings == b.variant.readings &&
         a.computation == b.computation;
}

/// Some families have only kernels with 64-bit offsets, which then serve every size.
void drop_those_for_huge_arrays(std::vector<Signature>& signatures) {
  std::set<const Family*> with_narrow;
  for (const Signature& each : signatures) {
    if (!each.variant.wide) with_narrow.insert(each.variant.family);
  }
  std::erase_if(signatures, [&](const Signature& each) {
    return each.variant.wide && with_narrow.contains(each.variant.family);
  });
}

}  // namespace

std::vector<Signature> kernels_like(std::span<const Problem> examples, const DeviceInfo& device) {
  std::vector<Signature> launched;
  std::vector<Computation> computations;
  for (const Problem& example : examples) {
    for (const Launch& launch : plan(checked(example), device).launches) {
      if (std::ranges::count(launched, launch.signature) > 0) continue;
      launched.push_back(launch.signature);
      if (std::ranges::count(computations, launch.signature.computation) == 0)
        computations.push_back(launch.signature.computation);
    }
  }
  std::vector<Signature> signatures;
  for (const Computation& computation : computations) {
    for (Signature& listed : all_signatures(computation, device)) {
      const auto is_kin = [&](const Signature& each) { return differ_only_in_size(each, listed); };
      if (std::ranges::any_of(launched, is_kin)) signatures.push_back(std::move(listed));
    }
  }
  return without_repeats(std::move(signatures));
}

std::vector<Signature> kernels_ahead(std::span<const Problem> problems, const DeviceInfo& device,
                                     Reach reach) {
  std::vector<Signature> signatures;
  for (const Problem& problem : problems) {
    if (problem.static_geometry)
      refuse("static mode has kernels for each shape, so none can be compiled ahead of its plan");
    const Computation computation = computation_of(problem);
    std::vector<Signature> own = computation.has_summands()
                                     ? kernels_like(as_layers(problem, reach), device)
                                     : all_signatures(computation, device);
    // On the CPU, small plain reductions launch kernels with 64-bit offsets too.
    if (reach == Reach::usual && (device.is_gpu() || computation.has_summands()))
      drop_those_for_huge_arrays(own);
    std::ranges::move(own, std::back_inserter(signatures));
  }
  return without_repeats(std::move(signatures));
}

}  // namespace dynreduce
