// The sums of one segment in registers, for plain_sums.h. A *strip* is the neighbouring columns of
// a row that are loaded or stored at once.
//
// A segment that takes rows 7, 2 and 9 of 40 columns has three strips, of which the last overlaps:
//
//   columns 0-15    columns 16-31    columns 24-39
//   x7 + x2 + x9    x7 + x2 + x9     x7 + x2 + x9
#pragma once

#include "kernel_templates/cpu/loads.h"
#include "kernel_templates/platform/host_lanes.h"

namespace dynreduce::kernels::cpu {

template <class Element, class Out>
struct Strip {
  using Real = ValueOf<Element>;
  static constexpr int lanes = platform::register_bytes / sizeof(Real);
  static constexpr int registers = 1;
  using Register = Vector<Real, lanes>;

  DR_FUNCTION static void load(Register* values, const Element* from) {
    load_register<false>(reinterpret_cast<Real*>(values), from, 0);
  }

  DR_FUNCTION static void store(Out* to, const Register* values) {
    if constexpr (is_same<Out, F16>) {
      platform::floats_to_halves(reinterpret_cast<const float*>(values), &to->bits);
    } else {
      __builtin_memcpy(to, values, sizeof *values);
    }
  }
};

/// One register has the even columns and one the odd, so that no value leaves its word of 32 bits.
template <>
struct Strip<BF16, BF16> {
  static constexpr int lanes = platform::register_bytes / 2;
  static constexpr int registers = 2;
  using Register = Vector<float, lanes / 2>;
  using Words = Vector<u32, lanes / 2>;

  DR_FUNCTION static void load(Register* values, const BF16* from) {
    const auto pairs = platform::in_register(platform::load_vector<Words>(from));
    values[0] = platform::bit_cast<Register>(pairs << 16);
    values[1] = platform::bit_cast<Register>(pairs & 0xffff0000);
  }

  /// A NaN may come out as anything.
  DR_FUNCTION static void store(BF16* to, const Register* values) {
    const Words pairs = rounded(values[0]) >> 16 | (rounded(values[1]) & 0xffff0000);
    __builtin_memcpy(to, &pairs, sizeof pairs);
  }

 private:
  /// To nearest even, in the high half of each word.
  DR_FUNCTION static Words rounded(Register values) {
    const auto bits = platform::bit_cast<Words>(values);
    return bits + 0x7fff + (bits >> 16 & 1);
  }
};

template <class Strip, int Strips>
class StripSums {
 public:
  using Register = typename Strip::Register;
  static constexpr int registers = Strips * Strip::registers;

  /// The last strip starts at `last_column`.
  DR_FUNCTION explicit StripSums(i64 last_column) : last_column_(last_column) {
    DR_UNROLL for (int i = 0; i < registers; ++i) sums_[i] = others_[i] = Register{};
  }

  /// Each register becomes `added(sum, values)`.
  DR_FUNCTION void add_row(const auto* row, const auto& added) {
    DR_UNROLL for (int strip = 0; strip < Strips; ++strip) {
      Register values[Strip::registers];
      Strip::load(values, row + column_of(strip));
      DR_UNROLL for (int j = 0; j < Strip::registers; ++j) {
        const int i = strip * Strip::registers + j;
        const Register sum = added(alternates ? others_[i] : sums_[i], values[j]);
        if constexpr (alternates) others_[i] = platform::in_register(sums_[i]);
        sums_[i] = sum;
      }
    }
  }

  /// Adds the totals of earlier rows, if there are any, and leaves the new ones in their place.
  DR_FUNCTION void carry_on(Register* totals, bool has_earlier) {
    DR_UNROLL for (int i = 0; i < registers; ++i) {
      if (has_earlier) sums_[i] += totals[i];
      totals[i] = sum_of(i);
    }
  }

  /// Stores `finished(sum)` for each register.
  DR_FUNCTION void store(auto* to, const auto& finished) const {
    DR_UNROLL for (int strip = 0; strip < Strips; ++strip) {
      Register results[Strip::registers];
      DR_UNROLL for (int j = 0; j < Strip::registers; ++j) results[j] =
          finished(sum_of(strip * Strip::registers + j));
      Strip::store(to + column_of(strip), results);
    }
  }

 private:
  /// So few sums would keep each row waiting for the one before. Rows then take turns between two
  /// sets of them.
  static constexpr bool alternates = registers <= 2;

  [[nodiscard]] DR_FUNCTION Register sum_of(int i) const {
    return alternates ? sums_[i] + others_[i] : sums_[i];
  }

  [[nodiscard]] DR_FUNCTION i64 column_of(int strip) const {
    return strip + 1 < Strips ? strip * Strip::lanes : last_column_;
  }

  i64 last_column_;
  Register sums_[registers];
  Register others_[registers];
};

}  // namespace dynreduce::kernels::cpu
