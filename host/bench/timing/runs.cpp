#include "host/bench/timing/runs.hpp"

#include <algorithm>
#include <numeric>

#include "host/bench/kernels/arguments.h"
#include "tooling/vocabulary.hpp"

namespace dynreduce::bench {

using kernels::bench::max_run_axes;
using kernels::bench::sector_bytes;

i64 Runs::count() const {
  i64 runs = 1;
  for (const Repeat& repeat : repeats) runs *= repeat.count;
  return runs;
}

i64 Runs::most_sectors() const {
  i64 alignment = sector_bytes;
  for (const Repeat& repeat : repeats) alignment = std::gcd(alignment, repeat.stride_bytes);
  const i64 latest_start = first_byte % alignment + sector_bytes - alignment;
  return ceil_div(latest_start + run_bytes, sector_bytes);
}

i64 Runs::sectors() const { return count() * most_sectors() + ceil_div(tail_bytes, sector_bytes); }

Runs Runs::hull() const {
  Runs all{.first_byte = first_byte, .run_bytes = run_bytes};
  for (const Repeat& repeat : repeats) all.run_bytes += (repeat.count - 1) * repeat.stride_bytes;
  if (tail_bytes > 0) all.run_bytes = tail_first_byte + tail_bytes - first_byte;
  return all;
}

Runs runs_of(const Case& bench_case) {
  Footprint input = checked(plain_problem(bench_case.problem)).input;
  std::ranges::sort(input.steps, {}, &Footprint::Step::stride);
  const auto element_bytes = static_cast<i64>(size_of(bench_case.problem.type));
  Runs runs{.first_byte = (bench_case.offset + input.lowest) * element_bytes,
            .run_bytes = element_bytes};
  for (const Footprint::Step& step : input.steps) {
    const i64 stride = step.stride * element_bytes;
    Runs::Repeat* const inner = runs.repeats.empty() ? nullptr : &runs.repeats.back();
    if (inner == nullptr && stride - runs.run_bytes < sector_bytes) {
      runs.run_bytes += step.last * stride;
    } else if (inner != nullptr && stride == inner->count * inner->stride_bytes) {
      inner->count *= step.last + 1;
    } else if (stride >= runs.hull().run_bytes) {
      runs.repeats.push_back({step.last + 1, stride});
    } else {
      refuse("the stride {} interleaves with the smaller ones; the floor needs gaps that nest",
             step.stride);
    }
  }
  if (const std::vector<i64> starts = operand_starts(bench_case); starts.size() > 1) {
    if (runs.repeats.empty()) {
      runs.run_bytes = starts.back() - runs.first_byte;
    } else {
      runs.tail_first_byte = starts.front();
      runs.tail_bytes = starts.back() - starts.front();
    }
  }
  if (runs.repeats.size() > max_run_axes) {
    refuse("{} axes of the view have gaps; the floor takes at most {}", runs.repeats.size(),
           max_run_axes);
  }
  if (runs.sectors() >= Runs::sector_limit) {
    refuse("the input touches {} bytes; the floor takes fewer than {}",
           runs.sectors() * sector_bytes, Runs::sector_limit * sector_bytes);
  }
  return runs;
}

}  // namespace dynreduce::bench
