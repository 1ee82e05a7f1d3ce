// Converts a slot's results to the output's type.
#pragma once

#include "kernel_templates/common/convert.h"
#include "kernel_templates/gpu/slot.h"

namespace dynreduce::kernels::gpu {

/// The bits of two floats as Out, by one instruction. Where there is none, it returns nothing.
template <class Out, Conversion How>
DR_FUNCTION auto narrowed_pair([[maybe_unused]] float low, [[maybe_unused]] float high) {
#ifdef DR_HAS_PAIRED_HALVES
  if constexpr (is_same<Out, F16>) return platform::floats_to_halves(low, high);
  if constexpr (is_same<Out, BF16>) return platform::floats_to_bfloats(low, high);
#endif
#ifdef DR_HAS_PAIRED_BYTES
  if constexpr (is_same<Out, F8E4M3>) return platform::floats_to_e4m3(low, high);
  if constexpr (is_same<Out, F8E5M2> && How == Conversion::nearest) {
    return platform::floats_to_e5m2(low, high);
  }
#endif
}

template <class Out, Conversion How, class Value, int Vector>
DR_FUNCTION Slot<Out, Vector> narrowed_slot(const Value (&values)[Vector]) {
  constexpr u32 bytes = sizeof(Out);
  Slot<Out, Vector> slot{};
  if constexpr (is_same<Value, float> && is_same<decltype(narrowed_pair<Out, How>(0, 0)), u32>) {
    // The instruction's NaN is not the one that reproducible mode and quantize write everywhere.
    constexpr bool keeps_nan = How == Conversion::one_nan || is_same<Out, F8E5M2>;
    float sum = 0;
    DR_UNROLL for (const float value : values)
      sum += value;
    if (!keeps_nan || __builtin_expect(!is_nan(sum), 1)) {
      DR_UNROLL for (u32 i = 0; i < Vector; i += 2)
        slot.pack.at[i * bytes / 4] |=
            narrowed_pair<Out, How>(values[i], Vector == 1 ? 0 : values[(i + 1) % Vector])
            << i * bytes % 4 * 8;
      return slot;
    }
  }
  DR_UNROLL for (u32 i = 0; i < Vector; ++i) {
    const u64 bits = platform::bit_cast<Unsigned<bytes>>(to_output<Out, How>(values[i]));
    slot.pack.at[i * bytes / 4] |= static_cast<u32>(bits) << i * bytes % 4 * 8;
    if constexpr (bytes == 8) slot.pack.at[2 * i + 1] = static_cast<u32>(bits >> 32);
  }
  return slot;
}

}  // namespace dynreduce::kernels::gpu
