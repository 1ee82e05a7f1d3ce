// The second stage of a transform in any layout, one element at a time.
#pragma once

#include "kernel_templates/common/map_walk.h"
#include "kernel_templates/platform/host_vectors.h"

namespace dynreduce::kernels::cpu {

template <class Config>
struct MapGeneral {
  using Mapper = typename Config::Mapper;
  using Geometry = MapGeometry<Mapper::arrays, true>;

  DR_FUNCTION static void run(const typename Mapper::Bound& bound, const Geometry& geometry,
                              u32 task) {
    const MapShape& shape = geometry.shape;
    const u64 split = task % shape.fast_blocks;
    const u64 first = task / shape.fast_blocks << shape.column_shift;
    const u64 last = smaller(first + (u64{1} << shape.column_shift), shape.outputs);
    const MapParameters parameters = Mapper::parameters_of(bound);
    for (u64 output = first; output < last; ++output) {
      const auto state = Mapper::stored_state(bound, output);
      if (split == 0 && Mapper::wants_statistics(bound))
        write_statistics_of<Mapper>(state, bound, geometry, output);
      if constexpr (Mapper::maps_elements) {
        const auto factors = Mapper::prepare(state, bound, geometry.statistics.totals);
        const auto origin = locate_output(geometry, output);
        const u64 end = smaller((split + 1) * shape.items_per_split, shape.items);
        for (u64 item = split * shape.items_per_split; item < end; ++item) {
          MapPlace<u64, Geometry::channels> places[1];
          locate_items(geometry, item, u64{0}, places);
          const auto offset = [&](int j) DR_LAMBDA {
            return origin.of[j] + static_cast<i64>(places[0].of[j]);
          };
          typename Mapper::Values values;
          each_array<Mapper::arrays>([&]<int J>() DR_LAMBDA {
            of_array<J>(values) = widen(static_cast<const typename Mapper::template ElementOf<J>*>(
                bound.map.arrays[J])[offset(J)]);
          });
          static_cast<typename Mapper::Out*>(
              const_cast<void*>(bound.map.arrays[Geometry::result]))[offset(Geometry::result)] =
              to_output<typename Mapper::Out, Mapper::conversion>(
                  Mapper::apply(factors, values, parameters, true));
        }
      }
    }
  }
};

}  // namespace dynreduce::kernels::cpu
