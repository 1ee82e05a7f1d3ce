// Stores a block of a map's results in the output's type.
#pragma once

#include "kernel_templates/common/convert.h"
#include "kernel_templates/cpu/geometry.h"
#include "kernel_templates/platform/host_vectors.h"

namespace dynreduce::kernels::cpu {

/// A loop over lanes works in registers that its narrowest type fills. So narrow results stay in
/// words until the whole block is there, and are then narrowed a register at a time.
template <class Out, Conversion How>
class ResultBlock {
 public:
  template <class Value>
  DR_FUNCTION void set(i32 lane, Value value) {
    if constexpr (from_floats) {
      lanes_[lane] = to_output<OddFloat, How>(value);
    } else if constexpr (sizeof(Out) >= 4) {
      lanes_[lane] = to_output<Out, How>(value);
    } else if constexpr (requires(Out out) { out.bits; }) {
      lanes_[lane] = to_output<Out, How>(value).bits;
    } else {
      lanes_[lane] = static_cast<Unsigned<sizeof(Out)>>(to_output<Out, How>(value));
    }
  }

  DR_FUNCTION void store(Out* to) const {
    if constexpr (is_same<Out, F16>) {
      DR_UNROLL for (int i = 0; i < block_lanes; i += platform::register_bytes / 4)
        platform::floats_to_halves(lanes_ + i, reinterpret_cast<u16*>(to) + i);
    } else if constexpr (is_same<Out, BF16>) {
      alignas(64) u32 words[block_lanes];
      DR_UNROLL for (int i = 0; i < block_lanes; i += platform::register_bytes / 4)
        round_to_bfloats(lanes_ + i, words + i);
      platform::store_narrowed<u16>(to, words);
    } else if constexpr (sizeof(Out) >= 4) {
      platform::copy_registers<sizeof lanes_>(to, lanes_);
    } else {
      platform::store_narrowed<Unsigned<sizeof(Out)>>(to, lanes_);
    }
  }

 private:
  static constexpr bool from_floats = is_same<Out, F16> || is_same<Out, BF16>;

  /// BrainFormat::narrowed for a register. A compiler's own vectors for it take twice as long.
  DR_FUNCTION static void round_to_bfloats(const float* from, u32* to) {
    constexpr int count = platform::register_bytes / 4;
    using Words = platform::Vector<u32, count>;
    const auto floats = platform::load_vector<platform::Vector<float, count>>(from);
    const auto bits = platform::bit_cast<Words>(floats);
    const Words rounded = (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
    *reinterpret_cast<Words*>(to) = floats != floats ? u32{BrainFormat::quiet_nan} : rounded;
  }

  alignas(64) If<from_floats, float, If<sizeof(Out) >= 4, Out, u32>> lanes_[block_lanes];
};

}  // namespace dynreduce::kernels::cpu
