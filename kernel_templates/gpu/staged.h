// Each output's elements lie close together. A block copies a span that holds many outputs' worth
// flat into shared memory, and reduces them there, where no access pattern wastes bandwidth.
// The ragged variants copy a few such spans, which lie far apart and need not be aligned alike.
#pragma once

#include "kernel_templates/gpu/combine.h"
#include "kernel_templates/gpu/input.h"
#include "kernel_templates/gpu/spans.h"
#include "kernel_templates/ops/operation.h"

namespace dynreduce::kernels::gpu {

template <class Config>
struct StagedKernel {
  using Geometry = StagedGeometry;
  using Reducer = typename Config::Reducer;
  using Element = typename Reducer::Element;
  using Index = typename Reducer::Index;
  using Parameters = typename Reducer::Parameters;
  using State = typename Reducer::State;
  static constexpr int vector = Config::vector;
  using Source = Input<Reducer, vector>;

  /// With 8 reads of shared memory at a time, a team takes one output. With 4, a thread takes
  /// several side by side, which then share the work of counting and addressing.
  static constexpr int reads = Config::loads;
  static constexpr int abreast = reads == 4 ? short_outputs : 1;

  DR_FUNCTION static void run(const typename Reducer::Bound& bound, const Geometry& geometry) {
    const Source input(bound.buffers, geometry.input);
    const auto span = span_of_block<Index>(geometry.spans);
    const u32 lead = Config::ragged ? 0 : input.phase_of(span.offset) % vector;
    const u32 slots = Config::ragged ? static_cast<u32>(geometry.layered_slots)
                                     : (lead + span.width + vector - 1) / vector;
    platform::await_earlier_work();
    stage(geometry, input, span.offset - lead, slots);
    platform::barrier();

    const u32 lane_shift = abreast == 1 ? static_cast<u32>(geometry.lane_shift) : 0;
    const u32 lanes = 1U << lane_shift;
    const u32 lane = platform::thread_index() & (lanes - 1);
    const u32 teams = platform::block_threads() >> lane_shift;
    // A wave stays together, since its lanes exchange states.
    const u32 team_in_wave = platform::thread_index() % platform::wave_width >> lane_shift;
    DR_ROLLED for (u32 first = platform::thread_index() >> lane_shift;
                   first - team_in_wave < span.outputs; first += abreast * teams) {
      Place<Index> places[abreast];
      locate<Index>(geometry.outputs, first, teams, places);
      Outputs outputs;
      DR_UNROLL for (u32 i = 0; i < abreast; ++i) {
        const u32 start = first + i * teams < span.outputs ? static_cast<u32>(places[i].offset) : 0;
        outputs.starts[i] = lead + start + static_cast<u32>(geometry.input.first_offset);
        outputs.states[i] = Reducer::identity();
      }
      add_runs(geometry, lane, lanes, Reducer::parameters_of(bound), outputs);
      if (abreast == 1 && lanes > 1)
        outputs.states[0] = merge_in_wave<Reducer, 4>(outputs.states[0], lanes);
      if (lane == 0) store(bound, geometry, span, first, teams, outputs.states);
    }
  }

 private:
  struct Outputs {
    u32 starts[abreast];
    State states[abreast];
  };

  DR_FUNCTION static void stage(const Geometry& geometry, const Source& input, Index offset,
                                u32 count) {
    auto* const staged = reinterpret_cast<typename Source::Loaded*>(platform::shared_memory());
    const u32 threads = platform::block_threads();
    DR_ROLLED for (u32 first = platform::thread_index(); first < count;
                   first += staging_loads * threads) {
      Place<Index> places[staging_loads];
      if constexpr (Config::ragged) locate<Index>(geometry.layers, first, threads, places);
      Round<Index, staging_loads> round;
      DR_UNROLL for (u32 i = 0; i < staging_loads; ++i) {
        round.offsets[i] =
            offset + (Config::ragged ? places[i].offset : (first + i * threads) * vector);
        round.wanted[i] = first + i * threads < count;
      }
      typename Source::Loaded slots[staging_loads];
      if constexpr (Config::ragged) {
        input.load(round, slots);
      } else {
        input.load_aligned(round, slots);
      }
      DR_UNROLL for (u32 i = 0; i < staging_loads; ++i) {
        if (round.wanted[i]) staged[first + i * threads] = slots[i];
      }
    }
  }

  DR_FUNCTION static void add_runs(const Geometry& geometry, u32 lane, u32 lanes,
                                   Parameters parameters, Outputs& outputs) {
    const auto length = static_cast<u32>(geometry.run_length);
    Place<Index> start{0, 0};
    DR_ROLLED for (u32 run = 1;; ++run) {
      u32 item = lane;
      if constexpr (reads > 4) {
        DR_ROLLED for (; item + (reads - 1) * lanes < length; item += reads * lanes) {
          add_items<reads, true>(geometry, start, item, lanes, parameters, outputs);
        }
      } else if (length == 2) {
        add_items<2, true>(geometry, start, item, lanes, parameters, outputs);
        item = length;
      }
      DR_ROLLED for (; item < length; item += 4 * lanes) {
        add_items<4, false>(geometry, start, item, lanes, parameters, outputs);
      }
      if (run == static_cast<u32>(geometry.runs)) return;
      start = locate<Index>(geometry.run_walk, run);
    }
  }

  /// An absent item is read from the start of its run, so that reading needs no branch.
  template <int Items, bool AllPresent>
  DR_FUNCTION static void add_items(const Geometry& geometry, Place<Index> run, u32 first,
                                    u32 lanes, Parameters parameters, Outputs& outputs) {
    const auto* const staged = reinterpret_cast<const Element*>(platform::shared_memory());
    lanes = DR_IN_ORDER(lanes);
    const auto stride = static_cast<u32>(geometry.run_stride);
    const auto position_stride = static_cast<Index>(geometry.position_stride);
    constexpr u64 filler = Reducer::filler;
    DR_UNROLL for (int output = 0; output < abreast; ++output) {
      RisingTile<typename Reducer::Value, Index, Items, 1, true> tile(
          static_cast<Index>(geometry.input.first_position) + run.tag + first * position_stride,
          lanes * position_stride);
      DR_UNROLL for (u32 i = 0; i < Items; ++i) {
        const bool present =
            AllPresent || i == 0 || first + i * lanes < static_cast<u32>(geometry.run_length);
        const u32 offset =
            static_cast<u32>(run.offset) + (present ? first * stride + i * (lanes * stride) : 0);
        const auto value = widen(staged[outputs.starts[output] + offset]);
        tile.values[i] = present ? value : widen_bits<Element>(filler);
        tile.present[i] = Reducer::padded || present;
      }
      outputs.states[output] = DR_IN_ORDER(Reducer::add(outputs.states[output], tile, parameters));
    }
  }

  DR_FUNCTION static void store(const typename Reducer::Bound& bound, const Geometry& geometry,
                                const Span<Index>& span, u32 first, u32 step,
                                State (&states)[abreast]) {
    if (abreast > 1 && Reducer::stores_plainly(bound, geometry.map)) {
      DR_UNROLL for (u32 i = 0; i < abreast; ++i) {
        const u32 output = first + i * step;
        const State state[] = {states[i]};
        if (output < span.outputs)
          Reducer::store_pack(state, bound, geometry.map.totals, span.first_output + output);
      }
      return;
    }
    DR_ROLLED for (u32 i = 0; i < abreast && first + i * step < span.outputs; ++i) {
      Reducer::store(states[0], bound, geometry.map, span.first_output + first + i * step);
      DR_UNROLL for (int next = 1; next < abreast; ++next)
        states[next - 1] = states[next];
    }
  }
};

}  // namespace dynreduce::kernels::gpu
