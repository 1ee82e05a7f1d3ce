// Each output's elements lie close together. A block copies a span that holds many outputs' worth
// flat into shared memory, and reduces them there, where no access pattern wastes bandwidth.
#pragma once

#include "kernel_templates/gpu/input.h"
#include "kernel_templates/gpu/spans.h"

namespace dynreduce::kernels::gpu {

template <class Config>
struct StagedKernel {
  using Geometry = StagedGeometry;
  using Reducer = typename Config::Reducer;
  using Element = typename Reducer::Element;
  using Index = typename Reducer::Index;
  using State = typename Reducer::State;
  static constexpr int vector = Config::vector;
  /// Elements that a thread reads from shared memory at a time.
  static constexpr int reads = Config::loads;
  using Source = Input<Element, Index, vector>;

  DR_FUNCTION static void run(const typename Reducer::Bound& bound, const Geometry& geometry) {
    const Source input(bound.buffers, geometry.input);
    const auto span = span_of_block<Index>(geometry.spans);
    const auto first = first_batch<Index, reads>(geometry.fold);
    const u32 lead = input.address_of(span.offset) % vector;
    platform::await_earlier_work();
    stage(input, span.offset - lead, lead + span.width);
    platform::barrier();

    const Element* const staged =
        reinterpret_cast<const Element*>(platform::shared_memory()) + lead;
    const auto take = [&](State state, u32 start, const Batch<Index, reads>& batch) {
      typename Reducer::template TileOf<reads> tile;
      DR_UNROLL for (int i = 0; i < reads; ++i) {
        Element element{};
        if (batch.present[i]) element = staged[start + static_cast<u32>(batch.places[i].offset)];
        tile.values[i] = widen(element);
        tile.positions[i] = static_cast<Index>(geometry.input.first_position) + batch.places[i].tag;
        tile.present[i] = batch.present[i];
      }
      return Reducer::add(state, tile);
    };
    fold_span<Reducer>(geometry.fold, span.outputs, first, take, [&](u32 output, State state) {
      Reducer::store(state, bound, geometry.map, span.first_output + output);
    });
  }

 private:
  DR_FUNCTION static void stage(const Source& input, Index offset, u32 elements) {
    auto* const staged = reinterpret_cast<typename Source::Loaded*>(platform::shared_memory());
    const u32 threads = platform::block_threads();
    DR_ROLLED for (u32 first = platform::thread_index(); first * vector < elements;
                   first += staging_loads * threads) {
      Round<Index, staging_loads> round;
      DR_UNROLL for (u32 i = 0; i < staging_loads; ++i) {
        round.offsets[i] = offset + (first + i * threads) * vector;
        round.wanted[i] = (first + i * threads) * vector < elements;
      }
      typename Source::Loaded slots[staging_loads];
      input.load_aligned(round, slots);
      DR_UNROLL for (u32 i = 0; i < staging_loads; ++i) {
        if (round.wanted[i]) staged[first + i * threads] = slots[i];
      }
    }
  }
};

}  // namespace dynreduce::kernels::gpu
