// All that follows once a span's states are known: its statistics, and its results patch by patch.
//
// A patch of 40 lanes takes 3 blocks. The last overlaps the second, so none is partly empty:
//
//   lanes   0-15   16-31   24-39
#pragma once

#include "kernel_templates/common/map_walk.h"
#include "kernel_templates/cpu/checkpoints.h"
#include "kernel_templates/cpu/transforms/factors.h"
#include "kernel_templates/cpu/transforms/patch_array.h"
#include "kernel_templates/cpu/transforms/stores.h"

namespace dynreduce::kernels::cpu {

template <class Mapper>
struct SpanMapGeometry {
  PatchGeometry patch;
  MapGeometry<Mapper::arrays, true> walks;
};

template <class Mapper>
DR_FUNCTION auto* result_of(const typename Mapper::Bound& bound) {
  using Out = typename Mapper::Out;
  return const_cast<Out*>(static_cast<const Out*>(bound.map.arrays[Mapper::arrays]));
}

template <class Mapper>
class SpanMap {
 public:
  using State = typename Mapper::State;
  using Bound = typename Mapper::Bound;

  DR_FUNCTION SpanMap(const Bound& bound, const SpanMapGeometry<Mapper>& geometry)
      : bound_(bound), patch_(geometry.patch), walks_(geometry.walks) {
    if constexpr (Mapper::maps_elements) {
      each_array<arrays + 1>([&]<int J>() DR_LAMBDA {
        if constexpr (!Mapper::is_steady(J))
          of_array<J>(copies_).start(patch_, J, walks_.output_strides[J], walks_.item_strides[J]);
      });
    }
  }

  /// The states are those of the outputs from number `first` on. It maps a range of their items,
  /// and with the first item writes their statistics.
  DR_SHARED void finish(States<State> states, i64 first, i64 outputs, i64 first_item,
                        i64 end_item) {
    if (first_item == 0 && Mapper::wants_statistics(bound_))
      write_statistics(states, first, outputs);
    if constexpr (Mapper::maps_elements) {
      factors_.prepare(states, outputs, bound_, walks_.statistics.totals);
      i64 left_in_line = patch_.line_outputs - first % patch_.line_outputs;
      DR_ROLLED for (i64 done = 0; done < outputs; left_in_line = patch_.line_outputs) {
        const i64 count = smaller(left_in_line, outputs - done);
        map_line(locate_output(walks_, static_cast<u64>(first + done)), done, count, first_item,
                 end_item);
        done += count;
      }
    }
  }

  // Clang 15 checks access to these from where PerArray uses them, so they cannot be private.
  template <int J>
  using ElementOf = If<J == Mapper::arrays, typename Mapper::Out,
                       typename Mapper::template ElementOf<J % Mapper::arrays>>;
  template <int J>
  static constexpr bool is_widened =
      J < Mapper::arrays && !Mapper::is_full_size(J) && sizeof(ElementOf<J>) < 4;
  template <int J>
  using CopyOf = If<is_widened<J>, WidenedCopy<ElementOf<J>>, PatchCopy<ElementOf<J>>>;
  template <int J>
  using SourceOf = Blocks<If<is_widened<J>, ValueOf<ElementOf<J>>, ElementOf<J>>>;
  template <int J>
  struct BlockOf {
    alignas(64) ValueOf<ElementOf<J>> at[block_lanes];
  };

 private:
  static constexpr int arrays = Mapper::arrays;
  using Out = typename Mapper::Out;
  using Walks = MapGeometry<arrays, true>;
  using Sources = PerArray<SourceOf, arrays>;
  using Offsets = MapPlace<i64, Walks::channels>;

  DR_SHARED void write_statistics(States<State> states, i64 first, i64 outputs) const {
    DR_ROLLED for (i64 i = 0; i < outputs; ++i)
      write_statistics_of<Mapper>(states.get(i), bound_, walks_, static_cast<u64>(first + i));
  }

  template <int J>
  DR_FUNCTION static auto& steady_value(auto& factors) {
    return factors.steady[__builtin_popcount(Mapper::steady_arrays & ((1U << J) - 1))];
  }

  DR_FUNCTION void load_steady_values(const Offsets& origin, i64 first, i64 outputs) {
    const auto all = factors_.of_outputs();
    DR_ROLLED for (i64 output = 0; output < outputs; ++output) {
      auto factors = all.get(first + output);
      each_array<arrays>([&]<int J>() DR_LAMBDA {
        if constexpr (Mapper::is_steady(J)) {
          const auto* const data = static_cast<const ElementOf<J>*>(bound_.map.arrays[J]);
          steady_value<J>(factors) = widen(data[origin.of[J] + output * walks_.output_strides[J]]);
        }
      });
      all.set(first + output, factors);
    }
  }

  /// For neighbouring outputs, from number `first` within the span on.
  DR_SHARED void map_line(const Offsets& origin, i64 first, i64 outputs, i64 item, i64 end_item) {
    if constexpr (Mapper::steady_arrays != 0) load_steady_values(origin, first, outputs);
    // Long rows take turns piece by piece, so that one copy of their weights serves them all.
    const i64 most_steps = arrays > 1 && patch_.outputs == 1 ? patch_.steps : patch_.run_length;
    i64 step = item == 0 ? 0 : item % patch_.run_length;
    DR_ROLLED while (item < end_item) {
      const i64 steps = smaller(smaller(patch_.run_length - step, end_item - item), most_steps);
      MapPlace<u64, Walks::channels> run[1];
      locate_items(walks_, static_cast<u64>(item), u64{0}, run);
      DR_ROLLED for (i64 done = 0; done < outputs; done += patch_.outputs) {
        Offsets start;
        DR_UNROLL for (int j = 0; j <= arrays; ++j) {
          start.of[j] =
              origin.of[j] + static_cast<i64>(run[0].of[j]) + done * walks_.output_strides[j];
        }
        map_run(start, first + done, smaller(patch_.outputs, outputs - done), steps);
      }
      item += steps;
      step = step + steps == patch_.run_length ? 0 : step + steps;
    }
  }

  DR_FUNCTION void map_run(Offsets start, i64 first, i64 outputs, i64 steps) {
    // A table of offsets holds beyond the first step only if that has all its outputs.
    const i64 patch_steps = outputs == patch_.outputs ? patch_.steps : 1;
    if (outputs > 1) factors_.spread(first, patch_.inner_length, outputs, patch_steps);
    DR_ROLLED for (; steps > 0; steps -= patch_steps) {
      const i64 lanes = patch_.inner_length * outputs * smaller(patch_steps, steps);
      checkpoints_.before(lanes);
      if (lanes < block_lanes && outputs > 1) factors_.fill_up_block(lanes);
      Sources sources{};
      each_array<arrays>([&]<int J>() DR_LAMBDA {
        const auto* const data = static_cast<const ElementOf<J>*>(bound_.map.arrays[J]);
        if constexpr (!Mapper::is_steady(J))
          of_array<J>(sources) = of_array<J>(copies_).read(data + start.of[J], lanes);
      });
      Out* const to = result_of<Mapper>(bound_) + start.of[arrays];
      auto& result = of_array<arrays>(copies_);
      map_patch(sources, first, outputs, result.start_writing(to, lanes),
                larger<i64>(lanes, block_lanes));
      result.finish_writing(to, lanes);
      DR_UNROLL for (int j = 0; j <= arrays; ++j)
        start.of[j] += patch_steps * walks_.item_strides[j];
    }
  }

  /// The last block is mapped first and stored last, since the result may replace the input.
  DR_FUNCTION void map_patch(const Sources& sources, i64 first_output, i64 outputs, Out* to,
                             i64 lanes) {
    const auto factors = factors_.of_lanes();
    const i64 last = lanes - block_lanes;
    const bool overlaps = lanes % block_lanes != 0;
    alignas(64) Out last_block[block_lanes];
    DR_ROLLED for (int part = overlaps ? 0 : 1; part < 2; ++part) {
      const i64 first = part == 0 ? last : 0;
      Out* const results = part == 0 ? last_block : to;
      const i64 count = part == 0 ? block_lanes : lanes;
      if (outputs == 1) {
        const auto own = factors_.of_outputs().get(first_output);
        map_blocks(sources, first, count, results, [&](i64) DR_LAMBDA { return own; });
      } else {
        map_blocks(sources, first, count, results,
                   [&](i64 lane) DR_LAMBDA { return factors.get(first + lane); });
      }
    }
    if (overlaps) platform::copy_registers<sizeof last_block>(to + last, last_block);
  }

  /// Maps the whole blocks among `count` lanes, from lane `first` of the sources on.
  template <class FactorsOf>
  DR_FUNCTION void map_blocks(Sources sources, i64 first, i64 count, Out* to,
                              const FactorsOf& factors_of) const {
    const MapParameters parameters = Mapper::parameters_of(bound_);
    i64 lookaheads[arrays + 1];
    DR_UNROLL for (int j = 0; j <= arrays; ++j)
      lookaheads[j] = patch_.arrays[j].lookahead_bytes;
    each_array<arrays>([&]<int J>() DR_LAMBDA {
      of_array<J>(sources).first += first * of_array<J>(sources).lane_stride;
    });
    DR_ROLLED for (i64 lane = 0; lane <= count - block_lanes; lane += block_lanes) {
      platform::prefetch<block_lanes * sizeof(Out)>(to + lane, lookaheads[arrays]);
      PerArray<BlockOf, arrays> blocks;
      each_array<arrays>([&]<int J>() DR_LAMBDA {
        if constexpr (Mapper::is_steady(J)) return;
        SourceOf<J>& source = of_array<J>(sources);
        if constexpr (Mapper::is_full_size(J))
          platform::prefetch<block_lanes * sizeof(ElementOf<J>)>(source.first, lookaheads[J]);
        load_block<false>(of_array<J>(blocks).at, source.first, 0);
        platform::forget_lanes(of_array<J>(blocks).at);
        source.first += block_lanes * source.lane_stride;
      });
      ResultBlock<Out, Mapper::conversion> results;
      DR_EACH_LANE
      for (i32 i = 0; i < block_lanes; ++i) {
        typename Mapper::Values values;
        // GCC would keep a const copy in memory, and not vectorise the loop.
        auto factors = factors_of(lane + i);
        each_array<arrays>([&]<int J>() DR_LAMBDA {
          if constexpr (Mapper::is_steady(J)) {
            of_array<J>(values) = static_cast<ValueOf<ElementOf<J>>>(steady_value<J>(factors));
          } else {
            of_array<J>(values) = of_array<J>(blocks).at[i];
          }
        });
        results.set(i, Mapper::apply(factors.own, values, parameters, true));
      }
      results.store(to + lane);
    }
  }

  const Bound& bound_;
  const PatchGeometry& patch_;
  const Walks& walks_;
  Checkpoints checkpoints_;
  SpanFactors<Mapper> factors_;
  PerArray<CopyOf, arrays + 1> copies_;
};

}  // namespace dynreduce::kernels::cpu
