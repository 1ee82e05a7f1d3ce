// Tells a segment that its mask leaves without elements, which its length cannot.
#pragma once

#include "kernel_templates/ops/operation.h"

namespace dynreduce::kernels::segments {

/// The same operation, whose state also knows whether the mask has let any element through.
template <class Op>
struct NotingSelection : Op {
  struct State {
    typename Op::State noted;
    u32 any_selected;
  };

  DR_FUNCTION static State identity() { return {Op::identity(), 0}; }

  template <class AnyTile>
  DR_FUNCTION static State add_tile(State state, const AnyTile& tile) {
    return {kernels::add_tile<Op>(state.noted, tile), state.any_selected | u32{tile.any_selected}};
  }

  template <class AnyTile>
  DR_FUNCTION static State add_with(State state, const AnyTile& tile, const u64* parameters)
    requires requires { Op::add_with(state.noted, tile, parameters); }
  {
    return {Op::add_with(state.noted, tile, parameters),
            state.any_selected | u32{tile.any_selected}};
  }

  DR_FUNCTION static State merge(State a, State b) {
    return {Op::merge(a.noted, b.noted), a.any_selected | b.any_selected};
  }

  template <class Map>
  DR_FUNCTION static State renumbered(State state, const Map& map) {
    if constexpr (requires { Op::renumbered(state.noted, map); })
      state.noted = Op::renumbered(state.noted, map);
    return state;
  }
};

/// What has to finish an operation's state, and whether a segment of this length has no element.
template <class Op>
struct Selection {
  using Finisher = Op;
  DR_FUNCTION static auto state_of(typename Op::State state) { return state; }
  DR_FUNCTION static bool is_empty(typename Op::State, u64 count) { return count == 0; }
};

template <class Op>
struct Selection<NotingSelection<Op>> {
  using Finisher = Op;
  using State = typename NotingSelection<Op>::State;
  DR_FUNCTION static auto state_of(State state) { return state.noted; }
  DR_FUNCTION static bool is_empty(State state, u64) { return state.any_selected == 0; }
};

}  // namespace dynreduce::kernels::segments
