// Any axes and strides. A team of threads gathers each output's elements one by one.
//
// One output of 6 elements with a stride of 100, and a team of 2:
//
//   offset   0   100  200  300  400  500
//   thread   t0  t1   t0   t1   t0   t1      t0 + t1 -> the output
#pragma once

#include "kernel_templates/common/walk.h"
#include "kernel_templates/gpu/inputs.h"
#include "kernel_templates/gpu/teams.h"

namespace dynreduce::kernels::gpu {

template <class Config>
struct GeneralKernel {
  using Reducer = typename Config::Reducer;
  using Geometry =
      WithArrays<GeneralGeometry<Reducer::arrays == 1 ? general_axes : general_axes_with_operands>,
                 Reducer::arrays>;
  using Array = typename Geometry::Array;
  using Source = Inputs<Reducer, 1>;
  using Index = typename Reducer::Index;
  static constexpr int loads = Config::loads;

  DR_FUNCTION static void run(const typename Reducer::Bound& bound, const Geometry& geometry) {
    const Source input(bound, geometry);
    run_teams<Reducer, true>(
        bound, geometry.teams, geometry.outlet, geometry.map, [&](const Share<Index>& share) {
          auto base =
              spot_at<Source>(geometry, geometry.outputs, &Array::outputs, share.output).offset;
          // The input alone is walked from its lowest element.
          if constexpr (Reducer::arrays > 1) base = base + Source::first_offset(geometry);
          auto state = Reducer::identity();
          platform::await_earlier_work();
          DR_ROLLED for (Index item = share.first; item < share.end; item += loads * share.step) {
            typename Source::Spot places[loads];
            Source::locate(geometry, geometry.reduced, &Array::reduced, item, share.step, places);
            typename Reducer::template TileOf<loads> tile;
            typename Source::Single singles[loads];
            DR_UNROLL for (u32 i = 0; i < loads; ++i) {
              const bool wanted = item + i * share.step < share.end;
              tile.present[i] = Source::pads_slots || wanted;
              tile.positions[i] = static_cast<Index>(geometry.input.first_position) + places[i].tag;
              singles[i] = input.single_if(wanted, base + places[i].offset);
            }
            DR_UNROLL for (int i = 0; i < loads; ++i)
              tile.values[i] = DR_IN_ORDER(singles[i]).value(0);
            state = Reducer::add(state, tile, Reducer::parameters_of(bound));
          }
          return state;
        });
  }
};

}  // namespace dynreduce::kernels::gpu
