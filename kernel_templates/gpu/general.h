// Any axes and strides. A team of threads gathers each output's elements one by one.
#pragma once

#include "kernel_templates/common/walk.h"
#include "kernel_templates/gpu/input.h"
#include "kernel_templates/gpu/teams.h"

namespace dynreduce::kernels::gpu {

template <class Config>
struct GeneralKernel {
  using Geometry = GeneralGeometry;
  using Reducer = typename Config::Reducer;
  using Element = typename Reducer::Element;
  using Index = typename Reducer::Index;
  static constexpr int loads = Config::loads;

  DR_FUNCTION static void run(const typename Reducer::Bound& bound, const Geometry& geometry) {
    const Input<Reducer, 1> input(bound.buffers, geometry.input);
    run_teams<Reducer, true>(
        bound, geometry.teams, geometry.outlet, geometry.map, [&](const Share<Index>& share) {
          const Index base = locate(geometry.outputs, share.output).offset;
          auto state = Reducer::identity();
          platform::await_earlier_work();
          DR_ROLLED for (Index item = share.first; item < share.end; item += loads * share.step) {
            Place<Index> places[loads];
            locate(geometry.reduced, item, share.step, places);
            typename Reducer::template TileOf<loads> tile;
            Slot<Element, 1> singles[loads];
            DR_UNROLL for (u32 i = 0; i < loads; ++i) {
              const bool wanted = item + i * share.step < share.end;
              tile.present[i] = Reducer::padded || wanted;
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
