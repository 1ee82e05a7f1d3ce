// The rows that one thread of the columns kernel loads at a time, for its slot of columns.
#pragma once

#include "kernel_templates/gpu/segments/chunks.h"

namespace dynreduce::kernels::gpu::ragged {

template <class Config>
class Batch {
 public:
  using Reducer = typename Config::Reducer;
  using Index = typename Reducer::Index;
  using Geometry = WithArrays<ColumnsGeometry, Reducer::arrays>;
  using States = Pack<typename Reducer::State, Config::vector>;

  /// For short segments of one array, each thread puts its rows into shared memory. There it can
  /// pick a few by number, where in registers it has to mask them all.
  static constexpr bool has_shelf = Config::irregular;

  DR_FUNCTION Batch(const auto& bound, const Geometry& geometry, u64 column)
      : geometry_(geometry),
        shelf_(
            pinned_shared(in_shared<Shelved>(geometry.head.shelf_at) + platform::thread_index())) {
    each_array<Reducer::arrays>([&]<int J>() {
      of_array<J>(sources_) = {Reducer::template pointer_to<J>(bound), geometry.arrays[J], column};
    });
  }

  /// Up to Config::loads rows, whatever segments they belong to.
  DR_FUNCTION void issue(const SegmentBuffers& buffers, u64 position, u32 count) {
    const Geometry& geometry = DR_READ_ANEW(geometry_);
    const Axis& axis = geometry.head.axis;
    PendingEntry taken[loads];
    DR_UNROLL for (u32 i = 0; i < loads && Config::takes; ++i)
      taken[i] = {i < count, buffers.take, axis.take, position + i, 0};
    each_array<Reducer::arrays>([&]<int J>() {
      const Source<J>& source = of_array<J>(sources_);
      Loads<J>& own = of_array<J>(loads_);
      const auto stride = static_cast<Index>(geometry.arrays[J].row_stride);
      Round<Index, loads> round;
      DR_UNROLL for (u32 i = 0; i < loads; ++i) {
        const auto row = static_cast<Index>(
            Config::takes && J == 0 ? segments::clamped(taken[i].value(axis.take), axis.rows - 1)
                                    : position + i);
        // Left within a load's branch, AMD's product would await the load before it.
        round.offsets[i] = DR_IN_ORDER(source.first + DR_PER_LANE(row * stride));
        round.wanted[i] = i < count;
        if constexpr (Source<J>::elements == 1)
          own.slots[i] = source.loader.single_if(round.wanted[i], round.offsets[i]);
      }
      if constexpr (Source<J>::elements > 1) own = {source.loader.issue(round)};
    });
  }

  /// Awaits them. On the shelf, they leave the registers free for the next to be issued.
  DR_FUNCTION void receive() {
    each_array<Reducer::arrays>([&]<int J>() {
      Loads<J>& own = of_array<J>(loads_);
      if constexpr (Source<J>::elements > 1) Source<J>::Loader::receive(own, own.slots);
      // Or AMD's compiler would await one of them before it has issued the next.
      DR_UNROLL for (u32 i = 0; i < loads; ++i)
        own.slots[i] = DR_IN_ORDER(own.slots[i]);
    });
    DR_UNROLL for (u32 i = 0; i < loads && has_shelf; ++i)
      shelf_[i * segment_threads] = of_array<0>(loads_).slots[i];
  }

  /// With the loaded rows from `low` up to `high`, by the shortcut if it `tries` that. The batch
  /// was loaded from `position`.
  [[nodiscard]] DR_FUNCTION States added_to(States states, bool tries, u64 position, u32 low,
                                            u32 high,
                                            typename Reducer::Parameters parameters) const {
    constexpr bool can_try = can_try_shortcut<Reducer>;
    const Numbering<Reducer> numbering(geometry_.head.places, position);
    if (__builtin_expect(can_try && !tries, 0)) {
      // If the compiler knew these for the same rows, it would keep them all widened in registers.
      const auto zero = static_cast<u32>(geometry_.head.strands / (2 * segment_threads));
      return with_rows<false>(states, low + zero, high, numbering, parameters);
    }
    return has_whole_way && high - low == loads
               ? with_tile<loads, can_try>(states, 0, ~0U, loads, numbering, parameters)
               : with_rows<can_try>(states, low, high, numbering, parameters);
  }

 private:
  static constexpr u32 loads = Config::loads;
  static constexpr int vector = Config::vector;
  static constexpr u32 tile_rows = loads < most_tile_rows ? loads : most_tile_rows;
  /// A batch within one segment needs no masks. But a wave with other segments too takes both ways,
  /// so that pays only where masks are costly or segments long. With operands it takes too many
  /// registers.
  static constexpr bool has_whole_way =
      Reducer::arrays == 1 && !has_shelf && (!Reducer::padded || loads > tile_rows);

  template <bool Tries>
  [[nodiscard]] DR_FUNCTION States with_rows(States states, u32 low, u32 high,
                                             Numbering<Reducer> numbering,
                                             typename Reducer::Parameters parameters) const {
    if constexpr (has_shelf)
      return with_shelved_rows<Tries>(states, low, high, numbering, parameters);
    // A bit for each row. With conditions instead, a slot's elements would be chosen one by one.
    const u32 within = (1U << high) - (1U << low);
    DR_UNROLL for (u32 first = 0; first < loads; first += tile_rows) {
      const u32 from = larger(low, first);
      const u32 to = smaller(high, first + tile_rows);
      if (from < to)
        states =
            with_tile<tile_rows, Tries>(states, first, within, to - from, numbering, parameters);
    }
    return states;
  }

  template <bool Tries>
  [[nodiscard]] DR_FUNCTION States
  with_shelved_rows(States states, u32 row, u32 end, Numbering<Reducer> numbering,
                    typename Reducer::Parameters parameters) const {
    const Shelved* first = shelf_ + row * segment_threads;
    DR_ROLLED for (auto left = static_cast<i32>(end - row); left > 0;
                   left -= few_rows, row += few_rows, first += few_rows * segment_threads) {
      CountedTile<typename Reducer::template TileOf<few_rows>, true> tile;
      tile.present_count = Reducer::padded ? few_rows : smaller<u32>(left, few_rows);
      Shelved slots[few_rows];
      DR_UNROLL for (i32 i = 0; i < i32{few_rows}; ++i) {
        const bool is_wanted = i == 0 || i < left;
        slots[i] = Shelved::filled_with(Reducer::filler);
        if (is_wanted) slots[i] = first[i * segment_threads];
        tile.positions[i] = numbering.of_row(row + i);
        tile.present[i] = Reducer::padded || is_wanted;
      }
      const auto tile_of = [&](int column) -> const auto& {
        DR_UNROLL for (u32 i = 0; i < few_rows; ++i)
          part_of<Reducer, 0>(tile.values[i]) = slots[i].value(column);
        return tile;
      };
      states = added<Reducer, Tries>(states, tile_of, parameters);
    }
    return states;
  }

  /// Adds Rows of the loaded rows from `first` on, of which `count` have a bit in `within`.
  template <u32 Rows, bool Tries>
  [[nodiscard]] DR_FUNCTION States with_tile(States states, u32 first, u32 within, u32 count,
                                             Numbering<Reducer> numbering,
                                             typename Reducer::Parameters parameters) const {
    CountedTile<typename Reducer::template TileOf<Rows>, false> tile;
    tile.present_count = Reducer::padded ? Rows : count;
    u32 masks[Rows];
    DR_UNROLL for (u32 i = 0; i < Rows; ++i) {
      masks[i] = static_cast<u32>(static_cast<i32>(within << (31 - first - i)) >> 31);
      tile.positions[i] = numbering.of_row(first + i);
      tile.present[i] = Reducer::padded || masks[i] != 0;
    }
    const auto tile_of = [&](int column) -> const auto& {
      each_array<Reducer::arrays>([&]<int J>() {
        DR_UNROLL for (u32 i = 0; i < Rows; ++i) {
          part_of<Reducer, J>(tile.values[i]) =
              masked(masks[i], of_array<J>(loads_).slots[first + i])
                  .value(column % Source<J>::elements);
        }
      });
      return tile;
    };
    return added<Reducer, Tries>(states, tile_of, parameters);
  }

  /// One array, as one lane sees it.
  template <int J>
  struct Source {
    static constexpr int elements = Reducer::template reading<J> == Reading::constant ? 1 : vector;
    using Loader = Input<typename Reducer::template ElementOf<J>, Index, elements, Reducer::filler>;

    Source() = default;
    DR_FUNCTION Source(const void* data, const ArrayGeometry& array, u64 column)
        : loader(data, {array.origin, array.extent, 0, 0, array.by_slots}),
          first(static_cast<Index>(place_of_column(array.columns, column).offset - array.origin)) {}

    Loader loader;
    Index first;
  };

  /// They are received where they lie, since the compiler would otherwise copy them.
  template <int J>
  struct Loads : Source<J>::Loader::template Pending<loads> {};

  /// Another segment's row gives way to the filler. With operands, an absent element may be
  /// anything.
  template <class AnySlot>
  DR_FUNCTION static AnySlot masked(u32 mask, AnySlot slot) {
    DR_UNROLL for (int word = 0; word < AnySlot::words && Reducer::arrays == 1; ++word)
      slot.pack.at[word] =
          (slot.pack.at[word] & mask) | (AnySlot::word_of(Reducer::filler, word) & ~mask);
    return slot;
  }

  using Shelved = typename Source<0>::Loader::Loaded;

  const Geometry& geometry_;
  Shelved* shelf_;
  PerArray<Source, Reducer::arrays> sources_;
  PerArray<Loads, Reducer::arrays> loads_;
};

}  // namespace dynreduce::kernels::gpu::ragged
