// Turns a user's text into operations. Code is generated around the text (src/jit/user_source.cpp):
// it names the Argument type of `x`, and its functions take the parameters' values as an array.
#pragma once

#include "kernel_templates/common/arrays.h"
#include "kernel_templates/common/convert.h"
#include "kernel_templates/ops/operation.h"
#include "kernel_templates/user/maths.h"

namespace dynreduce::kernels {

/// Any number of C++, as a float, a double, or one of our integers of 32 or 64 bits.
template <class Number>
DR_FUNCTION auto plain_number(Number number) {
  using Promoted = decltype(+number);
  static_assert(
      sizeof(Promoted) <= 8 && requires { number* number; },
      "an expression, or finish, must give one number of at most 64 bits");
  if constexpr (is_same<Promoted, float> || is_same<Promoted, double>) {
    return number;
  } else {
    using Whole = If<(static_cast<Promoted>(-1) < 0), SignedOf<Promoted>, BitsOf<Promoted>>;
    return static_cast<Whole>(number);
  }
}

/// Likewise, converted to Element as an output would be.
template <class Element, class Number>
DR_FUNCTION ValueOf<Element> user_value(Number number) {
  return widen(convert<Element>(plain_number(number)));
}

/// With the same operands as `tile`, if that has any.
template <class OwnTile, class AnyTile>
DR_FUNCTION auto with_operands_of(const OwnTile& own, const AnyTile& tile) {
  if constexpr (requires { tile.arrays; }) {
    JointTile<OwnTile, typename AnyTile::ValuesOfArrays> joint{own, {}, tile.any_selected};
    DR_UNROLL for (int i = 0; i < AnyTile::size; ++i)
      joint.arrays[i] = tile.arrays[i];
    return joint;
  } else {
    return own;
  }
}

/// What the generated code picks the values of named inputs from.
template <class AnyTile>
DR_FUNCTION auto operands_at(const AnyTile& tile, int i) {
  if constexpr (requires { tile.arrays; }) {
    return tile.arrays[i];
  } else {
    return 0;
  }
}

/// An element that is known to be present, and so needs no zero put in its place.
template <class AnyTile>
DR_FUNCTION auto input_at(const AnyTile& tile, int i) {
  if constexpr (requires { tile.arrays; }) {
    return of_array<0>(tile.arrays[i]);
  } else {
    return tile.values[i];
  }
}

/// Inner, over the values of an expression. They have the type Element.
template <class Code, class Element, bool OmitNan, class Inner>
struct Mapped : Inner {
  using State = typename Inner::State;

  /// What Inner says of its own elements does not hold for the input's.
  static constexpr Padding padding = Padding::none;

  template <class AnyTile>
  DR_FUNCTION static State add_with(State state, const AnyTile& tile, const u64* parameters) {
    using Value = ValueOf<Element>;
    auto values = with_operands_of(tile_like<Value, !OmitNan, true>(tile), tile);
    DR_UNROLL for (int i = 0; i < AnyTile::size; ++i) {
      const auto x = static_cast<typename Code::Argument>(input_at(tile, i));
      Value value = 0;
      if (tile.present[i])
        value = user_value<Element>(Code::apply(x, operands_at(tile, i), parameters));
      values.present[i] = tile.present[i] & !(OmitNan && is_nan(value));
      values.values[i] = values.present[i] ? value : 0;
    }
    return kernels::add_tile<Inner>(state, values);
  }
};

/// A state in exactly as many bytes as the planner was told.
template <class Own, int Bytes, int Spare = Bytes - static_cast<int>(sizeof(Own))>
struct alignas(Bytes == 4 ? 4 : 8) StateWithin {
  Own own;
};
template <class Own, int Bytes, int Spare>
  requires(Spare > 0)
struct alignas(Bytes == 4 ? 4 : 8) StateWithin<Own, Bytes, Spare> {
  Own own;
  If<Spare % 4 == 0, u32, u8> spare[Spare % 4 == 0 ? Spare / 4 : Spare];
};

/// The operation that a user's struct defines. Its result has the type Element.
template <class Code, class Element, int StateBytes>
struct Defined {
  using User = typename Code::Struct;
  using Own = typename User::State;
  static_assert(sizeof(Own) <= StateBytes,
                "the State is larger than the operation's state_bytes; set that to its size");
  static_assert(alignof(Own) <= 8 && __is_trivially_copyable(Own),
                "the State must be plain data, aligned to at most 8 bytes");
  using State = StateWithin<Own, StateBytes>;

  static constexpr bool defined_by_user = true;
  static constexpr bool ignores_zero = requires { requires User::ignores_zero; };
  static constexpr Padding padding = ignores_zero ? Padding::zero : Padding::none;

  DR_FUNCTION static State identity() { return stored(User::identity()); }

  /// Each tile starts afresh, so that a plain running sum is as accurate as the built-in ones.
  template <class AnyTile>
  DR_FUNCTION static State add_with(State state, const AnyTile& tile, const u64* parameters) {
    Own part = User::identity();
    DR_UNROLL for (int i = 0; i < AnyTile::size; ++i) {
      const auto x = static_cast<typename Code::Argument>(tile.values[i]);
      // With operands, an absent element's zero may stand beside anything.
      constexpr bool takes_absent = ignores_zero && !requires { tile.arrays; };
      if (takes_absent || tile.present[i])
        part = add_one(part, x, operands_at(tile, i), parameters);
    }
    return merge(state, stored(part));
  }

  DR_FUNCTION static State merge(State a, State b) { return stored(User::merge(a.own, b.own)); }

  DR_FUNCTION static ValueOf<Element> finish_with(State state, const u64* parameters) {
    if constexpr (requires { User::finish(state.own, Code::named(parameters)); }) {
      return user_value<Element>(User::finish(state.own, Code::named(parameters)));
    } else {
      return user_value<Element>(User::finish(state.own));
    }
  }

 private:
  DR_FUNCTION static State stored(Own own) {
    State state{};
    state.own = own;
    return state;
  }

  DR_FUNCTION static Own add_one(Own own, typename Code::Argument x, const auto& operands,
                                 const u64* parameters) {
    if constexpr (requires { User::add(own, x, Code::named(operands, parameters)); }) {
      return User::add(own, x, Code::named(operands, parameters));
    } else {
      return User::add(own, x);
    }
  }
};

}  // namespace dynreduce::kernels
