#include "general_path/loops/lanes.hpp"
#include "kernel_templates/common/walk.h"

namespace dynreduce::general_path {

Offsets offsets_of(const kernels::OutputMap<kernels::states::max_axes>& map, std::uint64_t output) {
  if (map.packed != 0) return {static_cast<i64>(output), static_cast<i64>(output)};
  const auto place = kernels::locate<kernels::u64>(map.walk, output);
  return {static_cast<i64>(place.offset + map.value_origin),
          static_cast<i64>(place.tag + map.index_origin)};
}

Routines routines_of(const Subject& subject) {
  using namespace kernels::loops;
  if (subject.spec.summand) return backward_routines(subject);
  if (subject.computation.weights_array() != 0) return weighted_routines(subject);
  switch (row_of(subject.spec.op).method) {
    case Method::sums:
      return sum_routines(subject);
    case Method::products:
      return product_routines(subject);
    case Method::extremes:
      return extreme_routines(subject);
    case Method::variance:
      return variance_routines(subject);
    case Method::logsumexp:
      return logsumexp_routines(subject);
    case Method::logic:
      return logic_routines(subject);
  }
  __builtin_unreachable();
}

}  // namespace dynreduce::general_path
