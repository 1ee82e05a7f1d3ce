// All the arrays of a kernel, read as if they were one. With operands, an Offset has a part for
// each array, and a load gives a value of each. Without any, all of this is the one array's Input.
#pragma once

#include "kernel_templates/common/arrays.h"
#include "kernel_templates/common/walk.h"
#include "kernel_templates/gpu/input.h"

namespace dynreduce::kernels::gpu {

template <class Index, int Count>
struct Offsets {
  Index of[Count];

  DR_FUNCTION Offsets operator+(Offsets other) const {
    DR_UNROLL for (int j = 0; j < Count; ++j)
      other.of[j] += of[j];
    return other;
  }
};

template <int J, class Offset>
DR_FUNCTION auto& part_of(Offset& offset) {
  if constexpr (requires { offset.of; }) {
    return offset.of[J];
  } else {
    return offset;
  }
}

template <class Reducer, int Vector, int J>
using InputOf = Input<typename Reducer::template ElementOf<J>, typename Reducer::Index, Vector,
                      Reducer::filler>;

template <class Reducer, int Vector>
class OneInput : public InputOf<Reducer, Vector, 0> {
  using Index = typename Reducer::Index;

 public:
  using Offset = Index;
  using Spot = Place<Index>;

  /// Whether filler changes no result: in a slot that is not wanted, and where `keep` puts it.
  static constexpr bool pads_slots = Reducer::padded;
  static constexpr bool pads_elements = Reducer::padded;
  static constexpr bool has_constant_array = false;
  /// Whether one element of a mask decides for a whole slot, or in the staged kernel a whole run.
  static constexpr bool has_constant_mask = false;

  DR_FUNCTION OneInput(const typename Reducer::Bound& bound, const auto& geometry)
      : InputOf<Reducer, Vector, 0>(bound.buffers.input, geometry.input) {
    this->prefetch(geometry.input);
  }

  /// Like the function in common/walk.h. `strides` names each array's own for this walk.
  template <int N>
  DR_FUNCTION static void locate(const auto& /*geometry*/, const auto& walk, auto /*strides*/,
                                 Index first, Index step, Spot (&spots)[N]) {
    kernels::locate(walk, first, step, spots);
  }

  /// A distance that the geometry gives: the first for one array, the second for each of several.
  DR_FUNCTION static Offset distance(const auto& /*geometry*/, auto own, auto /*of_each*/,
                                     Index times = 1) {
    return static_cast<Index>(own) * times;
  }

  DR_FUNCTION static Offset first_offset(const auto& geometry) {
    return static_cast<Index>(geometry.input.first_offset);
  }

  /// The offset of the element so many further along a slot.
  DR_FUNCTION static Offset along_slot(Index elements) { return elements; }

  /// For a thread whose slot always lies at this column of a span: returns that column's offset.
  DR_FUNCTION Offset settle(const auto& /*geometry*/, u32 column, u32 /*room*/) { return column; }

  /// After that, and once memory may be read: loads what the arrays that are fixed hold there.
  DR_FUNCTION void load_fixed(bool /*wanted*/, Offset /*offset*/) {}

  /// Where the mask is read in this way, tells whether it selects an element, and leaves the slot
  /// as if it did. A kernel can so apply it to many elements at once.
  template <Reading How>
  DR_FUNCTION static bool take_mask(auto& /*slot*/, int /*element*/) {
    return true;
  }

  template <int J>
  DR_FUNCTION const InputOf<Reducer, Vector, 0>& of() const {
    return *this;
  }
};

template <class Reducer, int Vector>
class ManyInputs {
  // Clang 15 checks access to these from where PerArray uses them, so they cannot be private.
 public:
  using Index = typename Reducer::Index;
  static constexpr int count = Reducer::arrays;

  template <int J>
  static constexpr Reading reading = Reducer::template reading<J>;
  template <int J>
  static constexpr bool has_gaps = reading<J> == Reading::gathered || reading<J> == Reading::fixed;
  template <int J>
  using Own = InputOf<Reducer, Vector, J>;
  template <int J>
  using SingleOf = typename Own<J>::Single;

  template <int J>
  struct Gathered {
    SingleOf<J> singles[Vector];
    DR_FUNCTION auto value(int i) const { return singles[i].value(0); }
    DR_FUNCTION auto& single_at(int i) { return singles[i]; }
  };
  template <int J>
  struct Constant {
    SingleOf<J> single;
    DR_FUNCTION auto value(int /*i*/) const { return single.value(0); }
    DR_FUNCTION auto& single_at(int /*i*/) { return single; }
  };
  template <int J>
  using LoadedOf = If<reading<J> == Reading::contiguous, typename Own<J>::Loaded,
                      If<reading<J> == Reading::constant, Constant<J>, Gathered<J>>>;

  template <template <int> class Of>
  struct Joined {
    PerArray<Of, count> each;

    DR_FUNCTION typename Reducer::Value value(int i) const {
      typename Reducer::Value values;
      each_array<count>([&]<int J>() { of_array<J>(values) = of_array<J>(each).value(i); });
      return values;
    }

    /// As for one Slot, in the arrays that are contiguous.
    DR_FUNCTION void keep(Index start, Index length, u64 bits) {
      each_array<count>([&]<int J>() {
        constexpr bool matters = J == Reducer::cancelling_array || !is_masked;
        if constexpr (reading<J> == Reading::contiguous && matters)
          of_array<J>(each).keep(start, length, bits);
      });
    }
  };

  using Offset = Offsets<Index, count>;
  struct Spot {
    Offset offset;
    Index tag;
  };
  using Loaded = Joined<LoadedOf>;
  using Single = Joined<SingleOf>;

  static constexpr int cancelling = Reducer::cancelling_array;
  /// A mask hides any value. A weight of zero hides only a finite one, so the input needs zeros
  /// too.
  static constexpr bool is_masked = Reducer::Settings::mask_array != 0;
  template <int J = 0>
  DR_FUNCTION static constexpr bool is_any_constant() {
    if constexpr (J < count) return reading<J> == Reading::constant || is_any_constant<J + 1>();
    return false;
  }
  static constexpr bool has_constant_array = is_any_constant();
  static constexpr bool has_constant_mask =
      is_masked && reading<Reducer::Settings::mask_array> == Reading::constant;
  static constexpr bool pads_slots = cancelling != 0 && reading<cancelling> != Reading::fixed &&
                                     (is_masked || reading<0> != Reading::fixed);
  static constexpr bool pads_elements = cancelling != 0 &&
                                        reading<cancelling> == Reading::contiguous &&
                                        (is_masked || reading<0> == Reading::contiguous);

  DR_FUNCTION ManyInputs(const typename Reducer::Bound& bound, const auto& geometry) {
    each_array<count>([&]<int J>() {
      of_array<J>(inputs_) =
          Own<J>(Reducer::template pointer_to<J>(bound), geometry.arrays[J].input);
    });
  }

  template <int N>
  DR_FUNCTION static void locate(const auto& geometry, const auto& walk, auto strides, Index first,
                                 Index step, Spot (&spots)[N]) {
    Index counters[N];
    DR_UNROLL for (u32 i = 0; i < N; ++i) {
      counters[i] = first + i * step;
      spots[i].tag = counters[i] * static_cast<Index>(walk.tag_stride);
      DR_UNROLL for (int j = 0; j < count; ++j)
        spots[i].offset.of[j] =
            counters[i] * static_cast<Index>((geometry.arrays[j].*strides).stride);
    }
    DR_ROLLED for (u32 axis = 0; axis < static_cast<u32>(walk.outer_axes); ++axis) {
      DR_UNROLL for (int i = 0; i < N; ++i) {
        counters[i] = divide(counters[i], walk.outer[axis].inner_length);
        spots[i].tag += counters[i] * static_cast<Index>(walk.outer[axis].tag_jump);
        DR_UNROLL for (int j = 0; j < count; ++j)
          spots[i].offset.of[j] +=
              counters[i] * static_cast<Index>((geometry.arrays[j].*strides).jumps[axis]);
      }
    }
  }

  DR_FUNCTION static Offset distance(const auto& geometry, auto /*own*/, auto of_each,
                                     Index times = 1) {
    Offset offset;
    DR_UNROLL for (int j = 0; j < count; ++j)
      offset.of[j] = static_cast<Index>(geometry.arrays[j].*of_each) * times;
    return offset;
  }

  DR_FUNCTION static Offset first_offset(const auto& geometry) {
    Offset offset;
    DR_UNROLL for (int j = 0; j < count; ++j)
      offset.of[j] = static_cast<Index>(geometry.arrays[j].input.first_offset);
    return offset;
  }

  DR_FUNCTION static Offset along_slot(Index elements) {
    Offset offset;
    each_array<count>(
        [&]<int J>() { offset.of[J] = reading<J> == Reading::contiguous ? elements : 0; });
    return offset;
  }

  DR_FUNCTION Offset settle(const auto& geometry, u32 column, u32 room) {
    Offset offset;
    each_array<count>([&]<int J>() {
      Place<Index> places[has_gaps<J> ? Vector : 1];
      kernels::locate<Index>(geometry.arrays[J].columns, column, 1, places);
      offset.of[J] = places[0].offset;
      if constexpr (has_gaps<J>) {
        // Past the span's end there may be no memory, so the first element stands in.
        DR_UNROLL for (u32 i = 0; i < Vector; ++i)
          gaps_[J][i] = i < room ? places[i].offset - places[0].offset : 0;
      }
    });
    return offset;
  }

  DR_FUNCTION void load_fixed(bool wanted, Offset offset) {
    each_array<count>([&]<int J>() {
      if constexpr (reading<J> == Reading::fixed)
        of_array<J>(fixed_) = gathered_if<J>(wanted, offset.of[J]);
    });
  }

  template <int J>
  DR_FUNCTION const Own<J>& of() const {
    return of_array<J>(inputs_);
  }

  /// Of the array by which slots are aligned.
  DR_FUNCTION u32 phase_of(Offset offset) const {
    return of<aligning()>().phase_of(offset.of[aligning()]);
  }

  DR_FUNCTION Single single_if(bool wanted, Offset offset, u32 further = 0) const {
    Single single;
    each_array<count>([&]<int J>() {
      of_array<J>(single.each) = of<J>().single_if(wanted, offset.of[J] + gap_to<J>(further));
    });
    return single;
  }

  template <Reading How>
  DR_FUNCTION static bool take_mask(Loaded& slot, int element) {
    constexpr int mask = Reducer::Settings::mask_array;
    if constexpr (is_masked && reading<mask> == How) {
      constexpr bool inverted = Reducer::Settings::mask_is_inverted;
      auto& single = of_array<mask>(slot.each).single_at(element);
      const bool selects = (single.value(0) == 0) == inverted;
      single = SingleOf<mask>::filled_with(inverted ? 0 : 1);
      return selects;
    }
    return true;
  }

  template <int Loads>
  DR_FUNCTION void load(const Round<Offset, Loads>& round, Loaded (&slots)[Loads]) const {
    load_each<false>(round, slots);
  }

  /// Only the slots of one array are known to be aligned.
  template <int Loads>
  DR_FUNCTION void load_aligned(const Round<Offset, Loads>& round, Loaded (&slots)[Loads]) const {
    load_each<true>(round, slots);
  }

 private:
  /// The first contiguous array.
  template <int J = 0>
  DR_FUNCTION static constexpr int aligning() {
    if constexpr (J + 1 < count && reading<J> != Reading::contiguous)
      return aligning<J + (J + 1 < count)>();
    return J;
  }

  template <int J>
  DR_FUNCTION Index gap_to(u32 element) const {
    if constexpr (has_gaps<J>) return gaps_[J][element];
    return reading<J> == Reading::contiguous ? element : 0;
  }

  template <int J>
  DR_FUNCTION Gathered<J> gathered_if(bool wanted, Index offset) const {
    Gathered<J> slot;
    DR_UNROLL for (int i = 0; i < Vector; ++i)
      slot.singles[i] = of<J>().beside_if(wanted, offset, gap_to<J>(i));
    return slot;
  }

  template <int Loads>
  struct PendingOf {
    template <int J>
    using Array = typename Own<J>::template Pending<Loads>;
  };

  template <int J, int Loads>
  DR_FUNCTION static Round<Index, Loads> part_of_round(const Round<Offset, Loads>& round) {
    Round<Index, Loads> own;
    DR_UNROLL for (int i = 0; i < Loads; ++i) {
      own.offsets[i] = round.offsets[i].of[J];
      own.wanted[i] = round.wanted[i];
    }
    return own;
  }

  /// Every array's loads are issued before any is awaited.
  template <bool Shifted, int Loads>
  DR_FUNCTION void load_each(const Round<Offset, Loads>& round, Loaded (&slots)[Loads]) const {
    PerArray<PendingOf<Loads>::template Array, count> pending;
    const auto put = [&]<int J>(const LoadedOf<J>(&loaded)[Loads]) {
      DR_UNROLL for (int i = 0; i < Loads; ++i)
        of_array<J>(slots[i].each) = loaded[i];
    };
    each_array<count>([&]<int J>() {
      const Round<Index, Loads> own = part_of_round<J>(round);
      if constexpr (is_received_later<J, Shifted>) {
        of_array<J>(pending) = Shifted ? of<J>().issue_anywhere(own) : of<J>().issue(own);
      } else {
        LoadedOf<J> loaded[Loads];
        load_at_once<J>(own, loaded);
        put.template operator()<J>(loaded);
      }
    });
    each_array<count>([&]<int J>() {
      if constexpr (is_received_later<J, Shifted>) {
        LoadedOf<J> loaded[Loads];
        of<J>().receive(of_array<J>(pending), loaded);
        put.template operator()<J>(loaded);
      }
    });
  }

  template <int J, bool Shifted>
  static constexpr bool is_received_later =
      reading<J> == Reading::contiguous && !(Shifted && J == aligning());

  template <int J, int Loads>
  DR_FUNCTION void load_at_once(const Round<Index, Loads>& round,
                                LoadedOf<J> (&slots)[Loads]) const {
    if constexpr (reading<J> == Reading::constant) {
      DR_UNROLL for (int i = 0; i < Loads; ++i)
        slots[i].single = of<J>().single_if(round.wanted[i], round.offsets[i]);
    } else if constexpr (reading<J> == Reading::gathered) {
      DR_UNROLL for (int i = 0; i < Loads; ++i)
        slots[i] = gathered_if<J>(round.wanted[i], round.offsets[i]);
    } else if constexpr (reading<J> == Reading::fixed) {
      DR_UNROLL for (auto& slot : slots)
        slot = of_array<J>(fixed_);
    } else {
      of<J>().load_aligned(round, slots);
    }
  }

  PerArray<Own, count> inputs_;
  PerArray<Gathered, count> fixed_;
  /// For gathered and fixed arrays: from a slot's first element to each of the others.
  Index gaps_[count][Vector];
};

template <class Reducer, int Vector>
using Inputs = If<Reducer::arrays == 1, OneInput<Reducer, Vector>, ManyInputs<Reducer, Vector>>;

/// One place of a walk.
template <class Source, class Index>
DR_FUNCTION typename Source::Spot spot_at(const auto& geometry, const auto& walk, auto strides,
                                          Index counter) {
  typename Source::Spot spots[1];
  Source::locate(geometry, walk, strides, counter, 0, spots);
  return spots[0];
}

}  // namespace dynreduce::kernels::gpu
