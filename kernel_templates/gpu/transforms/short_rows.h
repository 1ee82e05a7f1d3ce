// A whole transform of rows that are short and follow each other in memory. A thread that went
// along its own row would touch a cache line of its own with each access. So a block reads and
// writes its rows as one stretch, and they pass through shared memory.
//
// Four rows of 2 slots, and four threads (t):
//
//   from and to memory   [ t0 ][ t1 ][ t2 ][ t3 ][ t0 ][ t1 ][ t2 ][ t3 ]
//   reduced and mapped   [ t0 ][ t0 ][ t1 ][ t1 ][ t2 ][ t2 ][ t3 ][ t3 ]
#pragma once

#include "kernel_templates/gpu/transforms/meeting.h"

namespace dynreduce::kernels::gpu {

/// A team lies within a wave, and takes one round.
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
    const Seat seat(shape);
    const auto items = static_cast<u32>(shape.items);
    const u32 first_output = platform::block_index() * seat.outputs;
    const u32 rows = smaller<u32>(seat.outputs, shape.outputs - first_output);
    const auto start = static_cast<i64>(u64{first_output} * items * vector);
    const u32 end = seat.output < rows ? items : 0;
    const Own worker(bound, geometry, locate_output(geometry, first_output + seat.output),
                     DR_PER_LANE(seat.lanes), end);
    auto* const inputs = reinterpret_cast<Inputs*>(platform::shared_memory());
    auto* const results = reinterpret_cast<Results*>(
        platform::shared_memory() + (seat.outputs * items * sizeof(Inputs) + 15) / 16 * 16);
    const u32 row = seat.output * items;

    typename Own::Held held;
    platform::await_earlier_work();
    worker.template load<false, 1>(seat.lane, held);
    copy_in({bound.map.arrays[0], start, 0, geometry.arrays[0]}, rows * items, inputs);
    platform::barrier();
    DR_UNROLL for (u32 i = 0; i < loads; ++i) {
      const u32 item = seat.lane + i * seat.lanes;
      of_array<0>(held).at[i] =
          item < end ? inputs[row + item] : Inputs::filled_with(Reducer::filler);
    }

    typename Reducer::State states[1]{Reducer::identity()};
    worker.add(seat.lane, held, states, Reducer::parameters_of(bound));
    typename Mapper::Factors factors[1];
    Meeting<Mapper, 1>(shape, seat)
        .hold_in_wave(states, factors,
                      Finisher<Mapper, Geometry, 1>{bound, geometry, first_output});
    worker.map(seat.lane, held, factors, Mapper::parameters_of(bound),
               [&](u32 item, u32 /*offset*/, const Extent& /*extent*/, const Results& slot) {
                 results[row + item] = slot;
               });

    platform::barrier();
    const CursorOver<typename Mapper::Out> result(bound.map.arrays[Geometry::result], start, 0,
                                                  geometry.arrays[Geometry::result]);
    DR_UNROLL for (u32 i = 0; i < loads; ++i) {
      if (slot_number(i) < rows * items)
        result.store(slot_number(i) * vector, Extent{true, 0, 0}, results[slot_number(i)], false);
    }
  }

 private:
  template <class Element>
  using CursorOver = Cursor<Element, vector, false, false>;
  using Inputs = Slot<typename Mapper::Element, vector>;
  using Results = Slot<typename Mapper::Out, vector>;
  using Extent = SlotExtent<u32, vector, false>;

  DR_FUNCTION static u32 slot_number(u32 turn) {
    return platform::thread_index() + turn * platform::block_threads();
  }

  DR_FUNCTION static void copy_in(const CursorOver<typename Mapper::Element>& input, u32 slots,
                                  Inputs* to) {
    u32 offsets[loads];
    Extent extents[loads];
    DR_UNROLL for (u32 i = 0; i < loads; ++i) {
      offsets[i] = slot_number(i) * vector;
      extents[i] = {slot_number(i) < slots, 0, 0};
    }
    Inputs loaded[loads];
    input.template load<false>(offsets, extents, 0, loaded);
    DR_UNROLL for (u32 i = 0; i < loads; ++i) {
      if (extents[i].wanted) to[slot_number(i)] = loaded[i];
    }
  }
};

}  // namespace dynreduce::kernels::gpu
