// A window's rows of every array, copied into shared memory.
#pragma once

#include "kernel_templates/gpu/segments/chunks.h"

namespace dynreduce::kernels::gpu::ragged {

/// Its rows count from an aligned one, so the window's first is `lead()`. With
/// Config::irregular a row has several columns, and otherwise one. A lane is Config::vector of
/// them.
template <class Config>
class Stage {
 public:
  using Reducer = typename Config::Reducer;
  using Geometry = WithArrays<StagedGeometry, Reducer::arrays>;

  DR_FUNCTION explicit Stage(const Geometry& geometry)
      : geometry_(geometry),
        shared_(pinned_shared(platform::shared_memory())),
        copies_(pinned_at<u8>(geometry.head.arrays_at)) {}

  /// To a window of up to `rows` rows from `position` on. With its lead, it has at most
  /// `most_rows`.
  DR_FUNCTION void move_to(u64 position, u32 rows, u32 most_rows) {
    lead_ = static_cast<u32>(position) & (static_cast<u32>(geometry_.head.alignment) - 1);
    origin_ = position - lead_;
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

  [[nodiscard]] DR_FUNCTION u32 lanes() const { return width() / Config::vector; }
  /// A strand is the threads that take all lanes of some rows. Any that are left over are idle.
  [[nodiscard]] DR_FUNCTION u32 strands() const {
    return Config::irregular ? static_cast<u32>(geometry_.head.strands) : segment_threads;
  }
  [[nodiscard]] DR_FUNCTION u32 strand_of(u32 thread) const {
    return Config::irregular ? divide(thread, geometry_.head.by_lanes) : thread;
  }
  [[nodiscard]] DR_FUNCTION u32 per_strand(u32 items) const {
    return Config::irregular ? divide(items, geometry_.head.by_strands) : items / segment_threads;
  }

  [[nodiscard]] DR_FUNCTION WindowNotes& notes() const { return *in_shared<WindowNotes>(0); }
  template <class T>
  [[nodiscard]] DR_FUNCTION T* in_shared(u64 bytes) const {
    return reinterpret_cast<T*>(shared_ + static_cast<u32>(bytes));
  }

  /// Likewise, for use in a loop, where the compiler would work it out in every turn.
  template <class T>
  [[nodiscard]] DR_FUNCTION T* pinned_at(u64 bytes) const {
    return reinterpret_cast<T*>(pinned_shared(in_shared<u8>(DR_PER_LANE(static_cast<u32>(bytes)))));
  }

  /// The whole block calls this, then finish_filling, and then await_rows. `column` is its first.
  /// This part needs few registers, so other loads may be on their way.
  DR_FUNCTION void start_filling(const auto& bound, u64 column) const {
    each_array<Reducer::arrays>([&]<int J>() {
      const Bits<J>* const first = start_of<J>(bound, column) + origin_ * width();
      if (is_run<J>() && is_aligned(first)) copy_aligned<J>(first);
    });
  }

  DR_FUNCTION void finish_filling(const auto& bound, u64 column) const {
    each_array<Reducer::arrays>([&]<int J>() {
      const Bits<J>* const start = start_of<J>(bound, column);
      const Bits<J>* const first = start + origin_ * width();
      if (!is_run<J>()) {
        gather<J>(bound.segments, start);
      } else if (__builtin_expect(!is_aligned(first), 0)) {
        const u32 elements = rows_ * width();
        const Input<Bits<J>, u32, 16 / sizeof(Bits<J>), 0> input(first, {0, elements, 0, 0, 0});
        copy_rounds<J, staging_loads / 2>(
            elements, [&](const auto& round, auto& slots) { input.load(round, slots); });
      }
    });
  }

  /// Once for each window. A barrier must follow.
  DR_FUNCTION void await_rows(const auto& bound, u64 column) const {
    // The elements of a last slot that is not whole come only now, since their threads must wait.
    if (__builtin_expect(is_near_the_end(), 0)) {
      each_array<Reducer::arrays>([&]<int J>() {
        const Bits<J>* const first = start_of<J>(bound, column) + origin_ * width();
        const u32 own = elements_in_slots<J>() + own_thread();
        if (is_run<J>() && is_aligned(first) && own < rows_ * width())
          copy_of<J>()[own] = first[own];
      });
    }
#ifdef DR_HAS_ASYNC_COPY
    platform::await_copies();
#endif
  }

  /// Of a lane's elements in the copy of one array.
  template <int J>
  [[nodiscard]] DR_FUNCTION u8* address_of(u32 row, u32 lane) const {
    return reinterpret_cast<u8*>(copy_of<J>() + lane * Config::vector) + row * row_bytes<J>();
  }

  /// Puts Rows rows of a lane, from `row` on, into the tiles of its columns, from place At on, as
  /// far as they have room, and as `wants(place)`. Aligned promises that `row` is a
  /// multiple of Rows, and otherwise that row is wanted.
  template <u32 At, u32 Rows, bool Aligned, class Tile>
  DR_FUNCTION void read(Tile (&tiles)[Config::vector], u32 row, u32 lane, const auto& wants,
                        u32 rotation = 0) const {
    const auto is_wanted = [&](u32 i) { return (!Aligned && i == 0) || wants(At + i); };
    const Numbering<Reducer> numbering(geometry_.head.places, position_of(row));
    constexpr u32 rows = At + Rows <= Tile::size ? Rows : Tile::size - At;
    DR_UNROLL for (int column = 0; column < Config::vector; ++column) {
      DR_UNROLL for (u32 i = 0; i < rows; ++i) {
        tiles[column].positions[At + i] = numbering.of_row((i + rotation) % Rows);
        tiles[column].present[At + i] = Reducer::padded || is_wanted(i);
      }
    }
    each_array<Reducer::arrays>([&]<int J>() {
      using Element = typename Reducer::template ElementOf<J>;
      u8* const first = address_of<J>(row, lane);
      if constexpr (Aligned && !Config::irregular) {
        const auto slot = Slot<Element, Rows>::from_shared(first);
        DR_UNROLL for (u32 i = 0; i < rows; ++i) {
          part_of<Reducer, J>(tiles[0].values[At + i]) =
              is_wanted(i) ? slot.value(i) : widen_bits<Element>(Reducer::filler);
        }
      } else {
        using Lane = Slot<Element, Config::vector>;
        // Each address then takes one step.
        const auto pin = [](u8* bytes) { return Config::irregular ? pinned_shared(bytes) : bytes; };
        u8* const bytes = pin(first);
        DR_UNROLL for (u32 i = 0; i < rows; ++i) {
          const u8* const own = pin(bytes + (i + rotation) % Rows * row_bytes<J>());
          const Lane slot =
              is_wanted(i) ? Lane::from_shared(own) : Lane::filled_with(Reducer::filler);
          DR_UNROLL for (int column = 0; column < Config::vector; ++column)
            part_of<Reducer, J>(tiles[column].values[At + i]) = slot.value(column);
        }
      }
    });
  }

  /// Likewise for all rows of a tile, where each strand of the block reads one.
  template <u32 Rows>
  DR_FUNCTION void read_whole(auto& tiles, u32 row, u32 lane) const {
    // Their tiles would meet in the same banks of shared memory, so each starts at another place.
    const auto all = [](u32) { return true; };
    constexpr u32 slot_rows = 16 / sizeof(Bits<0>);
    if constexpr (Config::irregular) {
      constexpr u32 alike = sizeof(Bits<0>) * Config::vector <= 4 ? 8 : 4;
      read<0, Rows, true>(tiles, row, lane, all, own_thread() / alike % 4);
    } else if constexpr (Rows <= slot_rows) {
      read<0, Rows, true>(tiles, row, lane, all);
    } else {
      constexpr u32 slots = Rows / slot_rows;
      const u32 first = own_thread() * slots / 8 % slots;
      each_array<slots>([&]<int Slot>() {
        read<Slot * slot_rows, slot_rows, true>(tiles, row + (Slot ^ first) * slot_rows, lane, all);
      });
    }
  }

 private:
  template <int J>
  using Bits = Unsigned<sizeof(typename Reducer::template ElementOf<J>)>;
  template <int J>
  static constexpr bool is_taken = Config::takes && J == 0;

  template <int J>
  [[nodiscard]] DR_FUNCTION const Bits<J>* start_of(const auto& bound, u64 column) const {
    return static_cast<const Bits<J>*>(Reducer::template pointer_to<J>(bound)) +
           place_of_column(DR_READ_ANEW(geometry_).arrays[J].columns, column).offset;
  }

  template <int J>
  [[nodiscard]] DR_FUNCTION Bits<J>* copy_of() const {
    u32 bytes = 0;
    each_array<J>([&]<int Earlier>() { bytes += sizeof(Bits<Earlier>); });
    const u32 rows = static_cast<u32>(geometry_.head.capacity) + row_alignment;
    return reinterpret_cast<Bits<J>*>(copies_ + bytes * rows * width());
  }

  template <int J>
  [[nodiscard]] DR_FUNCTION u32 row_bytes() const {
    if constexpr (!Config::irregular) return sizeof(Bits<J>);
    return static_cast<u32>(DR_READ_ANEW(geometry_).arrays[J].staged_row_bytes);
  }

  /// Whether its rows follow each other with no gap.
  template <int J>
  [[nodiscard]] DR_FUNCTION bool is_run() const {
    return !is_taken<J> && static_cast<u32>(geometry_.arrays[J].by_slots) != 0;
  }

  DR_FUNCTION static bool is_aligned(const void* first) {
    return reinterpret_cast<u64>(first) % 16 == 0;
  }

  [[nodiscard]] DR_FUNCTION bool is_near_the_end() const {
    return DR_READ_ANEW(geometry_).head.axis.length - origin_ < rows_ + 16;
  }

  /// The last slot may reach into the next chunk, but not past the end of the axis.
  template <int J>
  [[nodiscard]] DR_FUNCTION u32 elements_in_slots() const {
    const u32 elements = rows_ * width();
    return is_near_the_end() ? elements - elements % (16 / sizeof(Bits<J>)) : elements;
  }

  template <int J>
  DR_FUNCTION void copy_aligned(const Bits<J>* first) const {
    constexpr u32 step = segment_threads * 16;
    const u32 elements = elements_in_slots<J>();
#ifdef DR_HAS_ASYNC_COPY
    const u32 bytes = elements * sizeof(Bits<J>);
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
    copy_rounds<J, staging_loads>(elements, [&](const auto& round, auto& slots) {
      const u8* const own = pinned(reinterpret_cast<const u8*>(first + round.offsets[0]));
      // All are cleared first, or AMD's compiler may wait between the loads to do so.
      DR_UNROLL for (auto& slot : slots)
        slot = DR_IN_ORDER(slot.filled_with(0));
      DR_UNROLL for (u32 i = 0; i < staging_loads; ++i)
        load_if<16>(round.wanted[i], own + i * step, slots[i].pack.at);
    });
#endif
  }

  template <int J, u32 Loads>
  DR_FUNCTION void copy_rounds(u32 elements, const auto& load) const {
    constexpr u32 vector = 16 / sizeof(Bits<J>);
    constexpr u32 step = segment_threads * vector;
    using Loaded = Slot<Bits<J>, vector>;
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
    constexpr u32 loads = staging_loads;
    const ArrayGeometry& array = DR_READ_ANEW(geometry_).arrays[J];
    const Axis& axis = DR_READ_ANEW(geometry_).head.axis;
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
  u8* copies_;
  u64 origin_ = 0;
  u32 lead_ = 0;
  u32 rows_ = 0;
};

}  // namespace dynreduce::kernels::gpu::ragged
