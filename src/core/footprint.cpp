#include "core/footprint.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <numeric>

#include "dynreduce/problem.hpp"

namespace dynreduce {
namespace {

__extension__ using i128 = __int128;

/// Decides whether a sum of strides, each taken from 0 to `last` times, can land in a range.
class SumSearch {
 public:
  void add(i64 stride, i64 last) {
    if (stride == 0 || last == 0) return;
    auto* const end = terms_.begin() + size_;
    auto* const place =
        std::find_if(terms_.begin(), end, [&](const Term& term) { return term.stride <= stride; });
    if (place != end && place->stride == stride) {
      place->last += last;
      return;
    }
    std::move_backward(place, end, end + 1);
    *place = {.stride = stride, .last = last};
    ++size_;
  }

  Overlap reaches(i128 low, i128 high) {
    for (int i = size_ - 1; i >= 0; --i) {
      terms_[i].reach = terms_[i + 1].reach + i128{terms_[i].stride} * terms_[i].last;
      terms_[i].divisor = std::gcd(terms_[i + 1].divisor, terms_[i].stride);
    }
    if (search(0, low, high)) return Overlap::yes;
    return budget_ > 0 ? Overlap::no : Overlap::undecided;
  }

 private:
  struct Term {
    i64 stride = 0;
    i64 last = 0;
    // Of this term and the smaller ones together: their largest sum and their common divisor.
    i128 reach = 0;
    i64 divisor = 0;
  };

  bool search(int first, i128 low, i128 high) {  // NOLINT(misc-no-recursion): 65 levels at most
    if (high < 0 || low > terms_[first].reach) return false;
    if (low <= 0) return true;
    const Term& term = terms_[first];
    if (high / term.divisor * term.divisor < low) return false;
    const i128 shortfall = std::max<i128>(0, low - terms_[first + 1].reach);
    const i128 most = std::min<i128>(term.last, high / term.stride);
    for (i128 n = (shortfall + term.stride - 1) / term.stride; n <= most && budget_-- > 0; ++n) {
      if (search(first + 1, low - n * term.stride, high - n * term.stride)) return true;
    }
    return false;
  }

  std::array<Term, 2 * max_rank + 1> terms_{};  // largest stride first, then an empty one
  int size_ = 0;
  int budget_ = 1 << 20;
};

/// True for the usual layouts, where each axis steps over all the smaller ones.
bool is_nested(const std::vector<Footprint::Step>& ascending) {
  i64 reach = 0;
  for (const Footprint::Step& step : ascending) {
    if (step.stride <= reach) return false;
    reach += step.stride * step.last;
  }
  return true;
}

i128 lowest_byte(const PlacedFootprint& placed) {
  return i128{reinterpret_cast<std::uintptr_t>(placed.data)} +
         i128{placed.footprint->lowest} * placed.element_bytes;
}

i128 bytes_of(const PlacedFootprint& placed) {
  return i128{placed.footprint->extent()} * placed.element_bytes;
}

}  // namespace

Overlap overlaps_itself(const Footprint& footprint) {
  if (footprint.empty) return Overlap::no;
  std::vector<Footprint::Step> steps = footprint.steps;
  std::ranges::sort(steps, {}, &Footprint::Step::stride);
  if (is_nested(steps)) return Overlap::no;
  // Two elements collide if their difference along some axis, taken as the last that differs, is
  // cancelled by the axes before it. Those differences run from -last to last.
  for (std::size_t leading = 0; leading < steps.size(); ++leading) {
    SumSearch search;
    search.add(steps[leading].stride, steps[leading].last - 1);
    i128 target = -steps[leading].stride;
    for (std::size_t i = 0; i < leading; ++i) {
      search.add(steps[i].stride, 2 * steps[i].last);
      target += i128{steps[i].stride} * steps[i].last;
    }
    if (const Overlap found = search.reaches(target, target); found != Overlap::no) return found;
  }
  return Overlap::no;
}

Overlap overlap_of(const PlacedFootprint& a, const PlacedFootprint& b) {
  if (a.footprint->empty || b.footprint->empty) return Overlap::no;
  if (lowest_byte(a) >= lowest_byte(b) + bytes_of(b) ||
      lowest_byte(b) >= lowest_byte(a) + bytes_of(a)) {
    return Overlap::no;
  }
  // Count a's bytes up from its lowest and b's down from its highest: they meet if the two
  // distances add up to the one between those ends.
  SumSearch search;
  for (const PlacedFootprint* placed : {&a, &b}) {
    for (const Footprint::Step& step : placed->footprint->steps) {
      search.add(step.stride * static_cast<i64>(placed->element_bytes), step.last);
    }
  }
  const i128 distance = lowest_byte(b) + bytes_of(b) - 1 - lowest_byte(a);
  return search.reaches(distance - (a.element_bytes - 1) - (b.element_bytes - 1), distance);
}

}  // namespace dynreduce
