// All that a kernel knows of what it computes: one or more operations (operation.h) over the same
// elements, the NaN policy, and how results are written.
#pragma once

#include "kernel_templates/common/arguments.h"
#include "kernel_templates/common/arrays.h"
#include "kernel_templates/common/convert.h"
#include "kernel_templates/common/walk.h"
#include "kernel_templates/ops/operation.h"

namespace dynreduce::kernels {

/// One operation and its output. IndexOut is void unless the operation's result is Located.
template <class Op, class Out, class IndexOut, Conversion How>
struct Result {
  using Operation = Op;
  using Output = Out;
  using State = typename Op::State;
  static constexpr int count = 1;
  static constexpr Padding padding = padding_of<Op>();
  static constexpr bool has_definition = requires { Op::defined_by_user; };

  DR_FUNCTION static State identity() { return Op::identity(); }
  template <int Number, class AnyTile>
  DR_FUNCTION static State add(State state, const AnyTile& tile, const auto parameters) {
    if constexpr (requires { Op::add_with(state, tile, nullptr); }) {
      return Op::add_with(state, tile, parameters.of[Number]);
    } else {
      return add_tile<Op>(state, tile);
    }
  }
  DR_FUNCTION static State merge(State a, State b) { return Op::merge(a, b); }
  template <class Map>
  DR_FUNCTION static State renumbered(State state, const Map& map) {
    if constexpr (requires { Op::renumbered(state, map); }) {
      return Op::renumbered(state, map);
    } else {
      return state;
    }
  }

  DR_FUNCTION static void store(State state, const Totals& totals, const auto* to, u32 scaled,
                                i64 value_at, i64 index_at) {
    Out* const value = static_cast<Out*>(to->values) + value_at;
    if (__builtin_expect(scalable && (scaled & 1) != 0, 0)) {
      *value = scaled_output<Out, How>(value_of(finished(state, totals, *to)), to->alpha, to->beta,
                                       value);
    } else {
      *value = unscaled(state, totals, *to);
    }
    if constexpr (located) {
      static_cast<IndexOut*>(to->indices)[index_at] =
          static_cast<IndexOut>(finished(state, totals, *to).index);
    }
  }

  template <int N>
  DR_FUNCTION static void store_pack(const State (&states)[N], const Totals& totals, const auto* to,
                                     u64 first) {
    using Indices = Pack<If<located, IndexOut, u8>, N>;
    Pack<Out, N> values;
    Indices indices;
    DR_UNROLL for (int i = 0; i < N; ++i) {
      values.at[i] = unscaled(states[i], totals, *to);
      if constexpr (located)
        indices.at[i] = static_cast<IndexOut>(finished(states[i], totals, *to).index);
    }
    *reinterpret_cast<Pack<Out, N>*>(static_cast<Out*>(to->values) + first) = values;
    if constexpr (located) {
      *reinterpret_cast<Indices*>(static_cast<IndexOut*>(to->indices) + first) = indices;
    }
  }

  DR_FUNCTION static u64 address_bits(const auto* to) {
    return reinterpret_cast<u64>(to->values) | (located ? reinterpret_cast<u64>(to->indices) : 0);
  }

 private:
  static constexpr bool located = !is_same<IndexOut, void>;
  static constexpr bool scalable = !requires { Op::unscaled; };

  DR_FUNCTION static auto finished(State state, const Totals& totals, const auto& to) {
    return finish_for<Op>(state, {totals.count, totals.backwards != 0, to.correction}, to);
  }

  DR_FUNCTION static Out unscaled(State state, const Totals& totals, const auto& to) {
    return to_output<Out, How>(value_of(finished(state, totals, to)));
  }

  template <class Finished>
  DR_FUNCTION static auto value_of(Finished result) {
    if constexpr (located) {
      return result.value;
    } else {
      return result;
    }
  }
};

/// Two results, or a result and further pairs, that act as one.
template <class First, class Rest>
struct ResultPair {
  struct State {
    typename First::State first;
    typename Rest::State rest;
  };
  static constexpr int count = 1 + Rest::count;
  static constexpr Padding padding =
      First::padding == Rest::padding ? First::padding : Padding::none;
  static constexpr bool has_definition = First::has_definition || Rest::has_definition;

  DR_FUNCTION static State identity() { return {First::identity(), Rest::identity()}; }
  template <int Number, class AnyTile>
  DR_FUNCTION static State add(State state, const AnyTile& tile, const auto parameters) {
    return {First::template add<Number>(state.first, tile, parameters),
            Rest::template add<Number + 1>(state.rest, tile, parameters)};
  }
  DR_FUNCTION static State merge(State a, State b) {
    return {First::merge(a.first, b.first), Rest::merge(a.rest, b.rest)};
  }
  template <class Map>
  DR_FUNCTION static State renumbered(State state, const Map& map) {
    return {First::renumbered(state.first, map), Rest::renumbered(state.rest, map)};
  }

  DR_FUNCTION static void store(State state, const Totals& totals, const auto* to, u32 scaled,
                                i64 value_at, i64 index_at) {
    First::store(state.first, totals, to, scaled, value_at, index_at);
    Rest::store(state.rest, totals, to + 1, scaled >> 1, value_at, index_at);
  }

  template <int N>
  DR_FUNCTION static void store_pack(const State (&states)[N], const Totals& totals, const auto* to,
                                     u64 first) {
    typename First::State firsts[N];
    typename Rest::State rests[N];
    DR_UNROLL for (int i = 0; i < N; ++i) {
      firsts[i] = states[i].first;
      rests[i] = states[i].rest;
    }
    First::store_pack(firsts, totals, to, first);
    Rest::store_pack(rests, totals, to + 1, first);
  }

  DR_FUNCTION static u64 address_bits(const auto* to) {
    return First::address_bits(to) | Rest::address_bits(to + 1);
  }
};

/// A copy of the parameters' values, which no store can change.
template <int Operations, int Slots>
struct ParameterValues {
  u64 of[Operations][Slots];
};
template <int Operations>
struct ParameterValues<Operations, 0> {};

/// src/jit/source.cpp writes the Computation. Its Index is u32 or u64: the type of offsets, counts
/// and positions. Its mask_array is 0 where there is no mask.
template <class Computation>
struct Reducer {
  using Settings = Computation;
  static constexpr int arrays = Computation::Arrays::count;
  template <int J>
  using ElementOf = typename Computation::Arrays::template At<J>::Element;
  template <int J>
  using ValueOfArray = ValueOf<ElementOf<J>>;
  template <int J>
  static constexpr Reading reading = Computation::Arrays::template At<J>::reading;
  /// The input's.
  using Element = ElementOf<0>;
  /// What a kernel puts into a tile for each element: with operands, a value of each array.
  using Value = If<arrays == 1, ValueOf<Element>, PerArray<ValueOfArray, arrays>>;
  using Index = typename Computation::Index;
  using Results = typename Computation::Results;
  static constexpr bool omit_nan = Computation::omit_nan;
  static constexpr int slots = Computation::parameter_slots;
  using State = typename Results::State;
  using Bound = If<arrays == 1, Bindings<Results::count, slots>,
                   BindingsWithOperands<Bindings<Results::count, slots>, arrays - (arrays > 1)>>;
  using Parameters = ParameterValues<Results::count, slots>;
  template <int N>
  using TileOf = Tile<Value, Index, N>;

  /// A user's text may trap or loop on values that it does not expect, so kernels show it only the
  /// caller's elements. A definition also merges and finishes, and so sees only their states.
  static constexpr bool has_user_text = slots > 0;
  static constexpr bool has_definition = Results::has_definition;

  /// If `padded`, a tile may hold elements with these bits in place of absent ones. If not, they
  /// are 0, or with operands anything.
  static constexpr Padding padding = arrays > 1 ? Padding::none
                                     : omit_nan ? Padding::nan
                                                : Results::padding;
  static constexpr bool padded = can_pad_with<Element>(padding);
  static constexpr u64 filler = padding_bits<Element>(padding);

  /// With operands: the array whose zeros make elements count for nothing, or 0. Where a kernel has
  /// zeros in that array and in the input, it need not tell that elements are absent.
  static constexpr int cancelling_array =
      Computation::mask_array != 0 ? (Computation::mask_is_inverted ? 0 : Computation::mask_array)
      : has_user_text              ? 0
                                   : Computation::weights_array;

  DR_FUNCTION static State identity() { return Results::identity(); }

  template <int J>
  DR_FUNCTION static const void* pointer_to(const Bound& bound) {
    if constexpr (J == 0) {
      return bound.buffers.input;
    } else {
      return bound.operands[J - 1];
    }
  }

  DR_FUNCTION static Parameters parameters_of(const Bound& bound) {
    Parameters parameters{};
    if constexpr (slots > 0) {
      DR_UNROLL for (int i = 0; i < Results::count * slots; ++i)
        parameters.of[i / slots][i % slots] = bound.destinations[i / slots].parameters[i % slots];
    }
    return parameters;
  }

  /// To keep the accuracy rule, a kernel bounds how many calls of add and merge follow one another.
  template <class AnyTile>
  DR_FUNCTION static State add(State state, const AnyTile& tile, Parameters parameters) {
    if constexpr (arrays > 1) {
      return Results::template add<0>(state, joined(tile), parameters);
    } else if constexpr (omit_nan) {
      constexpr int size = AnyTile::size;
      TileOf<size> numbers;
      DR_UNROLL for (int i = 0; i < size; ++i) {
        const bool nan = is_nan(tile.values[i]);
        numbers.values[i] = nan ? 0 : tile.values[i];
        numbers.positions[i] = tile.positions[i];
        numbers.present[i] = tile.present[i] & !nan;
      }
      return Results::template add<0>(state, numbers, parameters);
    } else {
      return Results::template add<0>(state, tile, parameters);
    }
  }

  DR_FUNCTION static State merge(State a, State b) { return Results::merge(a, b); }

  /// The state that the same elements would have given at the positions `map(position)`, which must
  /// be in the same order.
  template <class Map>
  DR_FUNCTION static State renumbered(State state, const Map& map) {
    return Results::renumbered(state, map);
  }

  /// Where the output with this number is stored, and as the tag, where its index is.
  template <int MaxAxes>
  DR_FUNCTION static Place<i64> place_of(const OutputMap<MaxAxes>& map, Index output) {
    using Signed = SignedOf<Index>;
    Place<Index> place{output, output};
    if (__builtin_expect(static_cast<u32>(map.packed) == 0, 0)) {
      place = locate(map.walk, output);
      place.offset += static_cast<Index>(map.value_origin);
      place.tag += static_cast<Index>(map.index_origin);
    }
    return {static_cast<Signed>(place.offset), static_cast<Signed>(place.tag)};
  }

  /// Finishes the state and writes it as the output with this number.
  template <int MaxAxes>
  DR_FUNCTION static void store(State state, const Bound& bound, const OutputMap<MaxAxes>& map,
                                Index output) {
    const Place<i64> place = place_of(map, output);
    Results::store(state, map.totals, bound.destinations, static_cast<u32>(bound.buffers.scaled),
                   place.offset, place.tag);
  }

  /// Likewise, at a place that the kernel has worked out.
  DR_FUNCTION static void store_at(State state, const Bound& bound, const Totals& totals,
                                   Place<Index> place) {
    Results::store(state, totals, bound.destinations, static_cast<u32>(bound.buffers.scaled),
                   static_cast<SignedOf<Index>>(place.offset),
                   static_cast<SignedOf<Index>>(place.tag));
  }

  /// Whether store_pack may be used for one output: the outputs are packed and unscaled.
  template <int MaxAxes>
  DR_FUNCTION static bool stores_plainly(const Bound& bound, const OutputMap<MaxAxes>& map) {
    return static_cast<u32>(map.packed) != 0 && static_cast<u32>(bound.buffers.scaled) == 0;
  }

  /// For several, they must also be aligned to 16 bytes.
  DR_FUNCTION static bool outputs_aligned(const Bound& bound) {
    return Results::address_bits(bound.destinations) % 16 == 0;
  }

  /// Writes N neighbouring outputs at once. `first` is a multiple of N.
  template <int N>
  DR_FUNCTION static void store_pack(const State (&states)[N], const Bound& bound,
                                     const Totals& totals, Index first) {
    Results::store_pack(states, totals, bound.destinations, first);
  }

 private:
  /// Applies the mask and the NaN policy.
  template <class AnyTile>
  DR_FUNCTION static auto joined(const AnyTile& tile) {
    constexpr int mask = Computation::mask_array;
    constexpr bool keeps_nans = !omit_nan;
    constexpr bool unmasked = mask == 0;
    using Input = ValueOf<Element>;
    JointTile<decltype(tile_like<Input, keeps_nans, unmasked>(tile)), Value> joint{
        tile_like<Input, keeps_nans, unmasked>(tile)};
    DR_UNROLL for (int i = 0; i < AnyTile::size; ++i) {
      const auto x = of_array<0>(tile.values[i]);
      const bool selected = tile.present[i] & (mask == 0 || (of_array<mask>(tile.values[i]) == 0) ==
                                                                Computation::mask_is_inverted);
      joint.present[i] = selected & !(omit_nan && is_nan(x));
      joint.values[i] = joint.present[i] ? x : 0;
      joint.arrays[i] = tile.values[i];
      joint.any_selected |= selected;
    }
    return joint;
  }
};

}  // namespace dynreduce::kernels
