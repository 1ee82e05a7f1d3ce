// A list's tensors. A block reduces one chunk of one tensor, and leaves its state and its cut for
// the carries kernel. The addresses are among the kernel's arguments, so a run copies nothing to
// the device, and a graph can capture it.
//
// Chunks of 100, two tensors of 250 elements and one of 40:
//
//   block     0  1  2    3  4  5    6
//   group     0          0          1
//   tensor    0          1          0     within its group
#pragma once

#include "kernel_templates/gpu/combine.h"
#include "kernel_templates/gpu/segments/chunks.h"

namespace dynreduce::kernels::gpu::ragged {

/// With Config::irregular a tensor is read through a Walk. Otherwise it is one run.
template <class Config>
struct ListKernel {
  using Reducer = typename Config::Reducer;
  using Index = typename Reducer::Index;
  using State = typename Reducer::State;
  using Stored = typename Config::Stored;
  static constexpr u32 loads = Config::loads;
  static constexpr u32 vector = Config::vector;

  struct Geometry {
    ListGeometry head;
    u64 table[table_words(sizeof(typename Reducer::Bound))];
  };

  DR_FUNCTION static void run(const typename Reducer::Bound& bound, const Geometry& geometry) {
    const ListGeometry& head = geometry.head;
    const auto block = static_cast<u32>(block_number());
    if (block >= head.blocks) return;
    const Group group = group_of(geometry, block);
    const u32 tensor = (block - group.first_chunk) / group.chunks_per_tensor;
    const u32 own = block - group.first_chunk - tensor * group.chunks_per_tensor;
    const u64* const entry =
        geometry.table + head.groups + 1 + (group.first_tensor + tensor) * (head.has_tags + 1);
    const u64 tag = entry[head.has_tags];
    const u64 first = own * head.chunk_elements;
    const auto count = static_cast<u32>(smaller(group.elements - first, head.chunk_elements));
    const u64 length = head.each != 0 ? group.elements : head.elements;
    const u64 position = first + (head.each != 0 ? 0 : tag);
    const Numbering<Reducer> numbering(head.backwards != 0, length, position);
    const auto* const data = reinterpret_cast<const Stored*>(entry[0]);
    const auto parameters = Reducer::parameters_of(bound);
    platform::await_earlier_work();

    State state = Reducer::identity();
    const u32 step = platform::block_threads() * vector;
    DR_ROLLED for (u32 at = platform::thread_index() * vector; at < count; at += loads * step) {
      Slot<Stored, vector> slots[loads];
      if constexpr (Config::irregular) {
        const u64 walk_at = geometry.table[head.walks_at + group.number];
        gather(slots, data, geometry.table + walk_at, first, at, count);
      } else {
        Round<u32, loads> round;
        DR_UNROLL for (u32 i = 0; i < loads; ++i) {
          round.offsets[i] = at + i * step;
          round.wanted[i] = round.offsets[i] < count;
        }
        Input<Stored, u32, vector, 0>(data + first, {0, count, 0, 0, count % vector == 0})
            .load(round, slots);
      }
      state = added(state, slots, at, count, numbering, parameters);
    }
    state = merge_in_block<Reducer>(state);
    if (platform::thread_index() != 0) return;

    const u64 chunk = head.chunks_before + block;
    Cut* const cuts = in_workspace<Cut>(bound.buffers, 0);
    in_workspace<State>(bound.buffers, head.carries_at)[chunk] = state;
    cuts[chunk] = {head.each != 0 ? tag : 0, (head.each != 0 ? own : chunk) + 1, 0, length};
    if (chunk + 1 == head.chunks) cuts[chunk + 1] = {~u64{0}, 0, 0, 0};
  }

 private:
  /// A TensorGroup, with what follows from the next.
  struct Group {
    u32 number;
    u32 first_chunk;
    u32 first_tensor;
    u32 chunks_per_tensor;
    u64 elements;
  };

  DR_FUNCTION static Group group_of(const Geometry& geometry, u32 chunk) {
    const auto group_at = [&](u32 number) {
      return platform::bit_cast<TensorGroup>(geometry.table[number]);
    };
    u32 low = 0;
    DR_ROLLED for (auto span = static_cast<u32>(geometry.head.groups); span > 1;) {
      if (group_at(low + span / 2).first_chunk <= chunk) low += span / 2;
      span -= span / 2;
    }
    const TensorGroup group = group_at(low);
    const TensorGroup next = group_at(low + 1);
    const u32 chunks_per_tensor = static_cast<u32>(next.first_chunk - group.first_chunk) /
                                  static_cast<u32>(next.first_tensor - group.first_tensor);
    return {low, static_cast<u32>(group.first_chunk), static_cast<u32>(group.first_tensor),
            chunks_per_tensor,
            (chunks_per_tensor - 1) * geometry.head.chunk_elements + group.last_elements};
  }

  DR_FUNCTION static void gather(Slot<Stored, vector> (&slots)[loads], const Stored* data,
                                 const u64* walk, u64 first, u32 at, u32 count) {
    const u32 step = platform::block_threads();
    Place<u64> places[loads];
    locate<u64>(*reinterpret_cast<const Walk<general_axes>*>(walk), first + at, step, places);
    DR_UNROLL for (u32 i = 0; i < loads; ++i) {
      slots[i] = {};
      load_if<sizeof(Stored)>(
          at + i * step < count,
          reinterpret_cast<const u8*>(data + static_cast<i64>(places[i].offset)), slots[i].pack.at);
    }
  }

  /// Absent elements have been loaded as zeros.
  DR_FUNCTION static State added(State state, const Slot<Stored, vector> (&slots)[loads], u32 at,
                                 u32 count, Numbering<Reducer> numbering,
                                 typename Reducer::Parameters parameters) {
    constexpr u32 size = loads * vector < rows_tile ? loads * vector : rows_tile;
    const u32 step = platform::block_threads() * vector;
    DR_UNROLL for (u32 first = 0; first < loads * vector; first += size) {
      if (first > 0 && at + first / vector * step >= count) break;
      typename Reducer::template TileOf<size> tile;
      DR_UNROLL for (u32 i = 0; i < size; ++i) {
        const u32 slot = (first + i) / vector;
        const u32 element = at + slot * step + (first + i) % vector;
        tile.values[i] =
            static_cast<typename Reducer::Value>(slots[slot].value((first + i) % vector));
        tile.positions[i] = numbering.of_row(element);
        tile.present[i] = element < count;
      }
      state = Reducer::add(state, tile, parameters);
    }
    return state;
  }
};

}  // namespace dynreduce::kernels::gpu::ragged
