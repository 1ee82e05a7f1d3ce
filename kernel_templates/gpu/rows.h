// The innermost axis is reduced and contiguous. A team of threads reads each output's runs along
// it, slot by slot. Ragged runs start or end inside a slot, which is then loaded whole and masked.
#pragma once

#include "kernel_templates/common/walk.h"
#include "kernel_templates/gpu/input.h"
#include "kernel_templates/gpu/teams.h"

namespace dynreduce::kernels::gpu {

template <class Config>
struct RowsKernel {
  using Geometry = RowsGeometry;
  using Reducer = typename Config::Reducer;
  using Index = typename Reducer::Index;
  using State = typename Reducer::State;
  static constexpr int loads = Config::loads;
  static constexpr int vector = Config::vector;
  using Source = Input<typename Reducer::Element, Index, vector>;

  DR_FUNCTION static void run(const typename Reducer::Bound& bound, const Geometry& geometry) {
    const Source input(bound.buffers, geometry.input);
    run_teams<Reducer, false>(
        bound, geometry.teams, geometry.outlet, [&](const Share<Index>& share) {
          const Index base = locate(geometry.outputs, share.output).offset;
          State state = Reducer::identity();
          Index slot = share.first;
          DR_ROLLED do {
            const Aim aim = aim_at(geometry, input, base, slot, share);
            if (slot == share.first) platform::await_earlier_work();
            typename Source::Loaded slots[loads];
            if constexpr (Config::ragged) {
              input.load_aligned(aim.round, slots);
            } else {
              input.load(aim.round, slots);
            }
            state = add_slots(state, slots, aim, static_cast<Index>(geometry.position_stride));
            slot += loads * share.step;
          } while (slot < share.end);
          return state;
        });
  }

 private:
  struct Aim {
    Round<Index, loads> round;
    /// Of each slot's first element.
    Index positions[loads];
    /// For ragged runs, a bit for each element of the slot that belongs to the run.
    u32 members[loads];
  };

  DR_FUNCTION static Aim aim_at(const Geometry& geometry, const Source& input, Index base,
                                Index first, const Share<Index>& share) {
    Place<Index> places[loads];
    locate(geometry.slots, first, share.step, places);
    Aim aim;
    DR_UNROLL for (u32 i = 0; i < loads; ++i) {
      const Index slot = first + i * share.step;
      aim.round.offsets[i] = base + places[i].offset;
      aim.round.wanted[i] = slot < share.end;
      aim.positions[i] = static_cast<Index>(geometry.input.first_position) + places[i].tag;
      if constexpr (Config::ragged) align(geometry, input, slot, aim, i);
    }
    return aim;
  }

  /// Moves a slot back by as much as its run starts after an aligned address.
  DR_FUNCTION static void align(const Geometry& geometry, const Source& input, Index slot, Aim& aim,
                                u32 i) {
    using Signed = If<sizeof(Index) == 8, i64, i32>;
    const Index run = divide(slot, geometry.run_slots_divisor);
    const Index into_run = (slot - run * static_cast<Index>(geometry.run_slots)) * vector;
    const u32 lead = input.address_of(aim.round.offsets[i] - into_run) &
                     static_cast<u32>(geometry.alignment_mask);
    const auto start = static_cast<Signed>(into_run - lead);
    const auto clamped = [](Signed n) {
      return static_cast<u32>(smaller<Signed>(larger<Signed>(n, 0), vector));
    };
    const u32 members =
        (1U << clamped(static_cast<Signed>(geometry.run_length) - start)) - (1U << clamped(-start));
    aim.members[i] = aim.round.wanted[i] ? members : 0;
    aim.round.wanted[i] = aim.members[i] != 0;
    aim.round.offsets[i] -= lead;
    aim.positions[i] -= lead * static_cast<Index>(geometry.position_stride);
  }

  DR_FUNCTION static State add_slots(State state, const typename Source::Loaded (&slots)[loads],
                                     const Aim& aim, Index position_stride) {
    constexpr int tile_size = loads * vector < rows_tile ? loads * vector : rows_tile;
    DR_UNROLL for (int first = 0; first < loads * vector; first += tile_size) {
      typename Reducer::template TileOf<tile_size> tile;
      u32 members = 0;
      DR_UNROLL for (int i = 0; i < tile_size; ++i) {
        const int slot = (first + i) / vector;
        const int element = i % vector;
        if (Config::ragged && element == 0) members = DR_IN_ORDER(aim.members[slot]);
        tile.present[i] = Config::ragged ? (members >> element & 1) != 0 : aim.round.wanted[slot];
        tile.values[i] = !Config::ragged || tile.present[i] ? slots[slot].value(element) : 0;
        tile.positions[i] = aim.positions[slot] + element * position_stride;
      }
      state = DR_IN_ORDER(Reducer::add(state, tile));
    }
    return state;
  }
};

}  // namespace dynreduce::kernels::gpu
