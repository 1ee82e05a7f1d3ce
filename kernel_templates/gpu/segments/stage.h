// A window's rows of every array, copied into shared memory.
#pragma once

#include "kernel_templates/gpu/segments/chunks.h"

namespace dynreduce::kernels::gpu::ragged {

/// Its rows count from a multiple of row_alignment, so the window's first is `lead()`. With
/// Config::irregular a row has several columns, and otherwise one.
template <class Config>
class Stage {
 public:
  using Reducer = typename Config::Reducer;
  using State = typename Reducer::State;
  using Geometry = WithArrays<StagedGeometry, Reducer::arrays>;

  DR_FUNCTION explicit Stage(const Geometry& geometry)
      : geometry_(geometry), shared_(pinned_shared(platform::shared_memory())) {}

  /// To a window of up to `rows` rows from `position` on. With its lead, it has at most
  /// `most_rows`.
  DR_FUNCTION void move_to(u64 position, u32 rows, u32 most_rows) {
    origin_ = position / row_alignment * row_alignment;
    lead_ = static_cast<u32>(position) % row_alignment;
    rows_ = smaller(lead_ + rows, most_rows);
  }

  [[nodiscard]] DR_FUNCTION u32 lead() const { return lead_; }
  [[nodiscard]] DR_FUNCTION u32 rows() const { return rows_; }
  [[nodiscard]] DR_FUNCTION u64 position_of(u32 row) const { return origin_ + row; }
  [[nodiscard]] DR_FUNCTION u32 width() const {
    return Config::irregular ? static_cast<u32>(geometry_.head.width) : 1;
  }
  /// For items that are numbered like the elements, columns fastest.
  [[nodiscard]] DR_FUNCTION u32 row_of(u32 item) const {
    return Config::irregular ? divide(item, geometry_.head.by_width) : item;
  }

  template <class T>
  [[nodiscard]] DR_FUNCTION T* in_shared(u64 bytes) const {
    return reinterpret_cast<T*>(shared_ + static_cast<u32>(bytes));
  }

  /// The whole block calls, and then await_rows. `column` is its first.
  DR_FUNCTION void fill(const auto& bound, u64 column) const {
    each_array<Reducer::arrays>([&]<int J>() {
      const Bits<J>* const first = start_of<J>(bound, column);
      if (!is_taken<J> && static_cast<u32>(geometry_.arrays[J].by_slots) != 0) {
        copy_slots<J>(first + origin_ * width());
      } else {
        gather<J>(bound.segments, first);
      }
    });
  }

  DR_FUNCTION static void await_rows() {
#ifdef DR_HAS_ASYNC_COPY
    platform::await_copies();
#endif
  }

  /// Adds the first level_radix of one or more rows of one column. Whole promises that many,
  /// from a multiple of that number on.
  template <bool Whole>
  [[nodiscard]] DR_FUNCTION State added(State state, u32 row, u32 count, u32 column,
                                        typename Reducer::Parameters parameters) const {
    typename Reducer::template TileOf<level_radix> tile;
    // Whole tiles of neighbouring threads lie a multiple of 8 elements apart. Starting each at
    // another row spreads their loads over the memory's banks.
    const u32 rotation = Whole && Config::irregular ? row_of(own_thread()) : 0;
    // One instruction turns the bits of a word into conditions.
    const u32 wanted = (1U << smaller(count, level_radix)) - 1;
    const auto is_wanted = [&](u32 i) { return Whole || i == 0 || (wanted >> i & 1) != 0; };
    const Numbering<Reducer> numbering(geometry_.head.places, position_of(row));
    DR_UNROLL for (u32 i = 0; i < level_radix; ++i) {
      tile.positions[i] = numbering.of_row((i + rotation) % level_radix);
      tile.present[i] = Reducer::padded || is_wanted(i);
    }
    each_array<Reducer::arrays>([&]<int J>() {
      using Element = typename Reducer::template ElementOf<J>;
      const Bits<J>* const first = copy_of<J>() + row * width() + column;
      if constexpr (Whole && !Config::irregular) {
        const auto slot = *reinterpret_cast<const Slot<Element, level_radix>*>(first);
        DR_UNROLL for (u32 i = 0; i < level_radix; ++i)
          part_of<Reducer, J>(tile.values[i]) = slot.value(i);
      } else {
        DR_UNROLL for (u32 i = 0; i < level_radix; ++i) {
          auto bits = static_cast<If<sizeof(Element) == 8, u64, u32>>(Reducer::filler);
          if (is_wanted(i)) bits = first[(i + rotation) % level_radix * width()];
          part_of<Reducer, J>(tile.values[i]) = widen_bits<Element>(bits);
        }
      }
    });
    return Reducer::add(state, tile, parameters);
  }

 private:
  DR_FUNCTION static u8* pinned_shared(u8* address) {
#ifdef DR_HAS_PINNED_SHARED
    return platform::pinned_shared(address);
#else
    return address;
#endif
  }

  template <int J>
  using Bits = Unsigned<sizeof(typename Reducer::template ElementOf<J>)>;
  template <int J>
  static constexpr bool is_taken = Config::takes && J == 0;

  template <int J>
  [[nodiscard]] DR_FUNCTION const Bits<J>* start_of(const auto& bound, u64 column) const {
    return static_cast<const Bits<J>*>(Reducer::template pointer_to<J>(bound)) +
           place_of_column(geometry_.arrays[J].columns, column).offset;
  }

  template <int J>
  [[nodiscard]] DR_FUNCTION Bits<J>* copy_of() const {
    u32 bytes = 0;
    each_array<J>([&]<int Earlier>() { bytes += sizeof(Bits<Earlier>); });
    return in_shared<Bits<J>>(bytes * static_cast<u32>(geometry_.head.capacity) * width());
  }

  /// For an array whose rows follow each other with no gap.
  template <int J>
  DR_FUNCTION void copy_slots(const Bits<J>* first) const {
    constexpr u32 vector = 16 / sizeof(Bits<J>);
    const u32 elements = rows_ * width();
    // The last slot may reach into the next chunk, but not past the end of the axis.
    const u64 extent = (geometry_.head.axis.length - origin_) * width();
    if (__builtin_expect((reinterpret_cast<u64>(first) % 16 == 0) & (extent >= elements + vector),
                         1)) {
      copy_aligned<J>(first);
    } else {
      const Input<Bits<J>, u32, vector, 0> input(first, {0, elements, 0, 0, 0});
      copy_rounds<J, Config::loads / 2>(
          [&](const auto& round, auto& slots) { input.load(round, slots); });
    }
  }

  template <int J>
  DR_FUNCTION void copy_aligned(const Bits<J>* first) const {
    constexpr u32 step = segment_threads * 16;
#ifdef DR_HAS_ASYNC_COPY
    const u32 bytes = rows_ * width() * sizeof(Bits<J>);
    const u8* from = pinned(reinterpret_cast<const u8*>(first) + own_thread() * 16);
    u8* to = reinterpret_cast<u8*>(copy_of<J>()) + own_thread() * 16;
    auto left = static_cast<i32>(bytes - own_thread() * 16);
    // Whole rounds need no conditions, and their addresses differ by constants.
    constexpr i32 round = 4 * step;
    DR_ROLLED for (; left > round - static_cast<i32>(step);
                   left -= round, from += round, to += round) {
      DR_UNROLL for (u32 i = 0; i < round; i += step)
        platform::copy_to_shared(to + i, from + i);
    }
    DR_ROLLED for (; left > 0; left -= step, from += step, to += step)
      platform::copy_to_shared(to, from);
#else
    copy_rounds<J, Config::loads>([&](const auto& round, auto& slots) {
      const u8* const own = pinned(reinterpret_cast<const u8*>(first + round.offsets[0]));
      // All are cleared first, or AMD's compiler may wait between the loads to do so.
      DR_UNROLL for (auto& slot : slots)
        slot = DR_IN_ORDER(slot.filled_with(0));
      DR_UNROLL for (u32 i = 0; i < Config::loads; ++i)
        load_if<16>(round.wanted[i], own + i * step, slots[i].pack.at);
    });
#endif
  }

  template <int J, u32 Loads>
  DR_FUNCTION void copy_rounds(const auto& load) const {
    constexpr u32 vector = 16 / sizeof(Bits<J>);
    constexpr u32 step = segment_threads * vector;
    using Loaded = Slot<Bits<J>, vector>;
    const u32 elements = rows_ * width();
    DR_ROLLED for (u32 at = own_thread() * vector; at < elements; at += Loads * step) {
      Round<u32, Loads> round;
      DR_UNROLL for (u32 i = 0; i < Loads; ++i) {
        round.offsets[i] = at + i * step;
        round.wanted[i] = DR_PER_LANE(round.offsets[i]) < elements;
      }
      Loaded slots[Loads];
      load(round, slots);
      auto* const own = reinterpret_cast<Loaded*>(copy_of<J>() + at);
      DR_UNROLL for (u32 i = 0; i < Loads; ++i) {
        if (round.wanted[i]) own[i * segment_threads] = slots[i];
      }
    }
  }

  template <int J>
  DR_FUNCTION void gather(const SegmentBuffers& buffers, const Bits<J>* first) const {
    constexpr u32 loads = Config::loads;
    const ArrayGeometry& array = geometry_.arrays[J];
    const Axis& axis = geometry_.head.axis;
    const u32 elements = rows_ * width();
    const u32 step = segment_threads;
    DR_ROLLED for (u32 at = own_thread(); at < elements; at += loads * step) {
      at = DR_PER_LANE(at);
      PendingEntry taken[loads];
      DR_UNROLL for (u32 i = 0; i < loads && is_taken<J>; ++i) {
        const u32 item = at + i * step;
        taken[i] = {item < elements, buffers.take, axis.take, position_of(row_of(item)), 0};
      }
      // All offsets come first, or AMD's compiler would wait between the loads to work them out.
      i64 offsets[loads];
      DR_UNROLL for (u32 i = 0; i < loads; ++i) {
        const u32 item = at + i * step;
        const u64 row = is_taken<J> ? segments::clamped(taken[i].value(axis.take), axis.rows - 1)
                                    : position_of(row_of(item));
        offsets[i] = DR_IN_ORDER(static_cast<i64>(row) * array.row_stride +
                                 (item - row_of(item) * width()) * array.columns.stride);
      }
      Pack<u32, (sizeof(Bits<J>) + 3) / 4> words[loads] = {};
      DR_UNROLL for (u32 i = 0; i < loads; ++i) {
        load_if<sizeof(Bits<J>)>(at + i * step < elements,
                                 reinterpret_cast<const u8*>(first + offsets[i]), words[i].at);
      }
      DR_UNROLL for (u32 i = 0; i < loads; ++i) {
        if (at + i * step >= elements) continue;
        copy_of<J>()[at + i * step] =
            static_cast<Bits<J>>(platform::bit_cast<BitsOf<Bits<J>>>(words[i]));
      }
    }
  }

  const Geometry& geometry_;
  u8* shared_;
  u64 origin_ = 0;
  u32 lead_ = 0;
  u32 rows_ = 0;
};

}  // namespace dynreduce::kernels::gpu::ragged
