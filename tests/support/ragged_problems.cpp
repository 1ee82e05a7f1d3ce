#include "support/ragged_problems.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <functional>

#include "core/reduction.hpp"
#include "core/type_table.hpp"
#include "host/reference/elements.hpp"
#include "support/problems.hpp"
#include "support/values.hpp"

namespace dynreduce::test {
namespace {

Positions random_positions(Random& random, i64 length) {
  return {random.among({Type::i64, Type::i32}), length,
          random.one_in(6) ? random.among({2, -1}) : 1};
}

/// Features, which lie side by side in most layouts, and now and then further axes.
std::vector<i64> random_kept_lengths(Random& random, i64 elements) {
  if (random.one_in(3)) return {};
  std::vector<i64> kept{random.one_in(2) ? random.among({2, 3, 4, 8, 16, 24, 64, 128, 768})
                                         : random.up_to(random.one_in(8) ? 5000 : 300)};
  kept[0] = std::min(kept[0], std::max<i64>(elements / 2, 1));
  while (kept.size() < 4 && random.one_in(4)) kept.insert(kept.begin(), random.between(1, 3));
  if (random.one_in(100)) kept[0] = 0;
  return kept;
}

EmptyValue random_empty(Random& random, const Problem& problem) {
  if (!random.one_in(3)) return std::nullopt;
  bool all_floats = true;
  for (std::size_t i = 0; i < problem.operations.size(); ++i)
    all_floats &= is_float(output_type(problem, i));
  if (all_floats && random.one_in(2)) return -2.5;
  // Every type of output holds these.
  return random.one_in(2) ? EmptyValue(1.0) : EmptyValue(i64{1});
}

void draw_segments(Random& random, Problem& problem, i64 elements) {
  problem.lengths = random_kept_lengths(random, elements);
  i64 most_rows = elements;
  for (const i64 length : problem.lengths) most_rows /= std::max<i64>(length, 1);
  most_rows = std::max<i64>(most_rows, 1);
  const i64 rows = random.one_in(30) ? 0 : random_lengths(random, 1, most_rows)[0];
  const i64 axis = random.one_in(4) ? random.between(0, std::ssize(problem.lengths)) : 0;
  problem.lengths.insert(problem.lengths.begin() + axis, rows);
  problem.axes = {static_cast<int>(axis - (random.one_in(4) ? std::ssize(problem.lengths) : 0))};

  for (Operand& operand : problem.operands) {
    operand.lengths = problem.lengths;
    operand.strides = {};
    if (random.one_in(2)) broadcast_randomly(random, operand.lengths, operand.strides);
    if (random.one_in(5)) operand.strides = random_strides(random, operand.lengths, true);
  }
  Segments& segments = problem.segments.value();
  segments = {.take = segments.take, .check = random.one_in(2)};
  if (segments.take) {
    segments.take = random_positions(random, rows);
    problem.lengths[axis] = rows == 0 && random.one_in(2) ? 0 : random.up_to(most_rows);
  }
  // Without offsets, an index of nothing is an error.
  if (!segments.take || rows == 0 || !random.one_in(6)) {
    const i64 count = random.one_in(60) ? 0 : random.up_to(most_rows + 3);
    segments.offsets = random_positions(random, count + 1);
  }
  if (random.one_in(4)) problem.strides = random_strides(random, problem.lengths, true);
  if (segments.offsets) segments.empty = random_empty(random, problem);
}

void draw_list(Random& random, Problem& problem, i64 elements) {
  List& list = problem.list.value();
  std::vector<std::optional<Type>> types{std::nullopt};
  for (const Tensor& tensor : list.tensors) types.push_back(tensor.type);
  const i64 count = random.up_to(random.one_in(4) ? std::min<i64>(elements, 700) : 12);
  const i64 strided_rarity = random.among({1, 4, 1000});
  list = {.each = random.one_in(2)};
  for (i64 i = 0; i < count; ++i) {
    const i64 size = random.one_in(count) ? elements : random.up_to(2 * elements / count + 1);
    Tensor tensor{random.among(types), random_lengths(random, random.between(0, 3), size)};
    if (i > 0 && random.one_in(8)) tensor.lengths.push_back(0);
    if (random.one_in(strided_rarity))
      tensor.strides = random_strides(random, tensor.lengths, true);
    list.tensors.push_back(std::move(tensor));
  }
  random.shuffle(list.tensors);
  list.empty = random_empty(random, problem);
}

/// What a mix may know when it draws the length of a segment.
struct Turn {
  Random& random;
  i64 segment;
  i64 start;
  /// The same for all segments.
  i64 count;
  i64 rows;
  i64 chosen;
  i64 period;

  [[nodiscard]] i64 mean() const { return rows / count; }
};

struct LengthMix {
  const char* name;
  i64 (*length)(const Turn&);
};

/// Kernels cut rows, or rows and ends together, into chunks. `period` stands for a chunk's size.
constexpr std::array<LengthMix, 8> length_mixes{{
    {"equal lengths", [](const Turn& turn) { return std::max<i64>(turn.mean(), 1); }},
    {"uniform lengths",
     [](const Turn& turn) { return turn.random.between(0, 2 * turn.mean() + 1); }},
    {"lengths of every size",
     [](const Turn& turn) { return turn.random.up_to(8 * turn.mean() + 2) - 1; }},
    {"a giant among tiny ones",
     [](const Turn& turn) {
       return turn.segment == turn.chosen ? std::max(turn.rows - turn.count, turn.rows / 2)
                                          : turn.random.between(0, 2);
     }},
    {"mostly empty",
     [](const Turn& turn) {
       return turn.random.one_in(turn.count / 3 + 1) ? turn.rows / 3 + 1 : 0;
     }},
    {"ends at multiples of a period",
     [](const Turn& turn) {
       return turn.random.one_in(3) ? turn.random.between(0, 1)
                                    : turn.period - turn.start % turn.period;
     }},
    {"rows and ends together fill periods",
     [](const Turn& turn) {
       const i64 used = turn.start + turn.segment + turn.random.between(0, 1);
       return turn.random.one_in(3) ? 0 : turn.period - used % turn.period;
     }},
    {"all empty", [](const Turn& /*turn*/) { return i64{0}; }},
}};

std::string fill_offsets(Random& random, HostTensor& offsets, i64 rows) {
  const i64 count = std::ssize(offsets.offsets) - 1;
  const LengthMix mix = length_mixes.at(random.between(0, random.one_in(4) ? 7 : 6));
  Turn turn{.random = random,
            .segment = 0,
            .start = random.one_in(4) ? random.up_to(rows + 1) - 1 : 0,
            .count = count,
            .rows = rows,
            .chosen = random.between(0, std::max<i64>(count - 1, 0)),
            .period = power_of_two_below(random.up_to(std::min<i64>(rows + 1, 16384)))};
  const i64 end = random.one_in(4) ? random.between(turn.start, rows) : rows;
  for (; turn.segment < count; ++turn.segment) {
    set_entry(offsets, turn.segment, turn.start);
    turn.start = std::min(turn.start + mix.length(turn), end);
  }
  set_entry(offsets, count, random.one_in(3) ? turn.start : end);
  return mix.name;
}

}  // namespace

Problem with_random_ragged_shape(Random& random, Problem computation, i64 most_elements) {
  Problem problem = std::move(computation);
  const i64 elements = most_elements / random.up_to(random.one_in(4) ? most_elements : 10);
  (problem.list ? draw_list : draw_segments)(random, problem, std::max<i64>(elements, 1));
  const std::vector<i64> kept = output_lengths(problem);
  if (random.one_in(5)) problem.output_strides = random_strides(random, kept, false);
  if (random.one_in(5)) problem.index_strides = random_strides(random, kept, false);
  problem.ties = random.among({Ties::first, Ties::last});
  for (Operation& operation : problem.operations)
    operation.correction = random.among({0.0, 0.0, 1.0, 2.5});
  return problem;
}

std::vector<Operand> ragged_arrays_of(const Problem& problem) {
  std::vector<Operand> arrays;
  if (problem.list) {
    for (const Tensor& tensor : problem.list->tensors)
      arrays.push_back({{}, tensor.type.value_or(problem.type), tensor.lengths, tensor.strides});
  }
  if (!problem.segments) return arrays;
  for (const auto& positions : {problem.segments->offsets, problem.segments->take}) {
    if (positions)
      arrays.push_back({{}, positions->type, {positions->length}, {positions->stride}});
  }
  return arrays;
}

std::string fill_ragged_arrays(Random& random, Trial& trial) {
  if (trial.problem.list) {
    // With a kind for each tensor, one of them would decide nearly every result.
    const std::uint64_t seed = random.bits();
    const bool alike = !random.one_in(4);
    for (HostTensor& tensor : trial.operands) {
      Random own(alike ? seed : random.bits());
      fill_randomly(own, tensor, 1);
    }
    return alike ? "tensors of one kind" : "tensors of many kinds";
  }
  const Reduction reduction = checked(trial.problem);
  const Segmentation& segments = reduction.segments.value();
  for (i64 i = 0; segments.take && i < reduction.count; ++i)
    set_entry(take_in(trial), i, random.between(0, segments.rows - 1));
  return segments.offsets ? fill_offsets(random, offsets_in(trial), reduction.count) : "no offsets";
}

HostTensor& offsets_in(Trial& trial) { return trial.operands.at(trial.problem.operands.size()); }

HostTensor& take_in(Trial& trial) { return trial.operands.back(); }

i64 entry_of(const HostTensor& positions, i64 number) {
  return static_cast<i64>(
      reference::load_whole(positions.type, positions.data(), positions.offsets.at(number)));
}

void set_entry(HostTensor& positions, i64 number, i64 value) {
  reference::store_whole(positions.type, value, positions.data(), positions.offsets.at(number));
}

std::string ragged_text(const Problem& problem) {
  if (!problem.list && !problem.segments) return "";
  const std::vector<Operand> arrays = ragged_arrays_of(problem);
  std::string text =
      problem.segments
          ? fmt::format(" segments{}{}:", problem.segments->empty ? ", empty" : "",
                        problem.segments->check ? ", checked" : "")
          : fmt::format(" {} tensors{}{}:", arrays.size(), problem.list->each ? ", each" : "",
                        problem.list->empty ? ", empty" : "");
  for (const Operand& array : std::span(arrays).first(std::min<std::size_t>(arrays.size(), 8)))
    text +=
        fmt::format(" {}{}{}", name_of(array.type), listed(array.lengths), listed(array.strides));
  return text;
}

}  // namespace dynreduce::test
