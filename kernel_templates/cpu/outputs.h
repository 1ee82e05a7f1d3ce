// Finishes a span's states and writes them.
#pragma once

#include "kernel_templates/cpu/shortcuts.h"
#include "kernel_templates/ops/reducer.h"

namespace dynreduce::kernels::cpu {

/// One block of finished results, unscaled and in the types of their outputs.
template <class Results>
struct OutputBlock;

template <class Op, class Out, class IndexOut, Conversion How>
struct OutputBlock<Result<Op, Out, IndexOut, How>> {
  static constexpr bool located = !is_same<IndexOut, void>;
  /// Halves are narrowed last, a register at a time.
  using Value = If<is_same<Out, F16>, float, Out>;

  alignas(64) Value values[block_lanes];
  alignas(32) u16 halves[block_lanes];
  alignas(64) If<located, IndexOut, u8> indices[block_lanes];

  template <class Finishing = Op>
  DR_FUNCTION void finish(i64 lane, typename Op::State state, const Totals& totals,
                          const auto* to) {
    // Were it const, g++ 12 might keep it in memory and finish one lane at a time.
    auto result =
        finish_for<Finishing>(state, {totals.count, totals.backwards != 0, to->correction}, *to);
    if constexpr (located) {
      values[lane] = converted(result.value);
      indices[lane] = static_cast<IndexOut>(result.index);
    } else {
      values[lane] = converted(result);
    }
  }

  /// An integer output gets the whole number, if there is one.
  DR_FUNCTION void fill(double real, bool has_whole, i64 whole) {
    const Value value = is_integer<Out> && has_whole ? converted(whole) : converted(real);
    DR_EACH_LANE
    for (Value& own : values) own = value;
  }

  DR_FUNCTION void narrow() {
    if constexpr (is_same<Out, F16>) {
      DR_UNROLL for (int i = 0; i < block_lanes; i += platform::register_bytes / 4) {
        platform::floats_to_halves(values + i, halves + i);
      }
    }
  }

  DR_FUNCTION void write(const auto* to, i64 first, i64 count) const {
    copy(stored(), to->values, first, count);
    if constexpr (located) copy(indices, to->indices, first, count);
  }

  DR_FUNCTION void write_one(const auto* to, i64 lane, i64 value_at, i64 index_at) const {
    static_cast<Out*>(to->values)[value_at] = stored()[lane];
    if constexpr (located) static_cast<IndexOut*>(to->indices)[index_at] = indices[lane];
  }

 private:
  [[nodiscard]] DR_FUNCTION const Out* stored() const {
    return static_cast<const Out*>(is_same<Out, F16> ? static_cast<const void*>(halves) : values);
  }

  template <class Finished>
  DR_FUNCTION static Value converted(Finished value) {
    return to_output<If<is_same<Out, F16>, OddFloat, Out>, How>(value);
  }

  template <class T>
  DR_FUNCTION static void copy(const T* from, void* to, i64 first, i64 count) {
    if (count >= block_lanes) [[likely]] {
      // A store that misses the cache holds up all later ones.
      platform::prefetch<block_lanes * sizeof(T)>(static_cast<T*>(to) + first, 2048);
      platform::copy_registers<block_lanes * sizeof(T)>(static_cast<T*>(to) + first, from);
    } else {
      platform::copy_bytes(static_cast<T*>(to) + first, from, count * sizeof(T));
    }
  }
};

template <class First, class Rest>
struct OutputBlock<ResultPair<First, Rest>> {
  OutputBlock<First> head;
  OutputBlock<Rest> tail;

  DR_FUNCTION void finish(i64 lane, typename ResultPair<First, Rest>::State state,
                          const Totals& totals, const auto* to) {
    head.finish(lane, state.first, totals, to);
    tail.finish(lane, state.rest, totals, to + 1);
  }

  DR_FUNCTION void fill(double real, bool has_whole, i64 whole) {
    head.fill(real, has_whole, whole);
    tail.fill(real, has_whole, whole);
  }

  DR_FUNCTION void narrow() {
    head.narrow();
    tail.narrow();
  }

  DR_FUNCTION void write(const auto* to, i64 first, i64 count) const {
    head.write(to, first, count);
    tail.write(to + 1, first, count);
  }

  DR_FUNCTION void write_one(const auto* to, i64 lane, i64 value_at, i64 index_at) const {
    head.write_one(to, lane, value_at, index_at);
    tail.write_one(to + 1, lane, value_at, index_at);
  }
};

/// False if it has not, since a Shortcut refused a state that is too rare to deserve vector code.
template <class Reducer, class Block>
DR_FUNCTION bool finish_block(Block& block, States<typename Reducer::State> states, i64 first,
                              i32 count, const Totals& totals, const auto* to) {
  if constexpr (has_shortcut_to_finish<Reducer>) {
    using Shortcut = ShortcutOf<Reducer>;
    const bool finishes = holds_in_all<Shortcut, block_lanes>([&](i32 i) DR_LAMBDA {
      return !is_among_first<typename Shortcut::Tested>(i, count) |
             Shortcut::template finishes<typename Reducer::Results::Output>(states.get(first + i));
    });
    if (finishes) [[likely]] {
      DR_EACH_LANE
      for (i32 i = 0; i < block_lanes; ++i)
        block.template finish<Shortcut>(i, states.get(first + i), totals, to);
    }
    if (finishes || !requires { Shortcut::often_refuses; }) return finishes;
  }
  // g++ 12 does not vectorise a choice whose condition is the same for all lanes.
  const i32 backwards_lanes = static_cast<i32>(totals.backwards) * block_lanes;
  DR_EACH_LANE
  for (i32 i = 0; i < block_lanes; ++i)
    block.finish(i, states.get(first + i), {totals.count, i < backwards_lanes}, to);
  return true;
}

template <class Reducer>
class OutputWriter {
 public:
  using State = typename Reducer::State;

  DR_FUNCTION OutputWriter(const typename Reducer::Bound& bound, const OutputMap<max_axes>& map)
      : bound_(bound), totals_(map.totals), packed_(map.packed != 0), original_(bound), map_(map) {}

  /// Writes the block that starts at `lane` as the outputs from number `first` on, `count` at most.
  DR_FUNCTION void write_block(States<State> states, i64 lane, i64 first, i64 count) const {
    count = smaller<i64>(count, block_lanes);
    OutputBlock<typename Reducer::Results> block;
    // A user's finish must not see the states of lanes that hold no output.
    if (bound_.buffers.scaled != 0 || (Reducer::has_definition && count < block_lanes) ||
        !finish_block<Reducer>(block, states, lane, count, totals_, bound_.destinations))
        [[unlikely]] {
      write_singly(states, lane, original_, map_, first, count);
      return;
    }
    block.narrow();
    if (packed_) [[likely]] {
      block.write(bound_.destinations, first, count);
      return;
    }
    DR_ROLLED for (i64 i = 0; i < count; ++i) {
      const auto place = Reducer::place_of(map_, first + i);
      block.write_one(bound_.destinations, i, place.offset, place.tag);
    }
  }

 private:
  DR_SHARED static void write_singly(States<State> states, i64 lane,
                                     const typename Reducer::Bound& bound,
                                     const OutputMap<max_axes>& map, i64 first, i64 count) {
    DR_ROLLED for (i64 i = 0; i < count; ++i) {
      Reducer::store(states.get(lane + i), bound, map, first + i);
    }
  }

  // The outputs cannot overlap these copies, so what depends on them alone is computed once.
  typename Reducer::Bound bound_;
  Totals totals_;
  bool packed_;
  const typename Reducer::Bound& original_;
  const OutputMap<max_axes>& map_;
};

/// Writes the first `count` states as the outputs from number `first` on.
template <class Reducer>
DR_SHARED void write_outputs(States<typename Reducer::State> states,
                             const typename Reducer::Bound& bound, const OutputMap<max_axes>& map,
                             i64 first, i64 count) {
  const OutputWriter<Reducer> writer(bound, map);
  DR_ROLLED for (i64 done = 0; done < count; done += block_lanes) {
    writer.write_block(states, done, first + done, count - done);
  }
}

/// The states that one split leaves in the workspace.
template <class State>
DR_FUNCTION States<State> partial_states(const Buffers& buffers, Partials partials, i64 split) {
  return {static_cast<u8*>(buffers.workspace) + split * partials.pitch * sizeof(State),
          partials.pitch};
}

}  // namespace dynreduce::kernels::cpu
