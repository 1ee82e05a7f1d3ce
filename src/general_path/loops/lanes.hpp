// Makes an Accumulation of any operation in kernel_templates/ops.
#pragma once

#include "core/type_table.hpp"
#include "general_path/routines.hpp"
// These come last, since they set the compiler's options for all that follows.
#include "kernel_templates/cpu/states.h"
#include "kernel_templates/ops/operation.h"

namespace dynreduce::kernels::loops {

using namespace general_path;

// Loops that are worth it have a version for vectors. On x86 that needs AVX2, so the library also
// has a short one for any processor.
#if defined(__x86_64__)
#define DR_VECTORS __attribute__((target("avx2,fma")))
inline constexpr bool always_has_vectors = false;
#else
#define DR_VECTORS
inline constexpr bool always_has_vectors = true;
#endif

// The version for any processor is chosen only where it can be needed, and so compiled only there.
#define DR_QUICKEST(has_avx2, with_vectors, without)    \
  [&] {                                                 \
    if constexpr (always_has_vectors) {                 \
      return &(with_vectors);                           \
    } else {                                            \
      return (has_avx2) ? &(with_vectors) : &(without); \
    }                                                   \
  }()

template <class Value>
inline constexpr Type type_of_value = is_same<Value, float>    ? Type::f32
                                      : is_same<Value, double> ? Type::f64
                                      : is_same<Value, i16>    ? Type::i16
                                      : is_same<Value, i32>    ? Type::i32
                                      : is_same<Value, i64>    ? Type::i64
                                                               : Type::u64;

template <class State>
DR_FUNCTION cpu::States<State> states_in(Lanes lanes) {
  return {reinterpret_cast<u8*>(lanes.bytes), lanes.pitch};
}

/// Within a batch, positions have 32 bits, as most values do. Its first element has this one, so
/// that those that count backwards stay above 0.
inline constexpr u32 own_origin = 1 << 16;

/// A Batch, in a form that no store can change. Its first slot holds Value, and the others Other.
template <class Value, class Other, int Slots>
struct Steps {
  const Value* values[steps_in_tile];
  const Other* others[slot_count][steps_in_tile];
  const i32* present[steps_in_tile];
  /// From a block to the next, in the lines and in the lanes.
  i64 block_stride;
  i64 lane_stride;
  u32 step_position;
  u32 lane_position;

  DR_FUNCTION explicit Steps(const Batch& batch)
      : block_stride(batch.folds ? steps_in_tile * lanes_in_block : lanes_in_block),
        lane_stride(batch.folds ? 0 : lanes_in_block) {
    const u32 direction = batch.backwards ? -1 : 1;
    step_position = batch.folds ? direction * lanes_in_block : direction;
    lane_position = batch.folds ? direction : 0;
    const i64 line_step = batch.folds ? 0 : 1;
    const i64 step_stride = batch.folds ? lanes_in_block : 0;
    DR_UNROLL for (i64 step = 0; step < steps_in_tile; ++step) {
      const Line& line = batch.steps[step * line_step];
      values[step] = static_cast<const Value*>(line.values[0]) + step * step_stride;
      present[step] = line.present + step * step_stride;
      DR_UNROLL for (int slot = 1; slot < Slots; ++slot)
        others[slot][step] = static_cast<const Other*>(line.values[slot]) + step * step_stride;
    }
  }

  [[nodiscard]] DR_FUNCTION u32 position(int step, i64 place) const {
    return own_origin + step * step_position + static_cast<u32>(place) * lane_position;
  }
};

/// A *feeder* hands its operation a tile: Size steps from `first` on, at one place of the lines.
/// This one is for operations that read the input alone. With Whole, it takes all as present.
template <class Operation, class ValueType, bool Whole = false>
struct Singles {
  using Op = Operation;
  using Value = ValueType;
  using Weight = Value;
  static constexpr int slots = 1;

  template <int Size>
  DR_FUNCTION static auto tile_at(const auto& steps, int first, i64 place) {
    Tile<ValueOf<Value>, u32, Size> tile;
    DR_UNROLL for (int i = 0; i < Size; ++i) {
      tile.values[i] = steps.values[first + i][place];
      tile.present[i] = Whole || steps.present[first + i][place] != 0;
      tile.positions[i] = steps.position(first + i, place);
    }
    return tile;
  }

  template <int Size>
  DR_FUNCTION static auto add(typename Op::State state, const auto& steps, int first, i64 place) {
    return kernels::add_tile<Op>(state, tile_at<Size>(steps, first, place));
  }
};

template <class Feeder>
using StepsFor = Steps<typename Feeder::Value, typename Feeder::Weight, Feeder::slots>;

/// The processor's own prefetcher falls behind where reading and computing take turns.
inline constexpr int bytes_fetched_ahead = 2048;

template <class Feeder>
DR_VECTORS void add_in_vectors(Lanes lanes, int first, const Batch& batch) {
  const auto states = states_in<typename Feeder::Op::State>(lanes);
  const StepsFor<Feeder> steps(batch);
  const i64 blocks = batch.blocks;
  DR_ROLLED for (i64 block = 0; block < blocks; ++block) {
    const i64 lane = first + block * steps.lane_stride;
    const i64 place = block * steps.block_stride;
    DR_UNROLL for (const auto* values : steps.values)
      platform::prefetch<lanes_in_block * sizeof *values>(values + place, bytes_fetched_ahead);
    DR_EACH_LANE
    for (i64 i = 0; i < lanes_in_block; ++i) {
      states.set(lane + i,
                 Feeder::template add<steps_in_tile>(states.get(lane + i), steps, 0, place + i));
    }
  }
}

template <class Feeder>
void add_one_by_one(Lanes lanes, int first, const Batch& batch) {
  // Shorter tiles compile sooner, but would put too many roundings in a row.
  constexpr int size = 2;
  const auto states = states_in<typename Feeder::Op::State>(lanes);
  const StepsFor<Feeder> steps(batch);
  DR_ROLLED for (i64 i = 0; i < batch.blocks * lanes_in_block; ++i) {
    const i64 block = i / lanes_in_block;
    const i64 lane = first + block * steps.lane_stride + i % lanes_in_block;
    const i64 place = block * steps.block_stride + i % lanes_in_block;
    auto state = states.get(lane);
    DR_ROLLED for (int step = 0; step < steps_in_tile; step += size)
      state = Feeder::template add<size>(state, steps, step, place);
    states.set(lane, state);
  }
}

template <class Op>
void clear_lanes(Lanes lanes) {
  const auto states = states_in<typename Op::State>(lanes);
  DR_ROLLED for (i64 first = 0; first < lanes.pitch; first += lanes_in_block) {
    DR_EACH_LANE
    for (i64 i = 0; i < lanes_in_block; ++i) states.set(first + i, Op::identity());
  }
}

template <class Op>
void merge_lanes(Lanes into, Lanes from, int offset, int count) {
  const auto own = states_in<typename Op::State>(into);
  const auto other = states_in<typename Op::State>(from);
  DR_ROLLED for (i64 i = 0; i < count; ++i)
    own.set(i, Op::merge(own.get(i), other.get(offset + i)));
}

template <class State>
void unpack_lanes(Lanes lanes, int first, int count, void* states) {
  static_assert(sizeof(State) <= most_state_bytes);
  DR_ROLLED for (i64 i = 0; i < count; ++i)
    static_cast<State*>(states)[i] = states_in<State>(lanes).get(first + i);
}

template <class Feeder>
Routines adding_with(decltype(Accumulation::add) add) {
  using Op = typename Feeder::Op;
  return {.value = type_of_value<typename Feeder::Value>,
          .weight = type_of_value<typename Feeder::Weight>,
          .accumulation = {sizeof(typename Op::State), clear_lanes<Op>, add, merge_lanes<Op>,
                           unpack_lanes<typename Op::State>}};
}

/// For what is rare, or would gain little from vectors. It takes far less time to compile.
template <class Feeder>
Routines one_by_one() {
  return adding_with<Feeder>(add_one_by_one<Feeder>);
}

template <class Feeder>
Routines in_vectors(const Subject& subject) {
  return adding_with<Feeder>(
      DR_QUICKEST(subject.has_avx2, add_in_vectors<Feeder>, add_one_by_one<Feeder>));
}

template <class Feeder, class WholeFeeder>
void add_whole_or_not(Lanes lanes, int first, const Batch& batch) {
  (batch.is_whole ? add_in_vectors<WholeFeeder> : add_in_vectors<Feeder>)(lanes, first, batch);
}

/// For an operation so cheap that asking which elements are present would take half its time.
template <class Feeder, class WholeFeeder>
Routines in_vectors(const Subject& subject) {
  return adding_with<Feeder>(DR_QUICKEST(subject.has_avx2, (add_whole_or_not<Feeder, WholeFeeder>),
                                         add_one_by_one<Feeder>));
}

inline bool has_long_integers(Type type) { return type == Type::i64 || type == Type::u64; }

// Each is in the file of its name.
Routines sum_routines(const Subject& subject);
Routines product_routines(const Subject& subject);
Routines extreme_routines(const Subject& subject);
Routines variance_routines(const Subject& subject);
Routines logsumexp_routines(const Subject& subject);
Routines logic_routines(const Subject& subject);
Routines weighted_routines(const Subject& subject);
Routines backward_routines(const Subject& subject);

}  // namespace dynreduce::kernels::loops
