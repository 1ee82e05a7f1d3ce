// Sifts one run, a *stretch* at a time. After each it looks whether the result is settled. For an
// index it notes the stretch with the best key, and at the end reads that one again.
//
// The argmax of 12 elements, in stretches of 4:
//
//   elements   3 1 4 1   5 9 2 6   5 3 9 8
//   best key   4         9         9          the second stretch leads, and its first 9 is at 5
#pragma once

#include "kernel_templates/cpu/sieve/geometry.h"
#include "kernel_templates/cpu/sieve/tallies.h"

namespace dynreduce::kernels::cpu {

template <class Reducer>
class RunSieve {
  using Own = SieveOf<Reducer>;
  using Keys = typename Own::Keys;
  using Lane = typename Own::Lane;
  using State = typename Own::State;
  using Bits = Unsigned<sizeof(Lane)>;
  using Tally = If<Own::locates, Leader<Own>, Total<Own>>;

 public:
  DR_FUNCTION explicit RunSieve(const SieveGeometry& geometry)
      : stride_(geometry.run_stride),
        width_(geometry.item_length),
        position_stride_(geometry.run_position_stride),
        item_position_stride_(geometry.item_position_stride),
        lookahead_(geometry.lookahead_bytes) {
    if (stride_ == 1) return;
    DR_ROLLED for (i64 at = 0; at + width_ <= lanes; at += stride_, ++register_items_)
      in_items_ |=
          platform::lane_numbers<Bits>() - static_cast<Bits>(at) < static_cast<Bits>(width_);
  }

  /// Adds so many items. If they are contiguous, they must fill a register.
  [[nodiscard]] DR_FUNCTION Sifted<State> add(State state, const Lane* first, i64 count,
                                              u64 position) const {
    const bool backwards = position_stride_ < 0;
    if constexpr (Own::locates && Own::tests_truth) {
      // The first true element is mostly among the first few.
      if (stride_ == 1 && !backwards) {
        const auto keys = Own::keys_at(first);
        if (const u64 flags = platform::byte_flags(Own::seeks_lowest ? keys == 0 : keys != 0)) {
          const u64 index = __builtin_ctzll(flags);
          return {Own::added(state, !Own::seeks_lowest, position + index * position_stride_), true};
        }
      }
    }
    Tally tally{};
    if constexpr (Own::locates) tally.backwards = backwards;
    if (stride_ == 1) [[likely]] {
      sift_contiguous(tally, first, count);
      if constexpr (Own::locates)
        position += tally.contiguous_index(first, count) * position_stride_;
    } else {
      tally = sifted_with_gaps(tally, first, count);
      if constexpr (Own::locates) {
        const auto [item, within] = tally.index_among_items(first, count, stride_, width_);
        position += item * position_stride_ + within * item_position_stride_;
      }
    }
    if constexpr (Own::locates) {
      state = Own::added(state, Own::value_of(tally.key), position);
    } else if constexpr (Own::counts) {
      state += tally.key;
    } else {
      state = Own::added(state, Own::value_of(tally.key));
    }
    return {state, tally.is_settled()};
  }

 private:
  static constexpr i64 lanes = register_lanes<Lane>;
  /// In loads. An index reads one stretch twice, and a count must fit a byte. A truth is often
  /// settled at once, so its stretches start short and double.
  static constexpr i64 longest_stretch = Own::locates && !Own::tests_truth ? 32 : 128;
  static constexpr i64 first_stretch = Own::tests_truth ? 8 : longest_stretch;

  /// Elements in a register with gaps. Floats are slow to compare one by one.
  static constexpr i64 least_worth_a_load = Own::compares_reals ? 2 : 4;

  /// Joins the registers that start `step` apart, from `from` on and before `end`. Returns the
  /// next.
  DR_FUNCTION const Lane* join_registers(Register<Lane>& keys, const Lane* from, const Lane* end,
                                         i64 step) const {
    DR_ROLLED for (; from + 3 * step < end; from += 4 * step) {
      DR_UNROLL for (int i = 0; i < 4; i += 64 / platform::register_bytes)
        platform::prefetch<1>(from + i * step, lookahead_);
      const auto front = Keys::join(Own::keys_at(from), Own::keys_at(from + step));
      const auto back = Keys::join(Own::keys_at(from + 2 * step), Own::keys_at(from + 3 * step));
      keys = Keys::join(keys, Keys::join(front, back));
    }
    DR_ROLLED for (; from < end; from += step) {
      platform::prefetch<1>(from, lookahead_);
      keys = Keys::join(keys, Own::keys_at(from));
    }
    return from;
  }

  /// The keys of a register that overlaps another. Only a count minds meeting an element twice.
  DR_FUNCTION Register<Lane> keys_between(const Lane* from, i64 first_lane, i64 end_lane) const {
    platform::prefetch<1>(from, lookahead_);
    if constexpr (Own::counts) {
      const auto wanted = platform::lane_numbers<Lane>() - static_cast<Lane>(first_lane) <
                          static_cast<Lane>(end_lane - first_lane);
      return wanted ? Own::keys_at(from) : Own::neutral();
    } else {
      return Own::keys_at(from);
    }
  }

  DR_FUNCTION void sift_contiguous(Tally& tally, const Lane* first, i64 count) const {
    // A load that crosses cache lines takes twice as long, so a long run goes on from an aligned
    // one.
    const u64 misaligned = reinterpret_cast<u64>(first) % platform::register_bytes / sizeof(Lane);
    const Lane* next = first + (count < 8 * lanes ? lanes : lanes - misaligned);
    const Lane* const last = first + count - lanes;
    auto keys = keys_between(first, 0, next - first);
    for (i64 start = 0, stretch = first_stretch;; stretch = smaller(2 * stretch, longest_stretch)) {
      next = join_registers(keys, next, smaller(next + stretch * lanes, last), lanes);
      const bool ends = next >= last;
      if (ends) keys = Keys::join(keys, keys_between(last, next - last, lanes));
      if (tally.take(Keys::total(keys), start, ends ? count : next - first) || ends) return;
      keys = Own::neutral();
      start = next - first;
    }
  }

  DR_SHARED Tally sifted_with_gaps(Tally tally, const Lane* first, i64 count) const {
    // A register that starts with one of the last items would reach beyond them.
    const i64 loadable = width_ >= lanes ? count
                         : register_items_ * width_ >= least_worth_a_load
                             ? count - (lanes - 1) / stride_ - 1
                             : 0;
    i64 done = 0;
    for (i64 stretch = first_stretch; done < count;
         stretch = smaller(2 * stretch, longest_stretch)) {
      const Lane* const from = first + done * stride_;
      const i64 start = done;
      decltype(tally.key) key;
      if (done >= loadable) {
        done = smaller(done + (width_ == 1 ? 4 * stretch : 1), count);
        key = width_ == 1 ? join_singly(from, done - start, stride_) : join_singly(from, width_, 1);
      } else {
        key = Keys::total(join_items(from, stretch, loadable, done));
      }
      if (tally.take(key, start, done)) break;
    }
    return tally;
  }

  /// Takes about so many loads' worth of the items before `loadable`, and counts them as done.
  DR_FUNCTION Register<Lane> join_items(const Lane* from, i64 loads, i64 loadable,
                                        i64& done) const {
    auto keys = Own::neutral();
    // An index is sought element by element, so its stretches should have a few hundred.
    if (Own::locates)
      loads = register_items_ * width_ < 8 && width_ < lanes ? 4 * loads : loads / 2;
    if (width_ >= lanes) {
      DR_ROLLED for (i64 left = loads * lanes; left > 0 && done < loadable;
                     left -= width_ + lanes) {
        const Lane* const last = from + width_ - lanes;
        auto own = Own::neutral();
        const Lane* const next = join_registers(own, from, last, lanes);
        keys = Keys::join(keys, Keys::join(own, keys_between(last, next - last, lanes)));
        from += stride_;
        ++done;
      }
      return keys;
    }
    // The gaps are joined like the items, and dropped at the end.
    if (loads * register_items_ > loadable - done)
      loads = (loadable - done - 1) / register_items_ + 1;
    const i64 step = register_items_ * stride_;
    join_registers(keys, from, from + loads * step, step);
    done += loads * register_items_;
    return in_items_ ? keys : Own::neutral();
  }

  DR_FUNCTION static auto join_singly(const Lane* from, i64 count, i64 stride) {
    decltype(Tally::key) keys[4];
    DR_UNROLL for (auto& key : keys)
      key = Keys::neutral();
    const auto join = [&](int i) DR_LAMBDA {
      keys[i] = Keys::join(keys[i], decltype(Tally::key){Keys::of(from[i * stride])});
    };
    DR_ROLLED for (; count >= 4; count -= 4, from += 4 * stride) {
      DR_UNROLL for (int i = 0; i < 4; ++i)
        join(i);
    }
    DR_ROLLED for (; count > 0; --count, from += stride)
      join(0);
    const auto key = Keys::join(Keys::join(keys[0], keys[1]), Keys::join(keys[2], keys[3]));
    if constexpr (Own::tests_truth) return Keys::element(key);
    return key;
  }

  i64 stride_;
  i64 width_;
  i64 position_stride_;
  i64 item_position_stride_;
  i64 lookahead_;
  /// Where items are narrow: how many one register holds, and their lanes.
  i64 register_items_ = 0;
  decltype(Register<Bits>{} != 0) in_items_{};
};

}  // namespace dynreduce::kernels::cpu
