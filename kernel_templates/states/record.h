// A record is an operation's state in the form that docs/states-format.md promises. It is the same
// for all inputs that share an accumulator, and keeps its accuracy through any number of merges:
//
//   struct ExampleRecord {
//     using State = u64;                         // whole 8-byte words, with no padding
//     static State identity();
//     template <class Own>                       // the operation that reduced the shard
//     static State from(typename Own::State own, const Origin& origin);
//     static State merge(State a, State b);      // may also take whether the last of equals wins
//     static u64 finish(State state, const Summary& summary);   // the summary has no count
//   };
//
// Stored states must open in every later release, so a State only gains words, and zeros in these
// leave its meaning as it was. Its bytes come from outside, so none may ever choose an address.
#pragma once

#include "kernel_templates/common/fields.h"
#include "kernel_templates/common/walk.h"
#include "kernel_templates/ops/operation.h"
#include "kernel_templates/states/geometry.h"

namespace dynreduce::kernels::states {

/// The shard that a state comes from. It has at least one element.
struct Origin {
  Summary summary;
  const Geometry& geometry;

  [[nodiscard]] DR_FUNCTION u64 global_index(u64 own) const {
    return geometry.first_index + locate(geometry.indices, own).offset;
  }
};

/// Ties a record to the operation whose states it is made from.
template <class OwnOperation, class Record>
struct Recorded : Record {
  using Own = OwnOperation;
};

/// For an operation whose own state is already a record.
template <class Op>
struct PlainRecord : Op {
  template <class Own>
  DR_FUNCTION static typename Op::State from(typename Own::State own, const Origin&) {
    // A record's bytes do not depend on whether a Shortcut was taken.
    if constexpr (requires { Op::normal(own); }) return Op::normal(own);
    return own;
  }
};

struct CountRecord {
  using State = u64;

  DR_FUNCTION static State identity() { return 0; }
  template <class Own>
  DR_FUNCTION static State from(u64 own, const Origin&) {
    return own;
  }
  DR_FUNCTION static State merge(State a, State b) { return a + b; }
  DR_FUNCTION static u64 finish(State state, const Summary&) { return state; }
};

/// For All and Any.
template <class Op>
struct TruthRecord {
  using State = u64;

  DR_FUNCTION static State identity() { return Op::identity(); }
  template <class Own>
  DR_FUNCTION static State from(u32 own, const Origin&) {
    return own;
  }
  DR_FUNCTION static State merge(State a, State b) { return Op::merge(a != 0, b != 0); }
  DR_FUNCTION static u32 finish(State state, const Summary&) { return state != 0; }
};

/// For a user's definition: the members of its State, with zeros between and after them.
template <class Op>
struct DefinedRecord {
  using OwnState = typename Op::State;
  struct State {
    u64 words[(sizeof(OwnState) + 7) / 8];
  };

  DR_FUNCTION static State identity() { return packed(Op::identity()); }
  template <class Own>
  DR_FUNCTION static State from(OwnState own, const Origin&) {
    return packed(own);
  }
  DR_FUNCTION static State merge(State a, State b) {
    return packed(Op::merge(unpacked(a), unpacked(b)));
  }
  DR_FUNCTION static auto finish_with(State state, const u64* parameters) {
    return Op::finish_with(unpacked(state), parameters);
  }

 private:
  struct alignas(8) Rounded {
    OwnState state;
  };

  /// Sets the bits of the members that it visits.
  struct Marker {
    const u8* start;
    State mask;

    template <class Field>
    DR_FUNCTION void operator()(Field& field) {
      const auto first = static_cast<u32>(reinterpret_cast<const u8*>(&field) - start);
      DR_UNROLL for (u32 word = 0; word < sizeof(State) / 8; ++word) {
        DR_UNROLL for (u32 byte = 0; byte < 8; ++byte)
          mask.words[word] |= 8 * word + byte - first < sizeof(Field) ? u64{0xff} << 8 * byte : 0;
      }
    }
  };

  DR_FUNCTION static State packed(OwnState state) {
    OwnState pattern;
    Marker marker{reinterpret_cast<const u8*>(&pattern), {}};
    each_field(pattern.own, marker);
    auto record = platform::bit_cast<State>(Rounded{state});
    DR_UNROLL for (u32 word = 0; word < sizeof(State) / 8; ++word)
      record.words[word] &= marker.mask.words[word];
    return record;
  }

  DR_FUNCTION static OwnState unpacked(State record) {
    return platform::bit_cast<Rounded>(record).state;
  }
};

}  // namespace dynreduce::kernels::states
