#include "plan/walks.hpp"

#include <algorithm>

namespace dynreduce {

bool needs_wide_index(const Reduction& reduction) {
  const auto is_far = [](const Footprint& operand) { return operand.extent() > max_narrow_index; };
  return std::ranges::any_of(reduction.operands, is_far) ||
         std::max({reduction.input.extent(), reduction.values.extent(), reduction.indices.extent(),
                   reduction.outputs * std::max<i64>(reduction.count, 1)}) > max_narrow_index;
}

kernels::Divisor divisor_of(i64 divisor, bool wide) {
  __extension__ using u128 = unsigned __int128;
  const int shift = log2_up(divisor);
  const auto excess = static_cast<kernels::u64>((i64{1} << shift) - divisor);
  const auto fraction =
      wide ? static_cast<kernels::u64>((u128{excess} << 64) / divisor) : (excess << 32) / divisor;
  return {fraction + 1, static_cast<kernels::u64>(shift)};
}

i64 product_of_lengths(std::span<const Axis> axes) {
  i64 product = 1;
  for (const Axis& axis : axes) product *= axis.length;
  return product;
}

}  // namespace dynreduce
