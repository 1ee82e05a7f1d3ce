// The checks of one tensor's lengths and strides. `what` names it in a refusal.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "core/footprint.hpp"

namespace dynreduce {

void check_lengths(std::span<const i64> lengths, std::string_view what = "input");

std::vector<i64> strides_or_packed(const std::vector<i64>& strides, std::span<const i64> lengths,
                                   std::string_view what);

Footprint footprint_of(std::span<const i64> lengths, std::span<const i64> strides,
                       std::string_view what);

/// It also refuses one that overlaps itself.
Footprint output_footprint(std::span<const i64> lengths, std::span<const i64> strides,
                           std::string_view what);

}  // namespace dynreduce
