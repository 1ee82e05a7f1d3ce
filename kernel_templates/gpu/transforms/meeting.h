// Merges the states of a team, and gives all its threads the same factors.
//
// A team within one wave needs only exchanges. A larger one meets in shared memory, which holds:
//
//   the inbox's counter | a state from each block of the cluster | a state from each wave | factors
//
// with an entry in each part for every reduction of the block.
#pragma once

#include "kernel_templates/gpu/inbox.h"
#include "kernel_templates/gpu/transforms/worker.h"

namespace dynreduce::kernels::gpu {

/// Turns the whole state of one of a block's reductions into its factors.
template <class Mapper, class Geometry, int Width>
struct Finisher {
  const typename Mapper::Bound& bound;
  const Geometry& geometry;
  u32 first_output;

  /// `leads` is true in one call for each reduction, which then writes the statistics.
  DR_FUNCTION typename Mapper::Factors operator()(typename Mapper::State state, u32 in_block,
                                                  u32 element, bool leads) const {
    const u32 output = first_output + in_block;
    const bool exists = output < static_cast<u32>(geometry.shape.outputs);
    if (leads && exists && Mapper::wants_statistics(bound)) {
      write_statistics_of<Mapper>(state, bound, geometry, output * Width + element, Width);
    }
    // A user's finish must not see a state without elements.
    if (Mapper::Reducer::has_definition && !exists) return {};
    return Mapper::prepare(state, bound, geometry.statistics.totals);
  }
};

/// A thread has Width states.
template <class Mapper, int Width>
class Meeting {
  using Reducer = typename Mapper::Reducer;
  using State = typename Reducer::State;
  using Factors = typename Mapper::Factors;

 public:
  DR_FUNCTION Meeting(const MapShape& shape, const Seat& seat) : shape_(shape), seat_(seat) {}

  /// The whole block calls it once, at its start.
  DR_FUNCTION void announce() const { Inbox<State>(cluster()).open(blocks() * reductions()); }

  /// The whole block calls, with a Finisher.
  template <class Finish>
  DR_FUNCTION void hold(State (&states)[Width], Factors (&factors)[Width],
                        const Finish& finish) const {
    const u32 lanes_in_wave = merge_within_wave(states);
    if (lanes_in_wave < seat_.lanes || blocks() != 0) {
      meet_in_shared_memory(states, factors, lanes_in_wave, finish);
    } else {
      finish_within_wave(states, factors, finish);
    }
  }

  /// Likewise, where the team is known to lie within a wave.
  template <class Finish>
  DR_FUNCTION void hold_in_wave(State (&states)[Width], Factors (&factors)[Width],
                                const Finish& finish) const {
    merge_within_wave(states);
    finish_within_wave(states, factors, finish);
  }

 private:
  DR_FUNCTION static u32 shift_of(u32 power_of_two) {
    return exponent_of(static_cast<float>(power_of_two));
  }

  [[nodiscard]] DR_FUNCTION u32 blocks() const {
    return platform::has_clusters ? static_cast<u32>(shape_.blocks) : 0;
  }
  [[nodiscard]] DR_FUNCTION ClusterShape cluster() const { return {blocks(), 0}; }
  [[nodiscard]] DR_FUNCTION u32 reductions() const { return seat_.outputs * Width; }

  [[nodiscard]] DR_FUNCTION u32 columns() const {
    return 1U << static_cast<u32>(shape_.column_shift);
  }

  /// Returns how many of the team's lanes are in one wave.
  DR_FUNCTION u32 merge_within_wave(State (&states)[Width]) const {
    const u32 reach = smaller(columns() * seat_.lanes, platform::wave_width);
    DR_ROLLED for (u32 distance = columns(); distance < reach; distance *= 2) {
      DR_UNROLL for (State& state : states)
        state = merged_across<Reducer>(state, distance);
    }
    return larger(reach >> static_cast<u32>(shape_.column_shift), 1U);
  }

  template <class Finish>
  DR_FUNCTION void finish_within_wave(const State (&states)[Width], Factors (&factors)[Width],
                                      const Finish& finish) const {
    DR_UNROLL for (int i = 0; i < Width; ++i) {
      // Each lane has merged in its own order, and equal elements must get equal results.
      const State first_lanes =
          seat_.lanes == 1 ? states[i] : exchanged(states[i], seat_.lane * columns());
      factors[i] = finish(first_lanes, seat_.output, i, seat_.lane == 0);
    }
  }

  template <class Finish>
  DR_FUNCTION void meet_in_shared_memory(const State (&states)[Width], Factors (&factors)[Width],
                                         u32 lanes_in_wave, const Finish& finish) const {
    const u32 shift = shift_of(lanes_in_wave);
    const u32 waves = seat_.lanes >> shift;
    auto* const of_blocks =
        reinterpret_cast<State*>(platform::shared_memory() + inbox_header_bytes);
    State* const of_waves = of_blocks + blocks() * reductions();
    const u32 states_end = inbox_header_bytes + (blocks() + waves) * reductions() * sizeof(State);
    auto* const finished =
        reinterpret_cast<Factors*>(platform::shared_memory() + (states_end + 7) / 8 * 8);

    if ((seat_.lane & (lanes_in_wave - 1)) == 0) {
      DR_UNROLL for (u32 i = 0; i < Width; ++i)
        of_waves[(seat_.lane >> shift) * reductions() + i * seat_.outputs + seat_.output] =
            states[i];
    }
    Inbox<State>(cluster()).await_all_open();
    platform::barrier();
    DR_ROLLED for (bool sends = blocks() != 0, received = false;; sends = false, received = true) {
      merge_parts(received ? of_blocks : of_waves, received ? blocks() : waves, received,
                  [&](State state, u32 reduction) {
                    if (sends) {
                      DR_ROLLED for (u32 block = 0; block < blocks(); ++block)
                        Inbox<State>(cluster()).send(
                            platform::split_index() * reductions() + reduction, state, block);
                    } else {
                      const u32 element = reduction >> shift_of(seat_.outputs);
                      finished[reduction] = finish(state, reduction & (seat_.outputs - 1), element,
                                                   platform::split_index() == 0);
                    }
                  });
      if (!sends) break;
    }
    platform::barrier();
    DR_UNROLL for (u32 i = 0; i < Width; ++i)
      factors[i] = finished[i * seat_.outputs + seat_.output];
  }

  /// A few neighbouring threads merge the parts of each reduction, and the first of them calls
  /// `deliver(state, reduction)`. Waves that have no reduction do nothing.
  template <class Deliver>
  DR_FUNCTION void merge_parts(const State* table, u32 parts, bool is_inbox,
                               const Deliver& deliver) const {
    const auto shift = static_cast<u32>(shape_.helper_shift);
    const u32 helper = platform::thread_index() & ((1U << shift) - 1);
    const u32 into_wave = platform::thread_index() % platform::wave_width >> shift;
    DR_ROLLED for (u32 reduction = platform::thread_index() >> shift;
                   reduction - into_wave < reductions();
                   reduction += platform::block_threads() >> shift) {
      if (is_inbox) Inbox<State>(cluster()).await();
      const u32 own_parts = reduction < reductions() ? parts : 0;
      State state =
          helper < own_parts ? table[helper * reductions() + reduction] : Reducer::identity();
      DR_ROLLED for (u32 part = helper + (1U << shift); part < own_parts; part += 1U << shift)
        state = Reducer::merge(state, table[part * reductions() + reduction]);
      DR_ROLLED for (u32 distance = 1; distance < smaller(1U << shift, parts); distance *= 2)
        state = merged_across<Reducer>(state, distance);
      if (helper == 0 && own_parts != 0) deliver(state, reduction);
    }
  }

  const MapShape& shape_;
  Seat seat_;
};

}  // namespace dynreduce::kernels::gpu
