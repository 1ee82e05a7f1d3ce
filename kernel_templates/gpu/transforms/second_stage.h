// Maps the elements with the states that a first stage has left in the workspace. No thread needs
// another, so any number of blocks share a reduction. They go backwards through memory, since the
// cache holds what the first stage read last.
//
// Two groups of 8 channels, last in memory, with slots of 4 elements:
//
//   pixel 0   [ t0: group 0 ][ t1: group 0 ][ t2: group 1 ][ t3: group 1 ]
//   pixel 1   [ t0: group 0 ][ t1: group 0 ][ t2: group 1 ][ t3: group 1 ]
#pragma once

#include "kernel_templates/gpu/transforms/worker.h"

namespace dynreduce::kernels::gpu {

template <class Config, bool Across>
struct SecondStageKernel {
  using Mapper = typename Config::Mapper;
  using Index = typename Config::Reducer::Index;
  using Own = Worker<Config, Index, Across>;
  using Geometry = typename Own::Geometry;
  static constexpr int width = Own::width;

  DR_FUNCTION static void run(const typename Mapper::Bound& bound, const Geometry& geometry) {
    // The grid may have more blocks than there is work for.
    const u64 block =
        u64{platform::split_index()} * platform::grid_blocks() + platform::block_index();
    platform::await_earlier_work();
    if constexpr (Mapper::maps_elements) map_block(bound, geometry, block);

    const u64 reduction = block * platform::block_threads() + platform::thread_index();
    if (Mapper::wants_statistics(bound) && reduction < geometry.shape.reductions) {
      write_statistics_of<Mapper>(Mapper::stored_state(bound, reduction), bound, geometry,
                                  static_cast<Index>(reduction));
    }
  }

 private:
  DR_FUNCTION static void map_block(const typename Mapper::Bound& bound, const Geometry& geometry,
                                    u64 block) {
    const MapShape& shape = geometry.shape;
    if (block >= shape.blocks) return;
    const Seat seat(shape);
    const auto backwards = static_cast<Index>(shape.blocks - 1 - block);
    const Index slow = divide(backwards, shape.fast_divisor);
    const Index fast = backwards - slow * static_cast<Index>(shape.fast_blocks);
    const Index output = (shape.outputs_first != 0 ? fast : slow) * seat.outputs + seat.output;
    if (output >= static_cast<Index>(shape.outputs)) return;
    const Index start =
        (shape.outputs_first != 0 ? slow : fast) * static_cast<Index>(shape.items_per_split);
    const Index end = smaller<Index>(start + shape.items_per_split, shape.items);
    const auto place = locate_output(geometry, output);
    const Own worker(bound, geometry, place, DR_PER_LANE(seat.lanes), end);

    typename Own::Held held;
    Index item = start + seat.lane;
    worker.template load<true>(item, held);
    typename Mapper::Factors factors[width];
    DR_UNROLL for (int i = 0; i < width; ++i) {
      factors[i] = Mapper::prepare(Mapper::stored_state(bound, place.of[Geometry::counter] + i),
                                   bound, geometry.statistics.totals);
    }
    DR_ROLLED for (;;) {
      worker.map_and_store(item, held, factors, Mapper::parameters_of(bound), true);
      item += Config::loads * seat.lanes;
      if (item >= end) break;
      worker.template load<true>(item, held);
    }
  }
};

template <class Config>
using MapAlong = SecondStageKernel<Config, false>;
template <class Config>
using MapAcross = SecondStageKernel<Config, true>;

}  // namespace dynreduce::kernels::gpu
