// Takes finished states to the outputs, or partial ones to the workspace.
#pragma once

#include "kernel_templates/common/arguments.h"
#include "kernel_templates/common/walk.h"
#include "kernel_templates/gpu/combine.h"
#include "kernel_templates/gpu/geometry.h"

namespace dynreduce::kernels::gpu {

template <class State>
DR_FUNCTION State* states_in_workspace(const Buffers& buffers, const Partials& partials) {
  return reinterpret_cast<State*>(static_cast<u8*>(buffers.workspace) +
                                  u64{partials.offset} * workspace_unit);
}

/// Flat promises that the outputs need no map.
template <class Reducer, int MaxAxes, bool Flat>
class Sink {
  using State = typename Reducer::State;
  using Index = typename Reducer::Index;

 public:
  DR_FUNCTION Sink(const typename Reducer::Bound& bound, const Outlet& outlet,
                   const OutputMap<MaxAxes>& map)
      : bound_(bound), outlet_(outlet), map_(map) {}

  DR_FUNCTION Place<Index> place_of(Index output) const {
    if (!Flat && __builtin_expect(outlet_.mapped != 0, 0)) {
      const Place<Index> place = locate(map_.walk, output);
      return {place.offset + static_cast<Index>(map_.value_origin),
              place.tag + static_cast<Index>(map_.index_origin)};
    }
    const Partials& places = outlet_.places;
    const Index place = output * static_cast<Index>(places.output_stride) +
                        platform::split_index() * static_cast<Index>(places.split_stride);
    return {place, place};
  }

  DR_FUNCTION void put(Place<Index> place, State state) const {
    if (static_cast<u32>(outlet_.partial) != 0) {
      State* const states = states_in_workspace<State>(bound_.buffers, outlet_.places);
      whole_state_at<State>(states + place.offset) = {{state}};
    } else {
      Reducer::store_at(state, bound_, outlet_.totals, place);
    }
  }

 private:
  const typename Reducer::Bound& bound_;
  const Outlet& outlet_;
  const OutputMap<MaxAxes>& map_;
};

}  // namespace dynreduce::kernels::gpu
