// The sums of one segment in registers, for plain_sums.h. A *strip* is the neighbouring columns of
// a row that are loaded or stored at once.
//
// A segment that takes rows 7, 2 and 9 of 40 columns has three strips, of which the last overlaps:
//
//   columns 0-15    columns 16-31    columns 24-39
//   x7 + x2 + x9    x7 + x2 + x9     x7 + x2 + x9
#pragma once

#include "kernel_templates/cpu/loads.h"
#include "kernel_templates/cpu/segments/plain_sum_of.h"
#include "kernel_templates/platform/host_lanes.h"

namespace dynreduce::kernels::cpu {

template <class Element, class Out>
struct RowStrip {
  using Real = ValueOf<Element>;
  static constexpr int lanes = platform::register_bytes / sizeof(Real);
  static constexpr int registers = 1;
  using Register = Vector<Real, lanes>;
  using Loaded = Vector<RawOf<Element>, lanes>;

  DR_FUNCTION static void widen(Loaded elements, Register* values) {
    *values = platform::bit_cast<Register>(widen_all<Element, lanes>(elements));
  }

  DR_FUNCTION static auto narrowed(const Register* values) {
    if constexpr (is_same<Out, F16>) {
      Vector<u16, lanes> halves;
      platform::floats_to_halves(reinterpret_cast<const float*>(values),
                                 reinterpret_cast<u16*>(&halves));
      return halves;
    } else {
      return *values;
    }
  }
};

/// One register has the even columns and one the odd, so that no value leaves its word of 32 bits.
template <>
struct RowStrip<BF16, BF16> {
  static constexpr int lanes = platform::register_bytes / 2;
  static constexpr int registers = 2;
  using Register = Vector<float, lanes / 2>;
  using Loaded = Vector<u32, lanes / 2>;

  DR_FUNCTION static void widen(Loaded pairs, Register* values) {
    pairs = platform::in_register(pairs);
    values[0] = platform::bit_cast<Register>(pairs << 16);
    values[1] = platform::bit_cast<Register>(pairs & 0xffff0000);
  }

  /// A NaN may come out as anything.
  DR_FUNCTION static Loaded narrowed(const Register* values) {
    return rounded(values[0]) >> 16 | (rounded(values[1]) & 0xffff0000);
  }

 private:
  /// To nearest even, in the high half of each word.
  DR_FUNCTION static Loaded rounded(Register values) {
    const auto bits = platform::bit_cast<Loaded>(values);
    return bits + 0x7fff + (bits >> 16 & 1);
  }
};

/// With Masked, a row has fewer columns than its one strip.
template <PlainSum Kind, class Strip, int Strips, bool Masked>
class StripSums {
 public:
  using Register = typename Strip::Register;
  static constexpr int registers = Strips * Strip::registers;

  DR_FUNCTION StripSums(i64 columns, Register identity) : columns_(columns) {
    DR_UNROLL for (int i = 0; i < registers; ++i)
      sums_[i] = others_[i] = identity;
  }

  /// A NaN on either side stays.
  DR_FUNCTION static Register plus(Register a, Register b) {
    if constexpr (Kind == PlainSum::min || Kind == PlainSum::max) {
      const Register better = (Kind == PlainSum::min ? b < a : b > a) ? b : a;
      return b != b ? b : better;
    } else {
      return a + b;
    }
  }

  /// Each register becomes `added(sum, values)`.
  DR_FUNCTION void add_row(const auto* row, const auto& added) {
    DR_UNROLL for (int strip = 0; strip < Strips; ++strip) {
      Register values[Strip::registers];
      using Loaded = typename Strip::Loaded;
      if constexpr (Masked) {
        Strip::widen(platform::load_first_bytes<Loaded>(row, columns_ * sizeof *row), values);
      } else {
        Strip::widen(platform::load_vector<Loaded>(row + column_of(strip)), values);
      }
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
      if (has_earlier) sums_[i] = plus(sums_[i], totals[i]);
      totals[i] = sum_of(i);
    }
  }

  /// Stores `finished(sum)` for each register.
  DR_FUNCTION void store(auto* to, const auto& finished) const {
    DR_UNROLL for (int strip = 0; strip < Strips; ++strip) {
      Register results[Strip::registers];
      DR_UNROLL for (int j = 0; j < Strip::registers; ++j)
        results[j] = finished(sum_of(strip * Strip::registers + j));
      const auto stored = Strip::narrowed(results);
      if constexpr (Masked) {
        platform::store_first_bytes(to, stored, columns_ * sizeof *to);
      } else {
        __builtin_memcpy(to + column_of(strip), &stored, sizeof stored);
      }
    }
  }

 private:
  /// So few sums would keep each row waiting for the one before. Rows then take turns between two
  /// sets of them.
  static constexpr bool alternates = registers <= 2;

  [[nodiscard]] DR_FUNCTION Register sum_of(int i) const {
    return alternates ? plus(sums_[i], others_[i]) : sums_[i];
  }

  [[nodiscard]] DR_FUNCTION i64 column_of(int strip) const {
    return strip + 1 < Strips ? strip * Strip::lanes : columns_ - Strip::lanes;
  }

  i64 columns_;
  Register sums_[registers];
  Register others_[registers];
};

}  // namespace dynreduce::kernels::cpu
