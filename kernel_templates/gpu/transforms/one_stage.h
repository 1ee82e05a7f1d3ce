// A whole transform in one launch. A team of threads reads a reduction's elements in rounds, merges
// its states, and maps the elements. The last round is still in registers then. The first ones may
// wait on a shelf in shared memory. Any others are read again, the latest first, since the cache is
// likeliest to have those.
//
// A row of 32 floats, with a team of 2 threads (t), slots of 4 elements, and rounds of 2 loads:
//
//   round 0   [ t0: 0-3   ][ t1: 4-7   ][ t0: 8-11  ][ t1: 12-15 ]   read twice
//   round 1   [ t0: 16-19 ][ t1: 20-23 ][ t0: 24-27 ][ t1: 28-31 ]   read once
//
// Across an outer axis, a slot has 4 columns, and its thread has a state for each:
//
//   row 0     [ t0: columns 0-3 ][ t1: columns 4-7 ]
//   row 1     [ t2: columns 0-3 ][ t3: columns 4-7 ]                 t0 + t2 -> columns 0-3
#pragma once

#include "kernel_templates/gpu/transforms/meeting.h"
#include "kernel_templates/gpu/transforms/shelf.h"

namespace dynreduce::kernels::gpu {

template <class Config, bool Across>
struct OneStageKernel {
  using Mapper = typename Config::Mapper;
  using Reducer = typename Config::Reducer;
  using Own = Worker<Config, u32, Across>;
  using Geometry = typename Own::Geometry;
  using State = typename Reducer::State;
  using Factors = typename Mapper::Factors;
  static constexpr int width = Own::width;

  DR_FUNCTION static void run(const typename Mapper::Bound& bound, const Geometry& geometry) {
    const MapShape& shape = geometry.shape;
    const Seat seat(shape);
    const u32 first_output = platform::block_index() * seat.outputs;
    const u32 output = first_output + seat.output;
    const auto outputs = static_cast<u32>(shape.outputs);
    const u32 start =
        DR_PER_LANE(platform::split_index() * static_cast<u32>(shape.items_per_split));
    const u32 end = smaller<u32>(start + shape.items_per_split, shape.items);
    const Own worker(bound, geometry, locate_output(geometry, output), DR_PER_LANE(seat.lanes),
                     output < outputs ? end : 0);
    const Meeting<Mapper, width> meeting(shape, seat);
    meeting.announce();
    const u32 round_items = DR_PER_LANE(Config::loads * seat.lanes);
    const Shelf<Own> shelf(shape);

    State states[width];
    DR_UNROLL for (State& state : states)
      state = Reducer::identity();
    typename Own::Held held;
    platform::await_earlier_work();
    u32 round = 0;
    const auto first_item = [&] { return start + round * round_items + seat.lane; };
    DR_ROLLED for (;; ++round) {
      worker.template load<false>(first_item(), held);
      worker.add(first_item(), held, states, Reducer::parameters_of(bound));
      if (start + (round + 1) * round_items >= end) break;
      if (Mapper::maps_elements && shelf.has(round)) shelf.put(round, held);
    }

    Factors factors[width];
    meeting.hold(states, factors, Finisher<Mapper, Geometry, width>{bound, geometry, first_output});

    if constexpr (Mapper::maps_elements) {
      const bool rereads = round > 0 && !shelf.has(round - 1);
      DR_ROLLED for (;;) {
        worker.map_and_store(first_item(), held, factors, Mapper::parameters_of(bound), rereads);
        if (round-- == 0) break;
        if (shelf.has(round)) {
          shelf.take(round, held);
        } else {
          worker.template load_among<true, Shelf<Own>::arrays>(first_item(), held);
        }
        worker.template load_among<true, ~Shelf<Own>::arrays>(first_item(), held);
      }
    }
  }
};

template <class Config>
using TransformAlong = OneStageKernel<Config, false>;
template <class Config>
using TransformAcross = OneStageKernel<Config, true>;

}  // namespace dynreduce::kernels::gpu
