// Each output's elements lie close together. A block copies a span that holds many outputs' worth
// flat into shared memory, and reduces them there, where no access pattern wastes bandwidth.
// The layered variants copy a few such spans, which lie far apart and need not be aligned alike.
// An array whose strides differ from the span's is not copied, but gathered from where it is. One
// that is constant along a run, or fixed from one output to the next, takes fewer loads.
//
// The lengths of 4 points of 3 floats each:
//
//   copied as 3 slots    [ x0 y0 z0 x1 ][ y1 z1 x2 y2 ][ z2 x3 y3 z3 ]
//   read by 4 threads     (   t0   )(   t1    )(   t2    )(   t3   )
#pragma once

#include "kernel_templates/gpu/combine.h"
#include "kernel_templates/gpu/inputs.h"
#include "kernel_templates/gpu/spans.h"
#include "kernel_templates/ops/operation.h"

namespace dynreduce::kernels::gpu {

template <class Config>
struct StagedKernel {
  using Reducer = typename Config::Reducer;
  using Geometry = WithArrays<StagedGeometry, Reducer::arrays>;
  using Array = typename Geometry::Array;
  using Element = typename Reducer::Element;
  using Index = typename Reducer::Index;
  using Parameters = typename Reducer::Parameters;
  using State = typename Reducer::State;
  static constexpr int vector = Config::vector;
  static constexpr bool layered = Config::irregular;
  using Source = Inputs<Reducer, vector>;
  using Offset = typename Source::Offset;
  using Spot = typename Source::Spot;

  /// With 8 reads of shared memory at a time, a team takes one output. With 4, a thread takes
  /// several side by side, which then share the work of counting and addressing.
  static constexpr int reads = Config::loads;
  static constexpr int abreast = reads == 4 ? short_outputs : 1;

  DR_FUNCTION static void run(const typename Reducer::Bound& bound, const Geometry& geometry) {
    const Source input(bound, geometry);
    const auto span = span_of_block<Index, Source>(geometry);
    // Where the span starts in each array, or in its copy.
    Near origin;
    Stretch stretches[Reducer::arrays]{};
    each_array<Reducer::arrays>([&]<int J>() {
      Index start = part_of<J>(span.offset);
      if constexpr (Reducer::arrays > 1) start += static_cast<Index>(geometry.arrays[J].start);
      if constexpr (is_staged<J>) {
        const u32 shift = layered ? 0 : input.template of<J>().phase_of(start) % vector;
        stretches[J] = {start - shift, layered ? static_cast<u32>(geometry.layered_slots)
                                               : (shift + span.width + vector - 1) / vector};
        start = shift;
      }
      part_of<J>(origin) = start;
    });
    platform::await_earlier_work();
    stage(geometry, input, stretches);
    platform::barrier();

    const u32 lane_shift = abreast == 1 ? static_cast<u32>(geometry.lane_shift) : 0;
    const u32 lanes = 1U << lane_shift;
    const u32 lane = platform::thread_index() & (lanes - 1);
    const u32 teams = platform::block_threads() >> lane_shift;
    // A wave stays together, since its lanes exchange states.
    const u32 team_in_wave = platform::thread_index() % platform::wave_width >> lane_shift;
    DR_ROLLED for (u32 first = platform::thread_index() >> lane_shift;
                   first - team_in_wave < span.outputs; first += abreast * teams) {
      Spot places[abreast];
      Source::locate(geometry, geometry.outputs, &Array::outputs, first, teams, places);
      Outputs outputs;
      DR_UNROLL for (u32 i = 0; i < abreast; ++i) {
        const Near start =
            first + i * teams < span.outputs ? static_cast<Near>(places[i].offset) : Near{};
        outputs.starts[i] = origin + start + static_cast<Near>(Source::first_offset(geometry));
        outputs.states[i] = Reducer::identity();
      }
      add_runs(geometry, input, lane, lanes, Reducer::parameters_of(bound), outputs);
      if (abreast == 1 && lanes > 1)
        outputs.states[0] = merge_in_wave<Reducer, 4>(outputs.states[0], lanes);
      if (lane == 0) store(bound, geometry, span, first, teams, outputs.states);
    }
  }

  // Clang 15 checks access to these from where PerArray uses them, so they cannot be private.
  template <int J>
  using SlotOf = Slot<typename Reducer::template ElementOf<J>, vector>;
  template <int J>
  struct LoadedOf {
    SlotOf<J> slots[staging_loads];
  };

 private:
  template <int J>
  static constexpr bool is_staged = Reducer::template reading<J> == Reading::contiguous;
  /// An offset that the reading of items needs. For one array, that is always in shared memory.
  using Near = If<Reducer::arrays == 1, u32, Offset>;

  /// What is copied of one array.
  struct Stretch {
    Index offset;
    u32 slots;
  };

  struct Outputs {
    Near starts[abreast];
    State states[abreast];
  };

  template <int J>
  DR_FUNCTION static u8* copy_of(const Geometry& geometry) {
    if constexpr (Reducer::arrays > 1) {
      return platform::shared_memory() + static_cast<u32>(geometry.arrays[J].shared_offset);
    }
    return platform::shared_memory();
  }

  template <int J>
  DR_FUNCTION static auto value_at(const Geometry& geometry, const Source& input, Near offset) {
    if constexpr (is_staged<J>) {
      using Own = typename Reducer::template ElementOf<J>;
      return widen(
          reinterpret_cast<const Own*>(copy_of<J>(geometry))[static_cast<u32>(part_of<J>(offset))]);
    } else {
      return input.template of<J>().single_if(true, part_of<J>(offset)).value(0);
    }
  }

  /// Each round loads from every array before it stores any slot, so it waits for memory once.
  DR_FUNCTION static void stage(const Geometry& geometry, const Source& input,
                                const Stretch (&stretches)[Reducer::arrays]) {
    const u32 threads = platform::block_threads();
    u32 most_slots = 0;
    DR_UNROLL for (const Stretch& stretch : stretches)
      most_slots = larger(most_slots, stretch.slots);
    DR_ROLLED for (u32 first = platform::thread_index(); first < most_slots;
                   first += staging_loads * threads) {
      Spot places[staging_loads];
      if constexpr (layered)
        Source::locate(geometry, geometry.layers, &Array::layers, first, threads, places);
      PerArray<LoadedOf, Reducer::arrays> loaded;
      each_array<Reducer::arrays>([&]<int J>() {
        if constexpr (is_staged<J>) {
          Round<Index, staging_loads> round;
          DR_UNROLL for (u32 i = 0; i < staging_loads; ++i) {
            round.offsets[i] = stretches[J].offset + (layered ? part_of<J>(places[i].offset)
                                                              : (first + i * threads) * vector);
            round.wanted[i] = first + i * threads < stretches[J].slots;
          }
          if constexpr (layered) {
            input.template of<J>().load(round, of_array<J>(loaded).slots);
          } else {
            input.template of<J>().load_aligned(round, of_array<J>(loaded).slots);
          }
        }
      });
      each_array<Reducer::arrays>([&]<int J>() {
        if constexpr (is_staged<J>) {
          auto* const staged = reinterpret_cast<SlotOf<J>*>(copy_of<J>(geometry));
          DR_UNROLL for (u32 i = 0; i < staging_loads; ++i) {
            if (first + i * threads < stretches[J].slots)
              staged[first + i * threads] = of_array<J>(loaded).slots[i];
          }
        }
      });
    }
  }

  DR_FUNCTION static void add_runs(const Geometry& geometry, const Source& input, u32 lane,
                                   u32 lanes, Parameters parameters, Outputs& outputs) {
    const auto length = static_cast<u32>(geometry.run_length);
    Spot start{};
    DR_ROLLED for (u32 run = 1;; ++run) {
      u32 item = lane;
      if constexpr (reads > 4) {
        DR_ROLLED for (; item + (reads - 1) * lanes < length; item += reads * lanes) {
          add_items<reads, true>(geometry, input, start, item, lanes, parameters, outputs);
        }
      } else if (length == 2) {
        add_items<2, true>(geometry, input, start, item, lanes, parameters, outputs);
        item = length;
      }
      DR_ROLLED for (; item < length; item += 4 * lanes) {
        add_items<4, false>(geometry, input, start, item, lanes, parameters, outputs);
      }
      if (run == static_cast<u32>(geometry.runs)) return;
      start = spot_at<Source, Index>(geometry, geometry.run_walk, &Array::run_walk, run);
    }
  }

  /// An absent item is read from the start of its run, so that reading needs no branch.
  template <int Items, bool AllPresent>
  DR_FUNCTION static void add_items(const Geometry& geometry, const Source& input, Spot run,
                                    u32 first, u32 lanes, Parameters parameters, Outputs& outputs) {
    lanes = DR_IN_ORDER(lanes);
    const auto along_run = [&](u32 items) {
      return static_cast<Near>(
          Source::distance(geometry, geometry.run_stride, &Array::run_stride, items));
    };
    const auto position_stride = static_cast<Index>(geometry.position_stride);
    constexpr u64 filler = Reducer::filler;
    typename Reducer::Value values[Items];
    DR_UNROLL for (int output = 0; output < abreast; ++output) {
      RisingTile<typename Reducer::Value, Index, Items, 1, true> tile(
          static_cast<Index>(geometry.input.first_position) + run.tag + first * position_stride,
          lanes * position_stride);
      DR_UNROLL for (u32 i = 0; i < Items; ++i) {
        const bool present =
            AllPresent || i == 0 || first + i * lanes < static_cast<u32>(geometry.run_length);
        const Near offset =
            outputs.starts[output] +
            (static_cast<Near>(run.offset) + (present ? along_run(first + i * lanes) : Near{}));
        if constexpr (Reducer::arrays == 1) {
          const auto value = value_at<0>(geometry, input, offset);
          tile.values[i] = present ? value : widen_bits<Element>(filler);
        } else {
          each_array<Reducer::arrays>([&]<int J>() {
            constexpr Reading reading = Reducer::template reading<J>;
            if (reading == Reading::constant && i > 0) {
              of_array<J>(values[i]) = of_array<J>(values[0]);
            } else if (reading != Reading::fixed || output == 0) {
              of_array<J>(values[i]) = value_at<J>(geometry, input, offset);
            }
          });
          tile.values[i] = values[i];
        }
        tile.present[i] = Reducer::padded || present;
      }
      if (take_constant_mask(tile))
        outputs.states[output] =
            DR_IN_ORDER(Reducer::add(outputs.states[output], tile, parameters));
    }
  }

  /// Tells whether a mask that is constant along the run selects it, and leaves the tile as if it
  /// did. One test then takes the place of one for each item.
  DR_FUNCTION static bool take_constant_mask(auto& tile) {
    if constexpr (Source::has_constant_mask) {
      constexpr int mask = Reducer::Settings::mask_array;
      constexpr bool inverted = Reducer::Settings::mask_is_inverted;
      const bool selects = (of_array<mask>(tile.values[0]) == 0) == inverted;
      DR_UNROLL for (auto& values : tile.values)
        of_array<mask>(values) = inverted ? 0 : 1;
      return selects;
    }
    return true;
  }

  DR_FUNCTION static void store(const typename Reducer::Bound& bound, const Geometry& geometry,
                                const Span<Index, Offset>& span, u32 first, u32 step,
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
