// The launch of kernel_templates/gpu/transforms/second_stage.h, which explains runs and folds.
#pragma once

#include "plan/transforms/gpu_slotting.hpp"

namespace dynreduce::transforms {

std::vector<Variant> second_stage_variants(const MapDemands& demands, bool wide);

/// The ways to launch the variant, with the time of that launch alone. In such a Choice, `width` is
/// the slots of a fold, `depth` the folds of a thread, and `reach` the number of a run's axes.
std::vector<Choice> second_stage_choices(const Request& request, const MapDemands& demands,
                                         const Variant& variant);

Launch second_stage(const Request& request, const MapDemands& demands, const Choice& choice);

}  // namespace dynreduce::transforms
