// The innermost axis is reduced and contiguous. A team of threads reads each output's runs along
// it, slot by slot. Ragged runs start or end inside a slot, which is then loaded whole and masked.
#pragma once

#include "kernel_templates/common/walk.h"
#include "kernel_templates/gpu/input.h"
#include "kernel_templates/gpu/teams.h"
#include "kernel_templates/ops/operation.h"

namespace dynreduce::kernels::gpu {

template <class Config>
struct RowsKernel {
  using Geometry = RowsGeometry;
  using Reducer = typename Config::Reducer;
  using Index = typename Reducer::Index;
  using Parameters = typename Reducer::Parameters;
  using State = typename Reducer::State;
  static constexpr int loads = Config::loads;
  static constexpr int vector = Config::vector;
  using Source = Input<Reducer, vector>;

  DR_FUNCTION static void run(const typename Reducer::Bound& bound, const Geometry& geometry) {
    const Source input(bound.buffers, geometry.input);
    run_teams<Reducer, false>(
        bound, geometry.teams, geometry.outlet, geometry.map, [&](const Share<Index>& share) {
          const Index base = locate(geometry.outputs, share.output).offset +
                             static_cast<Index>(geometry.input.first_offset);
          State state = Reducer::identity();
          Index slot = share.first;
          DR_ROLLED do {
            state =
                add_round(state, geometry, input, base, slot, share, Reducer::parameters_of(bound));
            slot += loads * share.step;
          } while (slot < share.end);

          // So far a position only counts the elements of the output's slots.
          return Reducer::renumbered(state, [&](Index counted) {
            const Place<Index> place = locate(geometry.slots, counted / vector);
            const Index lead = seat_of(geometry, input, counted / vector, base + place.offset).lead;
            return static_cast<Index>(geometry.input.first_position) + place.tag +
                   counted % vector - lead;
          });
        });
  }

 private:
  /// A ragged run's slots are moved back by `lead`, to an aligned address. This one's first element
  /// is then the one at `start` in its run, which wraps round if it lies before it.
  struct Seat {
    Index lead;
    Index start;
  };

  DR_FUNCTION static Seat seat_of(const Geometry& geometry, const Source& input, Index slot,
                                  Index offset) {
    if constexpr (!Config::ragged) return {0, 0};
    const Index run = divide(slot, geometry.run_slots_divisor);
    const Index into_run = (slot - run * static_cast<Index>(geometry.run_slots)) * vector;
    const u32 lead = input.phase_of(offset - into_run) & static_cast<u32>(geometry.alignment_mask);
    return {lead, into_run - lead};
  }

  DR_FUNCTION static State add_round(State state, const Geometry& geometry, const Source& input,
                                     Index base, Index first, const Share<Index>& share,
                                     Parameters parameters) {
    const auto length = static_cast<Index>(geometry.run_length);
    Place<Index> places[loads];
    locate(geometry.slots, first, share.step, places);
    Round<Index, loads> round;
    Index starts[loads];
    DR_UNROLL for (u32 i = 0; i < loads; ++i) {
      const Index slot = first + i * share.step;
      const Seat seat = seat_of(geometry, input, slot, base + places[i].offset);
      starts[i] = seat.start;
      round.offsets[i] = base + places[i].offset - seat.lead;
      round.wanted[i] = (slot < share.end) &
                        (!Config::ragged || seat.start + (vector - 1) < length + (vector - 1));
    }
    if (first == share.first) platform::await_earlier_work();

    typename Source::Loaded slots[loads];
    if constexpr (Config::ragged) {
      input.load_aligned(round, slots);
      keep_within_runs(round, starts, length, slots);
    } else {
      input.load(round, slots);
    }

    constexpr int tile_slots = loads * vector < rows_tile ? loads : rows_tile / vector;
    DR_UNROLL for (u32 group = 0; group < loads; group += tile_slots) {
      RisingTile<typename Reducer::Value, Index, tile_slots * vector, vector, !Config::ragged> tile(
          (first + group * share.step) * vector, share.step * vector);
      DR_UNROLL for (u32 i = 0; i < tile_slots * vector; ++i) {
        const u32 slot = group + i / vector;
        const bool in_run = !Config::ragged || starts[slot] + i % vector < length;
        tile.values[i] = slots[slot].value(i % vector);
        tile.present[i] = Reducer::padded || (round.wanted[slot] & in_run);
      }
      state = DR_IN_ORDER(Reducer::add(state, tile, parameters));
    }
    return state;
  }

  /// Masking small elements is long work, which is skipped where a slot does not need it.
  DR_FUNCTION static void keep_within_runs(const Round<Index, loads>& round,
                                           const Index (&starts)[loads], Index length,
                                           typename Source::Loaded (&slots)[loads]) {
    DR_UNROLL for (int i = 0; i < loads; ++i) {
      const bool whole = (starts[i] < length) & (starts[i] + (vector - 1) < length);
      if (vector <= 4 || (round.wanted[i] & !whole))
        slots[i].keep(starts[i], length, Reducer::filler);
    }
  }
};

}  // namespace dynreduce::kernels::gpu
