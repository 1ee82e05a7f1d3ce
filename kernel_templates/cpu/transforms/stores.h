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
    if constexpr (is_same<Out, F16>) {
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
    } else if constexpr (sizeof(Out) >= 4) {
      platform::copy_registers<sizeof lanes_>(to, lanes_);
    } else {
      platform::store_narrowed<Unsigned<sizeof(Out)>>(to, lanes_);
    }
  }

 private:
  alignas(64) If<is_same<Out, F16>, float, If<sizeof(Out) >= 4, Out, u32>> lanes_[block_lanes];
};

}  // namespace dynreduce::kernels::cpu
