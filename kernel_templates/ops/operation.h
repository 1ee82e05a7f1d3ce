// What an operation is. It knows nothing of layouts or devices:
//
//   struct Norm1 {
//     using State = float;                       // plain data, a multiple of 4 bytes
//     static State identity();
//     static State add(State state, float x);    // or add_tile(state, tile), where that is faster
//     static State merge(State a, State b);
//     static float finish(State state, const Summary& summary);
//   };
//
// On the CPU a loop calls these for many lanes at once, so they must reduce to straight-line code.
#pragma once

#include "kernel_templates/common/elements.h"

namespace dynreduce::kernels {

/// Up to 32 elements of one output, in any order. The value of an absent one must be zero, so that
/// sums need not look. What an operation does not read is never computed.
template <class Value, class Position, int N>
struct Tile {
  static_assert(N <= 32, "operations rely on this bound to keep partial sums narrow");
  static constexpr int size = N;

  Value values[N];
  Position positions[N];
  bool present[N];
};

struct Summary {
  /// Elements reduced, with any that were omitted.
  u64 count;
  bool backwards;
  double correction;
};

/// The result of an operation that also says where its value is.
template <class Value>
struct Located {
  Value value;
  u64 index;
};

template <class Op, class AnyTile>
DR_FUNCTION typename Op::State add_tile(typename Op::State state, const AnyTile& tile) {
  if constexpr (requires { Op::add_tile(state, tile); }) {
    return Op::add_tile(state, tile);
  } else {
    DR_UNROLL for (int i = 0; i < AnyTile::size; ++i) {
      const typename Op::State added = Op::add(state, tile.values[i]);
      state = tile.present[i] ? added : state;
    }
    return state;
  }
}

template <class AnyTile>
DR_FUNCTION i32 count_present(const AnyTile& tile) {
  i32 count = 0;
  DR_UNROLL for (int i = 0; i < AnyTile::size; ++i)
    count += tile.present[i] ? 1 : 0;
  return count;
}

}  // namespace dynreduce::kernels
