// A whole transform of reductions that are short and follow each other in memory. A thread that
// went along its own row would touch a cache line of its own with each access. So a block reads and
// writes its rows as one stretch, and they pass through shared memory.
//
// Four rows of 2 slots, and four threads (t):
//
//   from and to memory   [ t0 ][ t1 ][ t2 ][ t3 ][ t0 ][ t1 ][ t2 ][ t3 ]
//   reduced and mapped   [ t0 ][ t0 ][ t1 ][ t1 ][ t2 ][ t2 ][ t3 ][ t3 ]
//
// Where a slot is one element, the reductions may have any length, and lie among each other.
#pragma once

#include "kernel_templates/gpu/transforms/meeting.h"
#include "kernel_templates/gpu/transforms/stretch.h"

namespace dynreduce::kernels::gpu {

/// A team lies within a wave, and holds a whole reduction.
template <class Config>
struct TransformShortRows {
  using Mapper = typename Config::Mapper;
  using Reducer = typename Config::Reducer;
  using Own = Worker<Config, u32, false>;
  using Geometry = typename Own::Geometry;
  static constexpr int loads = Config::loads;
  static constexpr int vector = Config::vector;

  DR_FUNCTION static void run(const typename Mapper::Bound& bound, const Geometry& geometry) {
    const MapShape& shape = geometry.shape;
    const u32 line = divide(platform::block_index(), shape.by_splits);
    const u32 into_line = (platform::block_index() - line * static_cast<u32>(shape.splits)) *
                          static_cast<u32>(shape.block_outputs);
    const u32 first_output = DR_PER_LANE(line * static_cast<u32>(shape.line_outputs) + into_line);
    const u32 outputs = smaller<u32>(shape.block_outputs, shape.line_outputs - into_line);
    const u32 elements = DR_PER_LANE(outputs * static_cast<u32>(shape.items) * vector);
    const auto start = locate_output(geometry, first_output);
    const Inputs inputs(bound.map.arrays[0], start.of[0], elements, platform::shared_memory());
    const Results results(bound.map.arrays[Geometry::result], start.of[Geometry::result], elements,
                          platform::shared_memory() + Inputs::room_for(elements));
    const Seat seat(shape);

    platform::await_earlier_work();
    DR_ROLLED for (u32 done = 0;;) {
      const bool exists = done + seat.output < outputs;
      const u32 end = exists ? static_cast<u32>(shape.items) : 0;
      const auto place = locate_output(geometry, first_output + done + seat.output);
      const Own worker(bound, geometry, place, DR_PER_LANE(seat.lanes), end);
      // The input and the result have the same strides within a stretch.
      const auto row = static_cast<u32>(place.of[0] - start.of[0]);

      typename Own::Held held;
      worker.template load<false, 1>(DR_IN_ORDER(seat.lane), held);
      if (done == 0) {
        inputs.template copy_in<vector == 1 ? 4 : loads>();
        platform::barrier();
      }
      read(geometry, inputs, row, seat, end, of_array<0>(held).at);

      typename Reducer::State states[1]{Reducer::identity()};
      worker.add(seat.lane, held, states, Reducer::parameters_of(bound));
      const Finisher<Mapper, Geometry, 1> finish{bound, geometry, first_output + done};
      typename Mapper::Factors factors[1];
      Meeting<Mapper, 1>(shape, seat)
          .hold_in_wave(states, factors, [&](auto state, u32 in_block, u32 element, bool leads) {
            return exists ? finish(state, in_block, element, leads) : typename Mapper::Factors{};
          });
      worker.map(DR_IN_ORDER(seat.lane), held, factors, Mapper::parameters_of(bound),
                 [&](u32 /*item*/, u32 offset, const auto& /*extent*/, const auto& slot) {
                   results.set_slot(row + offset, slot);
                 });
      done += seat.outputs;
      if (vector > 1 || done >= outputs) break;
    }
    platform::barrier();
    results.copy_out();
  }

 private:
  using Inputs = Stretch<typename Mapper::Element, vector>;
  using Results = Stretch<typename Mapper::Out, vector>;
  using Loaded = Slot<typename Mapper::Element, vector>;

  DR_FUNCTION static void read(const Geometry& geometry, const Inputs& inputs, u32 row,
                               const Seat& seat, u32 end, Loaded (&slots)[loads]) {
    constexpr int group = divisor_up_to(8, loads);
    DR_UNROLL for (u32 done = 0; done < loads; done += group) {
      MapPlace<u32, Geometry::channels> places[group];
      const u32 first = DR_IN_ORDER(seat.lane + done * seat.lanes);
      locate_items<(vector > 1)>(geometry, first, seat.lanes, places);
      DR_UNROLL for (u32 i = 0; i < group; ++i) {
        slots[done + i] = first + i * seat.lanes < end ? inputs.slot(row + places[i].of[0])
                                                       : Loaded::filled_with(Reducer::filler);
      }
    }
  }
};

}  // namespace dynreduce::kernels::gpu
