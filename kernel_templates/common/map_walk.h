// The two walks of map_geometry.h.
#pragma once

#include "kernel_templates/common/map_geometry.h"
#include "kernel_templates/common/walk.h"
#include "kernel_templates/maps/mapper.h"

namespace dynreduce::kernels {

template <class Offset, int Channels>
struct MapPlace {
  Offset of[Channels];
};

template <class Index, class Geometry>
DR_FUNCTION MapPlace<i64, Geometry::channels> locate_output(const Geometry& geometry,
                                                            Index output) {
  MapPlace<i64, Geometry::channels> place;
  DR_UNROLL for (int j = 0; j < Geometry::channels; ++j)
    place.of[j] = static_cast<i64>(u64{output} * geometry.output_strides[j]);
  DR_ROLLED for (u32 axis = 0; axis < static_cast<u32>(geometry.shape.outer_axes[0]); ++axis) {
    output = divide(output, geometry.outer[axis].inner_length);
    DR_UNROLL for (int j = 0; j < Geometry::channels; ++j)
      place.of[j] += static_cast<i64>(u64{output} * geometry.outer[axis].jumps[j]);
  }
  return place;
}

/// Of the items first, first + step and so on. The offsets wrap round, so they count as signed.
/// Flat promises that the walk has at most one axis.
template <bool Flat = false, class Index, int N, class Geometry>
DR_FUNCTION void locate_items(const Geometry& geometry, Index first, Index step,
                              MapPlace<Index, Geometry::channels> (&places)[N]) {
  Index counters[N];
  DR_UNROLL for (u32 i = 0; i < N; ++i) {
    counters[i] = first + i * step;
    DR_UNROLL for (int j = 0; j < Geometry::channels; ++j)
      places[i].of[j] = counters[i] * static_cast<Index>(geometry.item_strides[j]);
  }
  if constexpr (Flat) return;
  DR_ROLLED for (u32 axis = 0; axis < static_cast<u32>(geometry.shape.outer_axes[1]); ++axis) {
    const auto& outer = geometry.outer[static_cast<u32>(geometry.shape.outer_axes[0]) + axis];
    DR_UNROLL for (int i = 0; i < N; ++i) {
      counters[i] = divide(counters[i], outer.inner_length);
      DR_UNROLL for (int j = 0; j < Geometry::channels; ++j)
        places[i].of[j] += counters[i] * static_cast<Index>(outer.jumps[j]);
    }
  }
}

/// Writes the statistics of the reduction with this number. Only a function without a map looks at
/// the origin, and for that the outputs are the reductions, in slots of `width`.
template <class Mapper, class Index, class Geometry>
DR_FUNCTION void write_statistics_of(typename Mapper::State state,
                                     const typename Mapper::Bound& bound, const Geometry& geometry,
                                     Index number, u32 width = 1) {
  Origin<Mapper::arrays> origin{{}, 0};
  if constexpr (!Mapper::maps_elements) {
    const auto place = locate_output(geometry, number / width);
    DR_UNROLL for (int j = 0; j < Mapper::arrays; ++j)
      origin.offsets[j] =
          place.of[j] + static_cast<i64>(number % width) * geometry.arrays[j].along_slot;
    origin.stride = geometry.shape.class_stride;
  }
  const auto& map = geometry.statistics;
  Index place = number;
  if (map.packed == 0) place = locate(map.walk, number).offset;
  Mapper::write_statistics(state, bound, map.totals, static_cast<SignedOf<Index>>(place), origin);
}

}  // namespace dynreduce::kernels
