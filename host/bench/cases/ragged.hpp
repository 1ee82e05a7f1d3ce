// How a case's reduced axis is cut into segments, or into the arrays of a list.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "dynreduce/problem.hpp"
#include "tooling/vocabulary.hpp"

namespace dynreduce::bench {

/// How the segments' lengths are spread around their mean. docs/benchmark.md defines each.
enum class Mix { equal, uniform, power, sparse, giant };

struct Raggedness {
  /// None without segments.
  std::optional<Type> offsets_type{};
  Mix mix = Mix::equal;
  i64 mean_length = 1;
  std::optional<Type> take_type{};

  /// Of a list's arrays, which lie one after the other in the case's input.
  std::vector<i64> list_lengths{};
  bool is_each = false;

  [[nodiscard]] bool is_used() const { return offsets_type || take_type || !list_lengths.empty(); }
};

/// Takes its own items, such as "offsets=i64:uniform:16", out of the column `operands`.
Raggedness take_raggedness(std::string& operands);

/// Those items.
std::string text_of(const Raggedness& raggedness);

/// Turns a plain reduction over one axis into the problem that the items ask for.
void make_ragged(Problem& problem, const Raggedness& raggedness);

/// The plain reduction that it was made from. A list's arrays are joined again.
Problem plain_problem(Problem problem);

/// The same on every machine, and for the peers. They cover an axis of `total` positions.
std::vector<i64> offsets_of(const Raggedness& raggedness, i64 total);

/// The bytes of the offsets and of `take`, as far as there are any. `take` has every position once,
/// in a seeded order.
std::vector<std::vector<std::byte>> position_arrays(const Problem& problem,
                                                    const Raggedness& raggedness);

}  // namespace dynreduce::bench
