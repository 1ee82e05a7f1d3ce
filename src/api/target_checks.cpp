#include "api/target_checks.hpp"

#include <array>
#include <cstdint>
#include <utility>
#include <vector>

#include "core/errors.hpp"
#include "core/transform.hpp"
#include "core/type_table.hpp"

namespace dynreduce {
namespace {

template <class Target>
void check_targets_of(const Reduction& reduction, const void* data) {
  const auto ignored = static_cast<i64>(reduction.setting);
  std::array<const LogicalAxis*, max_rank> kept{};
  std::size_t rank = 0;
  for (const LogicalAxis& axis : reduction.axes) {
    if (!axis.reduced) kept.at(rank++) = &axis;
  }
  std::array<i64, max_rank> place{};
  i64 offset = 0;
  for (i64 left = reduction.outputs; left > 0; --left) {
    const auto target = +static_cast<const Target*>(data)[offset];
    const bool is_class =
        std::cmp_greater_equal(target, 0) && std::cmp_less(target, reduction.count);
    if (!is_class && std::cmp_not_equal(target, ignored)) {
      refuse("the target at {} is {}; it must be from 0 to {}, or the ignore_index {}",
             listed(std::span(place).first(rank)), target, reduction.count - 1, ignored);
    }
    for (std::size_t axis = rank; axis-- > 0;) {
      offset += kept[axis]->strides[1];
      if (++place[axis] < kept[axis]->length) break;
      offset -= std::exchange(place[axis], 0) * kept[axis]->strides[1];
    }
  }
}

template <class Signed>
void check_targets_of_width(const Reduction& reduction, const void* data) {
  (is_signed_integer(reduction.computation.type_of_array(1))
       ? check_targets_of<Signed>
       : check_targets_of<std::make_unsigned_t<Signed>>)(reduction, data);
}

}  // namespace

void check_targets(const Reduction& reduction, std::span<const ConstBuffer> operands) {
  if (!takes_targets(reduction.computation)) return;
  const std::size_t bytes = size_of(reduction.computation.type_of_array(1));
  (bytes == 8   ? check_targets_of_width<std::int64_t>
   : bytes == 4 ? check_targets_of_width<std::int32_t>
   : bytes == 2 ? check_targets_of_width<std::int16_t>
                : check_targets_of_width<std::int8_t>)(reduction, operands[0].data);
}

}  // namespace dynreduce
