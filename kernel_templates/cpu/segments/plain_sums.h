// The first try of the kernel in columns.h at a sum, mean or extreme of floats. It adds a segment's
// rows one by one in registers, with no guard against overflow. Results within the output's range
// show that none was needed. Otherwise the segments are reduced again, by the operation itself.
//
// It takes a *batch* of at most 128 rows at a time, in one pass for every 8 registers of columns:
//
//   segments of   3 0 100 20 | 40 60 | 300 rows
//   batches       123          100     128, 128 and 44, whose sums are carried on
#pragma once

#include "kernel_templates/cpu/checkpoints.h"
#include "kernel_templates/cpu/segments/plain_sum_of.h"
#include "kernel_templates/cpu/segments/row_offsets.h"
#include "kernel_templates/cpu/segments/strips.h"
#include "kernel_templates/cpu/segments/writer.h"

namespace dynreduce::kernels::cpu {

/// For one span.
template <class Config>
class PlainSums {
 public:
  using Reducer = typename Config::Reducer;
  using Element = typename Reducer::Element;
  using Weight = typename Reducer::template ElementOf<Reducer::arrays - 1>;
  using Rows = RowOffsets<Element, Config::takes>;
  /// Ignored if the operation has none.
  using Weights = If<Reducer::arrays == 1, Rows, ArrayLine<Weight, false>>;

  /// A result then meets at most 160 roundings in a row, and the accuracy rule allows a float 167.
  static constexpr i64 most_rows = 32 * batch_rows;

  DR_FUNCTION PlainSums(Rows& rows, const Weights& weights, i64 lanes,
                        const SegmentWriter<Config>& writer, Checkpoints& checkpoints)
      : rows_(rows), weights_(weights), writer_(writer), lanes_(lanes), checkpoints_(checkpoints) {}

  [[nodiscard]] DR_FUNCTION bool suits_layout() const {
    return (lanes_ >= Strip::lanes || platform::has_masked_loads) && rows_.lane_stride == 1 &&
           rows_.axis.length > 0 && writer_.writes_plain_rows() &&
           (!is_weighted || weights_.lane_stride == 0);
  }

  /// Calls `write_in_full(segment, rows)` for each segment that it cannot serve, or that has more
  /// than `longest` rows.
  DR_FUNCTION void write_all(const Offsets& offsets, i64 first, i64 end, i64 longest,
                             const auto& write_in_full) {
    const bool serves_empty = !writer_.fills() || (writer_.fills_with_zero() && !is_extreme);
    i64 ends[batch_rows + 1];
    i64 row = offsets[first];
    while (first < end) {
      const i64 segments =
          offsets.fill_ends(ends, first, smaller(end - first, batch_rows), row, batch_rows);
      const bool serves = ends[segments] <= batch_rows
                              ? write_batch({first, segments, row, ends})
                              : ends[1] <= longest && write_long(first, row, ends[1]);
      DR_ROLLED for (i64 i = 0; !(serves && serves_empty) && i < segments; ++i) {
        if (!serves || ends[i] == ends[i + 1])
          write_in_full(first + i, {row + ends[i], row + ends[i + 1]});
      }
      first += segments;
      row += ends[segments];
    }
  }

 private:
  using Real = ValueOf<Element>;
  using Out = typename Reducer::Results::Output;
  using Strip = cpu::RowStrip<Element, Out>;
  using Register = typename Strip::Register;
  static constexpr int register_lanes = sizeof(Register) / sizeof(Real);
  /// Of magnitudes, which are in the same order as the numbers, with NaNs last.
  using Bits = Vector<SignedOf<Real>, register_lanes>;
  static constexpr PlainSum kind = plain_sum_of<typename Reducer::Results::Operation, Real>;
  static constexpr bool is_weighted = kind == PlainSum::weighted;
  static constexpr bool is_extreme = kind == PlainSum::min || kind == PlainSum::max;
  static constexpr int pass_strips = 8 / Strip::registers;

  struct Batch {
    i64 first_segment;
    i64 segments;
    i64 row;
    /// As from Offsets::fill_ends.
    const i64* ends;
    /// Whether it is a part of a long segment, and how many rows of that came before.
    bool is_part = false;
    i64 earlier_rows = 0;
  };

  /// Each batch writes the results so far. Like the next two, it returns whether its results serve.
  DR_FUNCTION bool write_long(i64 segment, i64 row, i64 count) {
    bool serves = false;
    DR_ROLLED for (i64 done = 0; done < count; done += batch_rows) {
      const i64 ends[] = {0, smaller(count - done, batch_rows)};
      serves = write_batch({segment, 1, row + done, ends, true, done});
    }
    return serves;
  }

  DR_SHARED bool write_batch(const Batch& batch) {
    const i64 count = batch.ends[batch.segments];
    checkpoints_.before(lanes_ * (count + batch.segments));
    batch_offsets_ = rows_.offsets_from(batch.row, count);
    if constexpr (is_weighted) batch_weights_ = scaled_weights_.from(weights_, batch.row, count);
    bool serves = true;
    DR_ROLLED for (i64 column = 0; column < lanes_; column += pass_strips * Strip::lanes)
      serves &= write_pass<pass_strips>(batch, column);
    return serves;
  }

  /// Picks the loop for the strips that are left.
  template <int Strips>
  DR_FUNCTION bool write_pass(const Batch& batch, i64 column) {
    if constexpr (Strips > 1) {
      if (lanes_ - column <= (Strips - 1) * Strip::lanes)
        return write_pass<Strips - 1>(batch, column);
    } else if constexpr (platform::has_masked_loads) {
      if (lanes_ < Strip::lanes) return write_strips<1, true>(batch, column);
    }
    return write_strips<Strips, false>(batch, column);
  }

  template <int Strips, bool Masked>
  DR_SHARED bool write_strips(const Batch& given, i64 column) {
    constexpr int lanes = Strips * Strip::lanes;
    // These are copies, since the compiler must assume that a store changes any member.
    const Batch batch = given;
    const i64* const offsets = batch_offsets_;
    const Real* const weights = batch_weights_;
    const i64 row_stride = rows_.row_stride;
    // Only this pass's part of each row is fetched, so more rows must be under way.
    const i64 rows_ahead = larger<i64>(rows_.rows_ahead, Config::takes ? 0 : 16);
    const Fetching fetching = rows_.fetching;
    const i64 segment_stride = writer_.segment_stride();
    // An empty segment's mean is 0 / 0, unless the caller named a value for it.
    const i64 least_count = writer_.fills() ? 1 : 0;
    const i64 columns = smaller<i64>(lanes_ - column, lanes);
    const Element* const first =
        rows_.first + column + (Config::takes ? 0 : batch.row * row_stride);
    const auto row_at = [&](i64 row) DR_LAMBDA {
      return platform::opaque(first + (Config::takes ? offsets[row] : row * row_stride));
    };

    Out* to = static_cast<Out*>(writer_.values_of(batch.first_segment)) + column;
    Bits largest{};
    DR_ROLLED for (i64 segment = 1, row = 0; segment <= batch.segments; ++segment) {
      // A store that misses the cache holds up all later ones. This looks 2 KB of results ahead.
      platform::prefetch<lanes * sizeof(Out)>(to, 2048 / lanes * segment_stride);
      const i64 end = batch.ends[segment];
      const i64 count = larger(batch.earlier_rows + end - row, least_count);
      StripSums<kind, Strip, Strips, Masked> sums(columns, identity() - Register{});
      DR_ROLLED for (; row < end; ++row) {
        if (fetching != Fetching::none) fetch<lanes>(row_at(row + rows_ahead), fetching);
        sums.add_row(row_at(row), [&](Register sum, Register values) DR_LAMBDA {
          // Subtracting zeros spreads the weight over a register.
          return is_weighted ? platform::fused_lanes(values, weights[row] - Register{}, sum)
                             : sums.plus(sum, values);
        });
      }
      if (batch.is_part) [[unlikely]]
        sums.carry_on(totals_ + column / register_lanes, batch.earlier_rows > 0);
      sums.store(to, [&](Register sum) DR_LAMBDA { return finished(sum, count, largest); });
      to += segment_stride;
    }
    return !platform::any_above(largest, bits_of(largest_that_serves()));
  }

  DR_FUNCTION static Real identity() {
    if constexpr (is_extreme) return Reducer::Results::Operation::identity();
    return 0;
  }

  /// A mean fits its output, as the elements do. Of extremes, only a NaN is done again.
  DR_FUNCTION static Real largest_that_serves() {
    return is_extreme ? infinity<Real>() : FormatOf<If<kind == PlainSum::mean, Real, Out>>::largest;
  }

  template <int Lanes>
  DR_FUNCTION static void fetch(const Element* row, Fetching fetching) {
    if (Config::takes && fetching == Fetching::far) {
      platform::prefetch_far(row, row + Lanes);
    } else {
      platform::prefetch<Lanes * sizeof(Element)>(row, 0);
    }
  }

  /// Also raises `largest` to the sums' magnitudes.
  DR_FUNCTION static Register finished(Register sum, i64 count, Bits& largest) {
    if constexpr (is_weighted) sum *= 1 / ScaledWeights<Weight, Real>::scale;
    Bits size = platform::bit_cast<Bits>(sum) & ~bits_of(-0.0);
    if constexpr (is_weighted && is_same<Out, BF16>) {
      // A subnormal float would be rounded twice, so it counts as beyond the range.
      const auto is_subnormal = platform::bit_cast<typename Strip::Loaded>(size) - 1 < 0x7fffff;
      size = is_subnormal ? bits_of(largest_finite<float>) : size;
    }
    largest = size > largest ? size : largest;
    return kind == PlainSum::mean ? sum / static_cast<Real>(count) : sum;
  }

  DR_FUNCTION static auto bits_of(Real x) { return platform::bit_cast<SignedOf<Real>>(x); }

  Rows& rows_;
  const Weights& weights_;
  const SegmentWriter<Config>& writer_;
  i64 lanes_;
  Checkpoints& checkpoints_;
  ScaledWeights<Weight, Real> scaled_weights_;
  const i64* batch_offsets_;
  const Real* batch_weights_ = nullptr;
  /// The sums of a long segment's batches so far.
  Register totals_[max_lanes(sizeof(typename Reducer::State)) / register_lanes + Strip::registers];
};

}  // namespace dynreduce::kernels::cpu
