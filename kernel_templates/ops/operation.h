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
// It may also name a `static constexpr Padding padding`, an element that changes nothing.
// On the CPU a loop calls these for many lanes at once, so they must reduce to straight-line code.
// A nested `Shortcut` may have a cheaper add_tile or finish (shortcuts.h).
// Where a result may pass the accumulator's range or digits, finish returns one of the types in
// common/wide_results.h. An operation around a user's text has add_with or finish_with, which
// take its parameters' values.
// If one element decides its result, `static constexpr Sieve sieve` says which (cpu/sieve/).
// For transforms on the CPU it may have a nested `Guess` (cpu/transforms/guesses.h).
#pragma once

#include "kernel_templates/common/elements.h"
#include "kernel_templates/ops/padding.h"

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

/// A tile whose positions rise, and lie beyond all those that the state has seen. Groups of
/// neighbouring elements start `step` apart. With Prefix, no absent element precedes a present one.
template <class Value, class Position, int N, int Group, bool Prefix>
struct RisingTile : Tile<Value, Position, N> {
  static constexpr bool present_first = Prefix;
  static constexpr int group = Group;

  DR_FUNCTION RisingTile(Position first, Position step) : first_(first), step_(step) {
    DR_UNROLL for (u32 i = 0; i < N; ++i)
      this->positions[i] = position_of(i);
  }

  DR_FUNCTION Position position_of(u32 i) const { return first_ + i / Group * step_ + i % Group; }

 private:
  Position first_;
  Position step_;
};

/// A tile whose maker knows how many elements are present, and perhaps that the first one is.
template <class AnyTile, bool PresentFirst>
struct CountedTile : AnyTile {
  static constexpr bool present_first = PresentFirst;
  u32 present_count;
};

/// A tile of a reduction with operands. Its own values are the input's, or an expression's.
template <class OwnTile, class Values>
struct JointTile : OwnTile {
  using ValuesOfArrays = Values;

  /// The elements of every array, even where they are absent.
  Values arrays[OwnTile::size];
  /// Whether the mask left any element, be it a NaN that is omitted.
  bool any_selected;
};

/// A tile for other values at the same positions, all still unset. It is known to rise if this one
/// is and StillRises, and to have its present elements first if this one does and KeepsPrefix.
template <class To, bool StillRises, bool KeepsPrefix, class AnyTile>
DR_FUNCTION auto tile_like(const AnyTile& tile) {
  using Position = decltype(+tile.positions[0]);
  if constexpr (StillRises && requires { AnyTile::group; }) {
    const Position first = tile.position_of(0);
    constexpr bool prefix = KeepsPrefix && AnyTile::present_first;
    using Rising = RisingTile<To, Position, AnyTile::size, AnyTile::group, prefix>;
    return Rising(first, tile.position_of(AnyTile::group) - first);
  } else {
    Tile<To, Position, AnyTile::size> like{};
    DR_UNROLL for (int i = 0; i < AnyTile::size; ++i)
      like.positions[i] = tile.positions[i];
    return like;
  }
}

/// What an operation looks at in each element.
enum class Term { plain, magnitude, square, nonzero };

/// The one element that decides a result: an extreme, or any that is zero or is not. The last is a
/// count instead.
enum class Sieve { smallest, largest, largest_magnitude, zero, nonzero, count_nonzero };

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

template <class Op, class State, class AnyDestination>
DR_FUNCTION auto finish_for(State state, const Summary& summary, const AnyDestination& to) {
  if constexpr (requires { Op::finish_with(state, to.parameters); }) {
    return Op::finish_with(state, to.parameters);
  } else {
    return Op::finish(state, summary);
  }
}

template <class Op>
DR_FUNCTION constexpr Padding padding_of() {
  if constexpr (requires { Op::padding; }) {
    return Op::padding;
  } else {
    return Padding::none;
  }
}

template <class Count = i32, class AnyTile>
DR_FUNCTION Count count_present(const AnyTile& tile) {
  if constexpr (requires { tile.present_count; }) return static_cast<Count>(tile.present_count);
  Count count = 0;
  DR_UNROLL for (int i = 0; i < AnyTile::size; ++i)
    count = tile.present[i] ? count + 1 : count;
  return count;
}

}  // namespace dynreduce::kernels
