// The innermost axis is reduced and contiguous. A team of threads reads each output's runs along
// it, slot by slot. Unaligned runs start or end inside a slot, which is then loaded whole and
// masked.
//
// Two rows of 16 floats, with teams of 2 threads (t) and slots of 4 elements:
//
//   row 0   [ t0: 0-3 ][ t1: 4-7 ][ t0: 8-11 ][ t1: 12-15 ]   t0 + t1 -> output 0
//   row 1   [ t2: 0-3 ][ t3: 4-7 ][ t2: 8-11 ][ t3: 12-15 ]   t2 + t3 -> output 1
#pragma once

#include "kernel_templates/common/walk.h"
#include "kernel_templates/gpu/inputs.h"
#include "kernel_templates/gpu/teams.h"
#include "kernel_templates/ops/operation.h"

namespace dynreduce::kernels::gpu {

template <class Config>
struct RowsKernel {
  using Reducer = typename Config::Reducer;
  using Geometry = WithArrays<RowsGeometry, Reducer::arrays>;
  using Array = typename Geometry::Array;
  using Index = typename Reducer::Index;
  using Parameters = typename Reducer::Parameters;
  using State = typename Reducer::State;
  static constexpr int loads = Config::loads;
  static constexpr int vector = Config::vector;
  static constexpr bool unaligned = Config::irregular;
  using Source = Inputs<Reducer, vector>;
  using Offset = typename Source::Offset;

  DR_FUNCTION static void run(const typename Reducer::Bound& bound, const Geometry& geometry) {
    const Source input(bound, geometry);
    run_teams<Reducer, false>(
        bound, geometry.teams, geometry.outlet, geometry.map, [&](const Share<Index>& share) {
          const Offset base =
              spot_at<Source>(geometry, geometry.outputs, &Array::outputs, share.output).offset +
              Source::first_offset(geometry);
          State state = Reducer::identity();
          Index slot = share.first;
          DR_ROLLED do {
            state =
                add_round(state, geometry, input, base, slot, share, Reducer::parameters_of(bound));
            slot += loads * share.step;
          } while (slot < share.end);

          // So far a position only counts the elements of the output's slots.
          return Reducer::renumbered(state, [&](Index counted) {
            const Index slot = counted / vector;
            const auto place = spot_at<Source>(geometry, geometry.slots, &Array::slots, slot);
            return static_cast<Index>(geometry.input.first_position) +
                   locate(geometry.positions, slot).offset + counted % vector -
                   shift_of(geometry, input, base, place).back;
          });
        });
  }

 private:
  static constexpr Index long_run_slots = 1024;

  /// An unaligned run's slots are moved so many elements `back`, to an aligned address. This one's
  /// first element is then the one at `start` in its run, which wraps round if it lies before it.
  struct SlotShift {
    Index back;
    Index start;
  };

  DR_FUNCTION static SlotShift shift_of(const Geometry& geometry, const Source& input, Offset base,
                                        typename Source::Spot slot) {
    if constexpr (!unaligned) return {0, 0};
    const Index into_run = slot.tag;
    const u32 back = input.phase_of(base + slot.offset + Source::along_slot(0 - into_run)) &
                     static_cast<u32>(geometry.alignment_mask);
    return {back, into_run - back};
  }

  DR_FUNCTION static State add_round(State state, const Geometry& geometry, const Source& input,
                                     Offset base, Index first, const Share<Index>& share,
                                     Parameters parameters) {
    const auto length = static_cast<Index>(geometry.run_length);
    typename Source::Spot places[loads];
    Source::locate(geometry, geometry.slots, &Array::slots, first, share.step, places);
    Round<Offset, loads> round;
    Index starts[loads];
    DR_UNROLL for (u32 i = 0; i < loads; ++i) {
      const Index slot = first + i * share.step;
      const SlotShift shift = shift_of(geometry, input, base, places[i]);
      starts[i] = shift.start;
      round.offsets[i] = base + places[i].offset + Source::along_slot(0 - shift.back);
      round.wanted[i] =
          (slot < share.end) & (!unaligned || shift.start + (vector - 1) < length + (vector - 1));
    }
    if (first == share.first) platform::await_earlier_work();

    typename Source::Loaded slots[loads];
    if constexpr (unaligned) {
      input.load_aligned(round, slots);
      if constexpr (Reducer::arrays == 1 || Source::pads_elements)
        keep_within_runs(round, starts, length, slots);
    } else {
      input.load(round, slots);
    }
    // With all that holds for a whole slot in its end, one comparison tells if an element is
    // present.
    Index ends[loads];
    if constexpr (unaligned) {
      bool any_selected = !Source::has_constant_mask;
      DR_UNROLL for (int i = 0; i < loads; ++i) {
        const bool selected =
            round.wanted[i] & Source::template take_mask<Reading::constant>(slots[i], 0);
        ends[i] = selected ? length : 0;
        any_selected |= selected;
      }
      if (!any_selected) return state;
    }

    // With a constant operand there are few bytes for each test of an element, so rounds within a
    // run do without them. A wave with lanes on both paths takes both, which only long runs repay.
    if constexpr (unaligned && Source::has_constant_array && !Source::pads_elements) {
      if (length >= long_run_slots * vector && are_whole(starts, ends)) {
        return add_slots(state, slots, first, share.step, parameters,
                         [](u32, u32) { return true; });
      }
    }
    return add_slots(state, slots, first, share.step, parameters, [&](u32 slot, u32 element) {
      return unaligned ? Source::pads_elements || starts[slot] + element < ends[slot]
                       : Source::pads_slots || round.wanted[slot];
    });
  }

  DR_FUNCTION static bool are_whole(const Index (&starts)[loads], const Index (&ends)[loads]) {
    bool whole = true;
    DR_UNROLL for (int i = 0; i < loads; ++i)
      whole &= (starts[i] < ends[i]) & (starts[i] + (vector - 1) < ends[i]);
    return whole;
  }

  DR_FUNCTION static State add_slots(State state, const typename Source::Loaded (&slots)[loads],
                                     Index first, Index step, Parameters parameters,
                                     const auto& is_present) {
    constexpr int tile_slots = loads * vector < rows_tile ? loads : rows_tile / vector;
    DR_UNROLL for (u32 group = 0; group < loads; group += tile_slots) {
      RisingTile<typename Reducer::Value, Index, tile_slots * vector, vector, !unaligned> tile(
          (first + group * step) * vector, step * vector);
      DR_UNROLL for (u32 i = 0; i < tile_slots * vector; ++i) {
        const u32 slot = group + i / vector;
        tile.values[i] = slots[slot].value(i % vector);
        tile.present[i] = is_present(slot, i % vector);
      }
      state = DR_IN_ORDER(Reducer::add(state, tile, parameters));
    }
    return state;
  }

  /// Masking small elements is long work, which is skipped where a slot does not need it.
  DR_FUNCTION static void keep_within_runs(const Round<Offset, loads>& round,
                                           const Index (&starts)[loads], Index length,
                                           typename Source::Loaded (&slots)[loads]) {
    DR_UNROLL for (int i = 0; i < loads; ++i) {
      const bool whole = (starts[i] < length) & (starts[i] + (vector - 1) < length);
      if ((vector <= 4 && Reducer::arrays == 1) || (round.wanted[i] & !whole))
        slots[i].keep(starts[i], length, Reducer::filler);
    }
  }
};

}  // namespace dynreduce::kernels::gpu
