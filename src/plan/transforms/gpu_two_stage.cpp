// Accepts every transform. It reads the input twice, and so wins only where a reduction is too
// large for the cache, or where there are too few reductions to fill the device.
#include <algorithm>

#include "plan/transforms/first_stage.hpp"
#include "plan/transforms/gpu_second_stage.hpp"
#include "plan/walks.hpp"

namespace dynreduce::transforms {
namespace {

/// Whether the counters of a second stage need 64 bits, or its states those of a wide first stage.
bool needs_wide_stages(const Request& request) {
  const Reduction& reduction = request.reduction;
  const auto is_far = [](const ArrayPlace& array) { return array.extent > max_narrow_index; };
  return needs_wide_index(reduction) || std::ranges::any_of(request.layout.arrays, is_far);
}

double first_stage_us(const Request& request) {
  const TransformTuning& tuning = request.device.calibration.transforms;
  return tuning.first_stage_us +
         tuning.first_stage_factor * first_stage(request, needs_wide_stages(request)).estimated_us;
}

class GpuTwoStageSolver final : public Solver {
 public:
  [[nodiscard]] std::string_view name() const override { return "two-stage"; }

  [[nodiscard]] Offer offer(const Request& request) const override {
    const MapDemands demands(request.reduction.computation, request.device);
    const bool wide = needs_wide_stages(request);
    const double before_us = first_stage_us(request);
    Offer offer;
    std::vector<Variant> variants = second_stage_variants(demands, wide);
    if (request.search.both_widths && !wide)
      std::ranges::copy(second_stage_variants(demands, true), std::back_inserter(variants));
    for (const Variant& variant : variants) {
      for (Choice choice : second_stage_choices(request, demands, variant)) {
        choice.estimated_us += before_us;
        offer.choices.push_back(choice);
      }
    }
    return offer;
  }

  void estimate(const Request& request, std::span<Choice> choices) const override {
    const MapDemands demands(request.reduction.computation, request.device);
    const double before_us = first_stage_us(request);
    for (Choice& choice : choices)
      choice.estimated_us = second_stage_us(request, demands, choice) + before_us;
  }

  [[nodiscard]] Schedule schedule(const Request& request, const Choice& choice) const override {
    const MapDemands demands(request.reduction.computation, request.device);
    Schedule schedule = first_stage(request, choice.variant.wide);
    schedule.launches.push_back(second_stage(request, demands, choice));
    return schedule;
  }

  [[nodiscard]] std::vector<Variant> variants(const Computation& computation,
                                              const DeviceInfo& device) const override {
    const MapDemands demands(computation, device);
    std::vector<Variant> all = second_stage_variants(demands, false);
    std::ranges::copy(second_stage_variants(demands, true), std::back_inserter(all));
    return all;
  }
};

}  // namespace

const Solver& gpu_two_stage_solver() {
  static const GpuTwoStageSolver solver;
  return solver;
}

}  // namespace dynreduce::transforms
