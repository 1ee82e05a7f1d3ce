// Sifts a *strip* of neighbouring outputs, each with a key of its own.
//
// The column maxima of 8 rows:
//
//   rows 0-3   joined in registers, and then with the strip's keys
//   rows 4-7   likewise                                              keys -> outputs
#pragma once

#include "kernel_templates/cpu/loads.h"
#include "kernel_templates/cpu/outputs.h"
#include "kernel_templates/cpu/sieve/geometry.h"
#include "kernel_templates/cpu/sieve/keys.h"

namespace dynreduce::kernels::cpu {

template <class Reducer>
class Strip {
  using Own = SieveOf<Reducer>;
  using Element = typename Own::Element;
  using Keys = typename Own::Keys;
  using State = typename Own::State;

 public:
  using Lane = typename Own::Lane;

  /// The outputs must fill a register.
  DR_FUNCTION explicit Strip(i64 outputs) : outputs_(outputs) {
    each_register([&](i64, Register<Lane>& keys) DR_LAMBDA { keys = Own::neutral(); });
  }

  DR_FUNCTION void add(const Lane* first, i64 rows, const SieveGeometry& geometry) {
    DR_ROLLED for (i64 row = 0; row < rows; row += strip_rows) {
      if (rows - row > strip_rows / 2) {
        add_rows<strip_rows>(first, row, rows, geometry);
      } else {
        add_rows<strip_rows / 2>(first, row, rows, geometry);
      }
    }
  }

  /// As the outputs from number `first` on, or as their states in this split.
  DR_FUNCTION void write(const typename Reducer::Bound& bound, const SieveGeometry& geometry,
                         i64 first, i64 split) {
    const bool plain =
        geometry.partials.splits == 1 && Reducer::stores_plainly(bound, geometry.map);
    const bool direct = elements_are_results && plain;
    // In place, the last register moves back to where its elements belong.
    Lane* const to = direct ? static_cast<Lane*>(bound.destinations[0].values) + first
                            : reinterpret_cast<Lane*>(keys_);
    each_register([&](i64 at, Register<Lane>& keys) DR_LAMBDA {
      const Register<Lane> elements = Keys::element(keys);
      platform::prefetch<1>(to + at, 1024);
      __builtin_memcpy(to + at, &elements, sizeof elements);
    });
    if constexpr (Own::tests_truth && !elements_are_results && is_same<Out, Bool>) {
      if (plain) return write_truths(static_cast<u8*>(bound.destinations[0].values) + first);
    }
    if (!direct) write_through_states(bound, geometry, first, split);
  }

 private:
  using Out = typename Reducer::Results::Output;
  static constexpr i64 lanes = register_lanes<Lane>;
  static constexpr bool elements_are_results =
      Own::tests_truth ? sizeof(Element) == 1 && is_same<Out, Bool>
                       : is_same<Out, If<is_integer<Element>, Lane, Element>>;

  /// Takes Count of the rows, from this one on. The last stands in for those that are missing.
  template <int Count>
  DR_FUNCTION void add_rows(const Lane* first, i64 row, i64 rows, const SieveGeometry& geometry) {
    const auto start_of = [&](i64 number) DR_LAMBDA {
      return first + smaller(number, rows - 1) * geometry.run_stride;
    };
    const Lane* from[Count];
    const Lane* ahead[Count];
    DR_UNROLL for (int i = 0; i < Count; ++i) {
      from[i] = platform::opaque(start_of(row + i));
      // After its last rows, a piece of a line goes on with the first ones of the strip beside it.
      ahead[i] = platform::opaque(geometry.line_strips == 1
                                      ? from[i] + geometry.lookahead_bytes / sizeof(Lane)
                                  : row + Count < rows ? start_of(row + Count + i)
                                                       : start_of(i) + outputs_);
    }
    each_register([&](i64 at, Register<Lane>& keys) DR_LAMBDA {
      DR_UNROLL for (int i = 0; i < Count; ++i)
        platform::prefetch<1>(ahead[i] + at, 0);
      const auto pair_at = [&](int i) DR_LAMBDA {
        return Keys::join(Own::keys_at(from[i] + at), Own::keys_at(from[i + 1] + at));
      };
      auto own = pair_at(0);
      DR_UNROLL for (int i = 2; i < Count; i += 2)
        own = Keys::join(own, pair_at(i));
      keys = Keys::join(keys, own);
    });
  }

  /// The last register ends with the strip, and so overlaps the one before.
  template <class Visit>
  DR_FUNCTION void each_register(const Visit& visit) {
    const i64 last = outputs_ - lanes;
    Register<Lane>* keys = keys_;
    DR_ROLLED for (i64 at = 0; at < last; at += lanes)
      visit(at, *keys++);
    visit(last, *keys);
  }

  /// The elements are 0 or 1, and only need narrowing.
  DR_FUNCTION void write_truths(u8* to) const {
    constexpr i64 batch = register_lanes<u8>;
    const auto* const elements = reinterpret_cast<const Lane*>(keys_);
    i64 done = 0;
    DR_ROLLED for (; done + batch <= outputs_; done += batch) {
      DR_EACH_LANE
      for (i64 i = 0; i < batch; ++i) to[done + i] = static_cast<u8>(elements[done + i]);
    }
    DR_ROLLED for (; done < outputs_; ++done)
      to[done] = static_cast<u8>(elements[done]);
  }

  DR_FUNCTION void write_through_states(const typename Reducer::Bound& bound,
                                        const SieveGeometry& geometry, i64 first, i64 split) const {
    constexpr i64 pitch = 16 * block_lanes;
    alignas(64) u8 bytes[pitch * sizeof(State)];
    const States<State> states{bytes, pitch};
    DR_ROLLED for (i64 done = 0; done < outputs_; done += pitch) {
      const i64 count = smaller(pitch, outputs_ - done);
      DR_ROLLED for (i64 block = 0; block < count; block += block_lanes) {
        alignas(64) typename Own::Value values[block_lanes];
        load_block<false>(values, reinterpret_cast<const Element*>(keys_) + done + block, 0);
        platform::forget_lanes(values);
        DR_EACH_LANE
        for (i32 i = 0; i < block_lanes; ++i)
          states.set(block + i, Own::added(Reducer::identity(), values[i]));
      }
      if (geometry.partials.splits == 1) {
        write_outputs<Reducer>(states, bound, geometry.map, first + done, count);
      } else {
        states.copy_to(partial_states<State>(bound.buffers, geometry.partials, split), first + done,
                       count);
      }
    }
  }

  i64 outputs_;
  alignas(64) Register<Lane> keys_[most_strip_bytes / platform::register_bytes];
};

}  // namespace dynreduce::kernels::cpu
