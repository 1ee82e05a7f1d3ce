#include "plan/gpu/corrections.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

namespace dynreduce::gpu {
namespace {

/// The logarithm to base 2, within 0.09, read from a float's bits. Planning takes hundreds.
template <class Number>
double doublings(Number x) {
  return std::bit_cast<std::int32_t>(static_cast<float>(x)) * 0x1p-23 - 127;
}

/// Each is near 0 for a usual launch. The limits keep a launch that is unlike all the measured ones
/// from getting a correction that nothing supports.
std::array<double, trait_count> units_of(const Traits& traits, const DeviceInfo& device) {
  const double fill = doublings(traits.blocks) - doublings(device.processors);
  const double cluster = doublings(traits.cluster);
  const double state = std::min(doublings(traits.state_bytes), 5.0) - 3;
  return {1,
          doublings(traits.threads) - 7,
          traits.threads % (4 * i64{device.wave_width}) != 0 ? 1.0 : 0.0,
          std::clamp(fill, -5.0, 0.0) / 2,
          std::clamp(fill, 0.0, 6.0) / 2,
          doublings(traits.team) / 2 - 2,
          std::min(doublings(traits.trips), 6.0) / 2,
          doublings(traits.variant.loads) - 3,
          traits.variant.irregular ? 1.0 : 0.0,
          traits.misaligned ? 1.0 : 0.0,
          std::min(cluster, 1.0),
          cluster * std::clamp(fill + 1, 0.0, 3.0) / 4,
          doublings(traits.element_bytes) - 2,
          state};
}

}  // namespace

double corrected_us(double estimated_us, const Traits& traits, const Corrections& corrections,
                    const DeviceInfo& device) {
  const std::array units = units_of(traits, device);
  const auto share_by = [&](const auto& weights) {
    return std::inner_product(units.begin(), units.end(), weights.begin(), 0.0);
  };
  // From 0 at 2 microseconds to 1 at 64.
  const double length = std::clamp((doublings(estimated_us) - 1) / 5, 0.0, 1.0);
  const double share =
      (1 - length) * share_by(corrections.when_short) + length * share_by(corrections.when_long);
  return estimated_us * std::max(1 + share, 0.5);
}

}  // namespace dynreduce::gpu
