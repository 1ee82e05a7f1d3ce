// A chunk's rows of every array, copied into shared memory.
#pragma once

#include "kernel_templates/gpu/segments/chunks.h"

namespace dynreduce::kernels::gpu::ragged {

/// As a constant, it saves most of the arithmetic on addresses.
inline constexpr u32 stage_threads = DR_MAX_THREADS;

/// Its rows count from a multiple of row_alignment, so the chunk's first is `lead()`. With
/// Config::irregular a row has several columns, and otherwise one.
template <class Config>
class Stage {
 public:
  using Reducer = typename Config::Reducer;
  using State = typename Reducer::State;
  using Geometry = WithArrays<StagedGeometry, Reducer::arrays>;

  DR_FUNCTION Stage(const Geometry& geometry, const Chunk& chunk)
      : geometry_(geometry),
        shared_(pinned_shared(platform::shared_memory())),
        origin_(chunk.first / row_alignment * row_alignment),
        lead_(static_cast<u32>(chunk.first) % row_alignment),
        rows_(lead_ + chunk.rows) {}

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

  /// The whole block calls. `column` is its first.
  DR_FUNCTION void fill(const auto& bound, u64 column) const {
    each_array<Reducer::arrays>([&]<int J>() {
      const ArrayGeometry& array = geometry_.arrays[J];
      const Bits<J>* const first =
          static_cast<const Bits<J>*>(Reducer::template pointer_to<J>(bound)) +
          place_of_column(array.columns, column).offset;
      if (!is_taken<J> && static_cast<u32>(array.by_slots) != 0) {
        copy_slots<J>(first + origin_ * width());
      } else {
        gather<J>(bound.segments, first);
      }
    });
  }

  /// Adds from 1 to level_radix rows of one column. Whole promises all of them, from a multiple of
  /// that number on.
  template <bool Whole>
  [[nodiscard]] DR_FUNCTION State added(State state, u32 row, u32 count, u32 column,
                                        typename Reducer::Parameters parameters) const {
    typename Reducer::template TileOf<level_radix> tile;
    number_rows<Reducer>(tile, geometry_.head.places, position_of(row), count);
    each_array<Reducer::arrays>([&]<int J>() {
      using Element = typename Reducer::template ElementOf<J>;
      const Bits<J>* const first = copy_of<J>() + row * width() + column;
      if constexpr (Whole && !Config::irregular) {
        const auto slot = *reinterpret_cast<const Slot<Element, level_radix>*>(first);
        DR_UNROLL for (u32 i = 0; i < level_radix; ++i)
          part_of<Reducer, J>(tile.values[i]) = slot.value(i);
      } else {
        DR_UNROLL for (u32 i = 0; i < level_radix; ++i) {
          auto bits = static_cast<Bits<J>>(Reducer::filler);
          if (i == 0 || i < count) bits = first[i * width()];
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
      copy_rounds<J, Config::loads>([&](const auto& round, auto& slots) {
        const u8* const own = pinned(reinterpret_cast<const u8*>(first + round.offsets[0]));
        // All are cleared first, or AMD's compiler may wait between the loads to do so.
        DR_UNROLL for (auto& slot : slots)
          slot = DR_IN_ORDER(slot.filled_with(0));
        DR_UNROLL for (u32 i = 0; i < Config::loads; ++i) {
          load_if<16>(round.wanted[i], own + i * stage_threads * 16, slots[i].pack.at);
        }
      });
    } else {
      const Input<Bits<J>, u32, vector, 0> input(first, {0, elements, 0, 0, 0});
      copy_rounds<J, Config::loads / 2>(
          [&](const auto& round, auto& slots) { input.load(round, slots); });
    }
  }

  template <int J, u32 Loads>
  DR_FUNCTION void copy_rounds(const auto& load) const {
    constexpr u32 vector = 16 / sizeof(Bits<J>);
    constexpr u32 step = stage_threads * vector;
    using Loaded = Slot<Bits<J>, vector>;
    const u32 elements = rows_ * width();
    DR_ROLLED for (u32 at = platform::thread_index() * vector; at < elements; at += Loads * step) {
      Round<u32, Loads> round;
      DR_UNROLL for (u32 i = 0; i < Loads; ++i) {
        round.offsets[i] = at + i * step;
        round.wanted[i] = i * step < elements - at;
      }
      Loaded slots[Loads];
      load(round, slots);
      auto* const own = reinterpret_cast<Loaded*>(copy_of<J>() + at);
      DR_UNROLL for (u32 i = 0; i < Loads; ++i) {
        if (round.wanted[i]) own[i * stage_threads] = slots[i];
      }
    }
  }

  template <int J>
  DR_FUNCTION void gather(const SegmentBuffers& buffers, const Bits<J>* first) const {
    constexpr u32 loads = Config::loads;
    const ArrayGeometry& array = geometry_.arrays[J];
    const Axis& axis = geometry_.head.axis;
    const u32 elements = rows_ * width();
    const u32 step = stage_threads;
    DR_ROLLED for (u32 at = platform::thread_index(); at < elements; at += loads * step) {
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
  u64 origin_;
  u32 lead_;
  u32 rows_;
};

}  // namespace dynreduce::kernels::gpu::ragged
