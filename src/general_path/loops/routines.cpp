#include "general_path/loops/lanes.hpp"
#include "kernel_templates/common/walk.h"

namespace dynreduce::kernels::loops {

Steps steps_of(const Batch& batch, const int (&value_bytes)[slot_count]) {
  // No batch has so many elements of one output.
  constexpr u32 reach = 1 << 16;
  const u32 direction = batch.backwards ? -1 : 1;
  Steps steps;
  steps.block_stride = batch.folds ? steps_in_tile * lanes_in_block : lanes_in_block;
  steps.lane_stride = batch.folds ? 0 : lanes_in_block;
  steps.origin = batch.position - reach;
  steps.first_position = reach;
  steps.step_position = batch.folds ? direction * lanes_in_block : direction;
  steps.lane_position = batch.folds ? direction : 0;
  DR_UNROLL for (int step = 0; step < steps_in_tile; ++step) {
    const Line& line = batch.steps[batch.folds ? 0 : step];
    const int skipped = batch.folds ? step * lanes_in_block : 0;
    steps.present[step] = line.present + skipped;
    DR_UNROLL for (int slot = 0; slot < slot_count; ++slot)
      steps.values[step][slot] = static_cast<const u8*>(line.values[slot]) + skipped * value_bytes[slot];
  }
  return steps;
}

}  // namespace dynreduce::kernels::loops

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
  constexpr Routines (*in_order_of_methods[])(const Subject&){
      sum_routines,      product_routines,   extreme_routines,
      variance_routines, logsumexp_routines, logic_routines};
  return in_order_of_methods[static_cast<int>(row_of(subject.spec.op).method)](subject);
}

}  // namespace dynreduce::general_path
