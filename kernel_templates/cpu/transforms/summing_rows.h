// A norm's backward function along rows, with the gradients of its weight and bias. Those are sums
// down the columns. While a span is in the cache, a task adds its columns to its own share of those
// sums, in the workspace. A plain reduction then adds up the shares.
//
// 32 rows, in spans of 8, and 2 tasks:
//
//   task 0   rows 0-7, rows 8-15     -> share 0
//   task 1   rows 16-23, rows 24-31  -> share 1
#pragma once

#include "kernel_templates/cpu/rows.h"
#include "kernel_templates/cpu/transforms/guesses.h"
#include "kernel_templates/cpu/transforms/span_map.h"

namespace dynreduce::kernels::cpu {

/// A row is one run of at least a strip, and the Reducer reads all arrays.
template <class Config>
class SummingRows {
 public:
  using Mapper = typename Config::Mapper;
  using Reducer = typename Config::Reducer;
  using Bound = typename Mapper::Bound;
  struct Geometry {
    GeometryOf<Reducer> spans;
    SpanMapGeometry<Mapper> map;
  };

  DR_FUNCTION static void run(const Bound& bound, const Geometry& geometry, u32 task) {
    const auto& spans = geometry.spans;
    const i64 tasks = (spans.spans + spans.task_spans - 1) / spans.task_spans;
    Real* shares[parameters];
    DR_UNROLL for (int i = 0; i < parameters; ++i) {
      shares[i] =
          static_cast<Real*>(bound.buffers.workspace) + (i * tasks + task) * spans.run_length;
      __builtin_memset(shares[i], 0, spans.run_length * sizeof(Real));
    }
    SpanMap<Mapper> map(bound, geometry.map);
    each_reduced_span<Config, Rows>(
        bound, spans, task, 0,
        [&](States<typename Mapper::State> states, i64 first, i64 rows) DR_LAMBDA {
          // The result may replace the input.
          add_span(bound, spans, first, rows, shares);
          map.finish(states, first, rows, 0, geometry.map.walks.shape.items);
        });
  }

 private:
  using Function = typename Mapper::Function;
  using Real = typename Function::Real;
  static constexpr int parameters = Function::parameters;
  static constexpr int strip = summed_strip_lanes;
  struct Sums {
    alignas(64) Real of[parameters][strip];
  };

  /// The last strip may overlap the one before, so it is summed first and stored last.
  DR_SHARED static void add_span(const Bound& bound, const GeometryOf<Reducer>& spans, i64 first,
                                 i64 rows, Real* const (&shares)[parameters]) {
    const auto start = start_of(spans, first);
    const auto store = [&](const Sums& sums, i64 column) DR_LAMBDA {
      DR_UNROLL for (int i = 0; i < parameters; ++i)
        platform::copy_registers<sizeof sums.of[i]>(shares[i] + column, sums.of[i]);
    };
    const auto summed = [&](i64 column) DR_LAMBDA {
      Sums sums = column_sums(bound, spans, start, column, rows);
      DR_UNROLL for (int i = 0; i < parameters; ++i) {
        DR_EACH_LANE
        for (i32 lane = 0; lane < strip; ++lane) sums.of[i][lane] += shares[i][column + lane];
      }
      return sums;
    };
    const i64 last = spans.run_length - strip;
    const Sums of_last = summed(last);
    DR_ROLLED for (i64 column = 0; column < last; column += strip)
      store(summed(column), column);
    store(of_last, last);
  }

  DR_FUNCTION static Sums column_sums(const Bound& bound, const GeometryOf<Reducer>& spans,
                                      const RunStart<Reducer::arrays>& start, i64 column,
                                      i64 rows) {
    Sums sums{};
    DR_ROLLED for (i64 row = 0; row < rows; ++row) {
      typename Room<Reducer, strip>::Values blocks;
      typename Mapper::Values steady{};
      each_array<Mapper::arrays>([&]<int J>() DR_LAMBDA {
        const auto* const first =
            static_cast<const typename Mapper::template ElementOf<J>*>(bound.map.arrays[J]) +
            static_cast<i64>(start.offsets[J]) + row * spans.arrays[J].kept.stride;
        if constexpr (Mapper::is_steady(J)) of_array<J>(steady) = widen(*first);
        if constexpr (Mapper::is_full_size(J)) {
          // Memory would stand idle meanwhile, so it fetches the next span.
          platform::prefetch<strip * sizeof *first>(
              first + column, rows * spans.arrays[J].kept.stride * i64{sizeof *first});
          DR_UNROLL for (int done = 0; done < strip; done += block_lanes)
            load_block<false>(of_array<J>(blocks).at + done, first + column + done, 0);
          platform::forget_lanes(of_array<J>(blocks).at);
        }
      });
      DR_UNROLL for (int done = 0; done < strip; done += block_lanes) {
        DR_EACH_LANE
        for (i32 lane = done; lane < done + block_lanes; ++lane) {
          typename Mapper::Values values = steady;
          each_array<Mapper::arrays>([&]<int J>() DR_LAMBDA {
            if constexpr (Mapper::is_full_size(J))
              of_array<J>(values) = of_array<J>(blocks).at[lane];
          });
          each_array<parameters>([&]<int I>() DR_LAMBDA {
            sums.of[I][lane] = Function::template add_to_parameter<I>(sums.of[I][lane], values);
          });
        }
      }
    }
    return sums;
  }
};

}  // namespace dynreduce::kernels::cpu
