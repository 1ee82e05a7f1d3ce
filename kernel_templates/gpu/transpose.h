// Short reductions whose outputs are stored in another order than their inputs. A block takes a
// patch of outputs, reads with its threads along the input, and writes with them along the output.
//
// A patch of 2 x 3 outputs, and the thread that handles each:
//
//   reads, along the input    t0 t1 t2        writes, along the output    t0 t2 t4
//                             t3 t4 t5                                    t1 t3 t5
#pragma once

#include "kernel_templates/common/walk.h"
#include "kernel_templates/gpu/inputs.h"
#include "kernel_templates/ops/operation.h"

namespace dynreduce::kernels::gpu {

template <class Config>
struct TransposeKernel {
  using Reducer = typename Config::Reducer;
  using Geometry = WithArrays<TransposeGeometry, Reducer::arrays>;
  using Array = typename Geometry::Array;
  using Index = typename Reducer::Index;
  using State = typename Reducer::State;
  using Source = Inputs<Reducer, 1>;
  static constexpr int loads = Config::loads;
  static constexpr int abreast = patch_outputs / patch_threads;

  DR_FUNCTION static void run(const typename Reducer::Bound& bound, const Geometry& geometry) {
    const auto column_shift = static_cast<u32>(geometry.column_shift);
    const u32 columns = 1U << column_shift;
    const u32 rows = patch_outputs >> column_shift;
    const Place<Index> corner = locate<Index>(geometry.patches, platform::block_index());
    auto* const column_places = reinterpret_cast<Place<Index>*>(platform::shared_memory());
    auto* const shared = reinterpret_cast<State*>(column_places + columns);

    const u32 thread = platform::thread_index();
    const u32 column = thread & (columns - 1);
    const u32 row_step = patch_threads >> column_shift;
    if (thread < columns)
      column_places[column] = locate<Index>(geometry.column_outputs, corner.offset + column);
    State states[abreast];
    reduce(bound, geometry, corner.offset + column, corner.tag + (thread >> column_shift), row_step,
           states);
    DR_UNROLL for (u32 i = 0; i < abreast; ++i) {
      shared[((thread >> column_shift) + i * row_step) * (columns + 1) + column] = states[i];
    }
    platform::barrier();

    const u32 row = thread & (rows - 1);
    if (corner.tag + row >= static_cast<Index>(geometry.rows)) return;
    const Place<Index> row_place = locate<Index>(geometry.row_outputs, corner.tag + row);
    const auto used = static_cast<u32>(smaller<Index>(columns, geometry.columns - corner.offset));
    DR_ROLLED for (u32 i = (thread << column_shift) / patch_outputs; i < used;
                   i += columns / abreast) {
      const Place<Index> place = column_places[i];
      Reducer::store_at(shared[row * (columns + 1) + i], bound, geometry.totals,
                        {row_place.offset + place.offset, row_place.tag + place.tag});
    }
  }

 private:
  /// The states of one column's outputs in the rows first_row, first_row + row_step, ...
  DR_FUNCTION static void reduce(const typename Reducer::Bound& bound, const Geometry& geometry,
                                 Index column, Index first_row, Index row_step,
                                 State (&states)[abreast]) {
    const Source input(bound, geometry);
    using Offset = typename Source::Offset;
    const Offset base = Source::first_offset(geometry) +
                        spot_at<Source>(geometry, geometry.column_inputs, &Array::column_inputs,
                                        smaller<Index>(column, geometry.columns - 1))
                            .offset;
    typename Source::Spot starts[abreast];
    Source::locate(geometry, geometry.row_inputs, &Array::row_inputs, first_row, row_step, starts);
    DR_UNROLL for (u32 i = 0; i < abreast; ++i) {
      // A row past the end repeats the first, and is never stored.
      starts[i].offset =
          base + (first_row + i * row_step < static_cast<Index>(geometry.rows) ? starts[i].offset
                                                                               : Offset{});
      states[i] = Reducer::identity();
    }
    const auto count = static_cast<u32>(geometry.totals.count);
    platform::await_earlier_work();
    DR_ROLLED for (u32 first = 0; first < count; first += loads) {
      typename Source::Spot items[loads];
      Source::locate(geometry, geometry.reduced, &Array::reduced, first, 1, items);
      typename Source::Single singles[abreast][loads];
      DR_UNROLL for (int i = 0; i < abreast; ++i) {
        DR_UNROLL for (u32 k = 0; k < loads; ++k) {
          singles[i][k] =
              input.single_if(k == 0 || first + k < count, starts[i].offset + items[k].offset);
        }
      }
      DR_UNROLL for (int i = 0; i < abreast; ++i) {
        RisingTile<typename Reducer::Value, Index, loads, 1, true> tile(first, 1);
        DR_UNROLL for (u32 k = 0; k < loads; ++k) {
          tile.values[k] = singles[i][k].value(0);
          tile.present[k] = Source::pads_slots || k == 0 || first + k < count;
        }
        states[i] = DR_IN_ORDER(Reducer::add(states[i], tile, Reducer::parameters_of(bound)));
      }
    }
  }
};

}  // namespace dynreduce::kernels::gpu
