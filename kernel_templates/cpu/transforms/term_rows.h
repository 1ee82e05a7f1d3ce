// For a function whose results are shares of a sum of costly terms. Reducing and then mapping would
// compute each term twice, so a contiguous row is swept three times in the cache instead.
//
//   elements               1      3      2
//   sweep 1: the largest          3
//   sweep 2: terms, kept   0.14   1      0.37     their sum is 1.5
//   sweep 3: shares        0.09   0.67   0.24
//
// The last block of a row overlaps the one before, as in span_map.h.
#pragma once

#include "kernel_templates/cpu/transforms/span_map.h"

namespace dynreduce::kernels::cpu {

template <class Mapper>
class TermRows {
 public:
  DR_FUNCTION static bool serves(const SpanMapGeometry<Mapper>& geometry) {
    const PatchGeometry& patch = geometry.patch;
    const auto& walks = geometry.walks;
    // A short row is the inner axis of a patch, and a long one is its run.
    const bool contiguous = patch.inner_length > 1
                                ? walks.shape.items == 1 && patch.arrays[0].inner_stride == 1 &&
                                      patch.arrays[1].inner_stride == 1
                                : patch.run_length == length_of(geometry) &&
                                      walks.item_strides[0] == 1 && walks.item_strides[1] == 1;
    return contiguous && length_of(geometry) >= block_lanes;
  }

  DR_SHARED static void map(const typename Mapper::Bound& bound,
                            const SpanMapGeometry<Mapper>& geometry, i64 first, i64 rows,
                            Checkpoints& checkpoints) {
    DR_ROLLED for (i64 row = first; row < first + rows; ++row) {
      checkpoints.before(length_of(geometry));
      const auto start = locate_output(geometry.walks, static_cast<u64>(row));
      map_row(static_cast<const Element*>(bound.map.arrays[0]) + start.of[0],
              result_of<Mapper>(bound) + start.of[1], length_of(geometry) - block_lanes,
              geometry.walks.output_strides[0]);
    }
  }

 private:
  using Element = typename Mapper::Element;
  using Out = typename Mapper::Out;
  struct alignas(64) Block {
    float at[block_lanes];
  };

  static constexpr i64 stack_terms = 16384;

  DR_FUNCTION static i64 length_of(const SpanMapGeometry<Mapper>& geometry) {
    return geometry.walks.statistics.totals.count;
  }

  /// How many of a long row's first terms are kept in its result. Each is taken out before a share
  /// is stored over it. Terms that find no room there or on the stack are computed again.
  DR_FUNCTION static i64 terms_in_result(const void* from, const void* to, i64 last) {
    if (from == to && sizeof(Out) < sizeof(float)) return 0;
    const i64 wanted = larger<i64>(last - stack_terms + block_lanes - 1, 0);
    return smaller<i64>(wanted, last * sizeof(Out) / sizeof(float)) & -block_lanes;
  }

  /// `last` is where the last block starts.
  DR_FUNCTION static void map_row(const Element* from, Out* to, i64 last, i64 to_next_row) {
    alignas(64) float stack[stack_terms];
    const i64 in_result = terms_in_result(from, to, last);
    const i64 kept_end = smaller(last, in_result + stack_terms);
    const auto place_of_terms = [&](i64 lane) DR_LAMBDA -> void* {
      if (lane >= in_result) return stack + (lane - in_result);
      return reinterpret_cast<u8*>(to) + lane * sizeof(float);
    };
    const float largest = largest_of(from, last);

    Block last_terms = terms_of(from + last, largest);
    const auto overlap = static_cast<i32>(-last & (block_lanes - 1));
    double totals[block_lanes];
    DR_EACH_LANE
    for (i32 i = 0; i < block_lanes; ++i) {
      const float term = last_terms.at[i];
      totals[i] = i < overlap ? 0 : term;
    }
    // For accuracy, a float takes only so many terms before it is added to a double.
    DR_ROLLED for (i64 lane = 0; lane < last;) {
      Block sums{};
      const i64 end = smaller(lane + i64{cascade_radix} * block_lanes, last);
      DR_ROLLED for (; lane < end; lane += block_lanes) {
        platform::prefetch<block_lanes * sizeof *from>(from + lane, to_next_row * sizeof *from);
        platform::prefetch<block_lanes * sizeof *to>(to + lane, 0);
        const Block terms = terms_of(from + lane, largest);
        DR_EACH_LANE
        for (i32 i = 0; i < block_lanes; ++i) sums.at[i] += terms.at[i];
        if (lane < kept_end) platform::copy_registers<sizeof terms>(place_of_terms(lane), terms.at);
      }
      DR_EACH_LANE
      for (i32 i = 0; i < block_lanes; ++i) totals[i] += sums.at[i];
    }
    const double total = folded(totals, [](double a, double b) DR_LAMBDA { return a + b; });
    const auto scale = static_cast<float>(1 / total);

    i64 lane = 0;
    DR_ROLLED for (; lane < kept_end; lane += block_lanes) {
      Block terms;
      platform::copy_registers<sizeof terms>(terms.at, place_of_terms(lane));
      platform::forget_lanes(terms.at);
      store_shares(to + lane, terms.at, scale);
    }
    DR_ROLLED for (; lane < last; lane += block_lanes)
      store_shares(to + lane, terms_of(from + lane, largest).at, scale);
    store_shares(to + last, last_terms.at, scale);
  }

  /// It passes over a NaN, which reaches the results through the sum.
  DR_FUNCTION static float largest_of(const Element* from, i64 last) {
    Block largest = loaded(from + last);
    DR_ROLLED for (i64 lane = 0; lane < last; lane += block_lanes) {
      const Block values = loaded(from + lane);
      DR_EACH_LANE
      for (i32 i = 0; i < block_lanes; ++i) largest.at[i] = larger(values.at[i], largest.at[i]);
    }
    return folded(largest.at, [](float a, float b) DR_LAMBDA { return larger(a, b); });
  }

  DR_FUNCTION static Block loaded(const Element* from) {
    Block values;
    load_block<false>(values.at, from, 0);
    platform::forget_lanes(values.at);
    return values;
  }

  DR_FUNCTION static Block terms_of(const Element* from, float largest) {
    Block block = loaded(from);
    DR_EACH_LANE
    for (i32 i = 0; i < block_lanes; ++i)
      block.at[i] = Mapper::Function::term(block.at[i], largest);
    return block;
  }

  DR_FUNCTION static void store_shares(Out* to, const float* terms, float scale) {
    ResultBlock<Out, Mapper::conversion> shares;
    DR_EACH_LANE
    for (i32 i = 0; i < block_lanes; ++i) shares.set(i, terms[i] * scale);
    shares.store(to);
  }

  template <class Real, class Merge>
  DR_FUNCTION static Real folded(const Real (&lanes)[block_lanes], const Merge& merge) {
    Real quarter[4];
    DR_EACH_LANE
    for (i32 i = 0; i < 4; ++i)
      quarter[i] = merge(merge(lanes[i], lanes[i + 4]), merge(lanes[i + 8], lanes[i + 12]));
    return merge(merge(quarter[0], quarter[1]), merge(quarter[2], quarter[3]));
  }
};

}  // namespace dynreduce::kernels::cpu
