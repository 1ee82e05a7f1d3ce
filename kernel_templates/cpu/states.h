// Many states side by side. Each field has an array of its own, so that a loop over the lanes loads
// and stores whole vectors.
#pragma once

#include "kernel_templates/common/elements.h"
#include "kernel_templates/common/fields.h"
#include "kernel_templates/cpu/geometry.h"
#include "kernel_templates/platform/host_vectors.h"

namespace dynreduce::kernels::cpu {

/// A view of `pitch` states, which is a multiple of block_lanes.
template <class State>
struct States {
  u8* bytes;
  i64 pitch;

  [[nodiscard]] DR_FUNCTION State get(i64 lane) const {
    State state{};
    Cursor<false> cursor{bytes, pitch, lane};
    each_field(state, cursor);
    return state;
  }

  DR_FUNCTION void set(i64 lane, State state) const {
    Cursor<true> cursor{bytes, pitch, lane};
    each_field(state, cursor);
  }

  /// Copies the first `count` states, and writes nothing else.
  DR_FUNCTION void copy_to(States other, i64 first, i64 count) const {
    i64 offset = 0;
    auto copy = [&](auto& field) {
      __builtin_memcpy(other.bytes + offset * other.pitch + first * sizeof field,
                       bytes + offset * pitch, count * sizeof field);
      offset += sizeof field;
    };
    State pattern{};
    each_field(pattern, copy);
  }

 private:
  template <bool Stores>
  struct Cursor {
    u8* array;
    i64 pitch;
    i64 lane;

    template <class Field>
    DR_FUNCTION void operator()(Field& field) {
      Field& stored = reinterpret_cast<Field*>(array)[lane];
      if constexpr (Stores) {
        stored = field;
      } else {
        field = stored;
      }
      array += pitch * sizeof(Field);
    }
  };
};

/// Calls `visit` for the first `count` lanes, and for those that fill up their last block. A user's
/// definition is spared the latter, whose states may be anything.
template <class Reducer, class Visit>
DR_FUNCTION void each_lane(i64 count, const Visit& visit) {
  const i64 in_blocks = Reducer::has_definition ? count - count % block_lanes : count;
  for (i64 first = 0; first < in_blocks; first += block_lanes) {
    DR_EACH_LANE
    for (i64 i = 0; i < block_lanes; ++i) visit(first + i);
  }
  DR_ROLLED for (i64 lane = in_blocks; lane < count; ++lane)
    visit(lane);
}

/// It clears whole blocks.
template <class Reducer>
DR_SHARED void clear(States<typename Reducer::State> states, i64 count) {
  for (i64 first = 0; first < count; first += block_lanes) {
    DR_EACH_LANE
    for (i64 i = 0; i < block_lanes; ++i) states.set(first + i, Reducer::identity());
  }
}

/// Merges lane `offset + i` of `from` into lane i. The two may be the same states.
template <class Reducer>
DR_SHARED void merge_into(States<typename Reducer::State> into,
                          States<typename Reducer::State> from, i64 offset, i64 count) {
  each_lane<Reducer>(count, [=](i64 lane) DR_LAMBDA {
    into.set(lane, Reducer::merge(into.get(lane), from.get(offset + lane)));
  });
}

/// Lane i becomes the merger of lanes 2i and 2i + 1, for `count` lanes.
template <class Reducer>
DR_SHARED void merge_pairs(States<typename Reducer::State> states, i64 count) {
  each_lane<Reducer>(count, [=](i64 lane) DR_LAMBDA {
    states.set(lane, Reducer::merge(states.get(2 * lane), states.get(2 * lane + 1)));
  });
}

}  // namespace dynreduce::kernels::cpu
