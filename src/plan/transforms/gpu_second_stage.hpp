// The launch of kernel_templates/gpu/transforms/second_stage.h, which explains strips and periods.
#pragma once

#include "plan/transforms/gpu_slotting.hpp"

namespace dynreduce::transforms {

std::vector<Variant> second_stage_variants(const MapDemands& demands, bool wide);

/// The ways to launch the variant, with the time of that launch alone. In such a Choice, `width` is
/// the slots of a period, `depth` the periods of a thread, and `reach` the number of a strip's
/// axes.
std::vector<Choice> second_stage_choices(const Request& request, const MapDemands& demands,
                                         const Variant& variant);

double second_stage_us(const Request& request, const MapDemands& demands, const Choice& choice);

Launch second_stage(const Request& request, const MapDemands& demands, const Choice& choice);

}  // namespace dynreduce::transforms
