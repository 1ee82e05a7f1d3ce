// Two axes make one where the outer merely carries on from the inner.
#pragma once

#include <algorithm>
#include <type_traits>
#include <vector>

#include "core/arithmetic.hpp"

namespace dynreduce {

/// For a stride, an array of strides, or a flag in which both axes must agree.
template <class Member>
bool carries_on(const Member& inner, i64 length, const Member& outer) {
  if constexpr (std::is_same_v<Member, bool>) {
    return outer == inner;
  } else if constexpr (std::is_same_v<Member, i64>) {
    return outer == inner * length;
  } else {
    return std::ranges::equal(inner, outer,
                              [&](i64 own, i64 next) { return carries_on(own, length, next); });
  }
}

/// Appends an outer axis, or lengthens the last one if `next` carries on from it in all `members`.
template <class AnyAxis, class... Members>
void append_merged_by(std::vector<AnyAxis>& axes, const AnyAxis& next,
                      Members AnyAxis::*... members) {
  if (next.length == 1) return;
  if (!axes.empty() &&
      (carries_on(axes.back().*members, axes.back().length, next.*members) && ...)) {
    axes.back().length *= next.length;
  } else {
    axes.push_back(next);
  }
}

}  // namespace dynreduce
