#include "support/problems.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "core/computation.hpp"
#include "core/operation_table.hpp"
#include "core/type_table.hpp"
#include "support/ragged_problems.hpp"
#include "support/transform_problems.hpp"

namespace dynreduce::test {
namespace {

bool returns_index(Op op) { return op == Op::argmin || op == Op::argmax; }

/// Group 0 holds those that track positions, so that the other two can reduce over nothing.
std::vector<Operation> operation_group(Random random, int group) {
  std::vector<Operation> operations;
  for (const Op op : all_ops) {
    if (!returns_index(op)) operations.push_back({op});
  }
  random.shuffle(operations);
  if (group > 0) {
    const auto last = operations.end() - (group - 1) * max_operations;
    return {last - max_operations, last};
  }
  operations.resize(operations.size() - 2 * std::size_t{max_operations});
  operations.insert(operations.end(), {{Op::argmin},
                                       {Op::argmax},
                                       {.op = Op::min, .indices = true},
                                       {.op = Op::max, .indices = true},
                                       {.op = Op::absmax, .indices = true}});
  random.shuffle(operations);
  return operations;
}

void vary_types(Random& random, Type input, Operation& operation) {
  if (random.one_in(2)) operation.index_type = Type::i32;
  if (random.one_in(5)) {
    operation.accumulator =
        random.among({Type::f16, Type::f64, is_float(input) ? Type::f64 : Type::i32});
  }
  if (!random.one_in(3)) return;
  const Type output = random.among(all_types);
  if (!is_fp8(output) && (!returns_index(operation.op) || size_of(output) >= 4)) {
    operation.output_type = output;
  }
}

i64 telling_length(Random& random, i64 length) {
  i64 power = 1;
  while (power * 2 <= length) power *= 2;
  switch (random.between(0, 5)) {
    case 0:
      return power;
    case 1:
      return std::max<i64>(1, power + random.among({-1, 1}));
    case 2:
    case 3:
      return length - length % std::min<i64>(power, random.among({4, 8, 16}));
    default:
      return length;
  }
}

std::size_t random_rank(Random& random) {
  if (random.one_in(40)) return 0;
  if (random.one_in(20)) return random.among({random.between(7, max_rank), i64{max_rank}});
  return random.among({1, 2, 2, 2, 3, 3, 3, 4, 4, 5, 6});
}

/// Whole blocks then share each of several outputs, which chance alone seldom brings about.
void make_outputs_few_and_long(Random& random, Problem& problem, i64 elements) {
  const i64 outputs = random.between(2, 24);
  problem.lengths =
      random_lengths(random, random.between(1, 2), std::max<i64>(elements / outputs, 1));
  const auto kept = static_cast<int>(random.between(0, std::ssize(problem.lengths)));
  problem.lengths.insert(problem.lengths.begin() + kept, outputs);
  std::vector<int> axes(problem.lengths.size());
  std::iota(axes.begin(), axes.end(), 0);
  std::erase(axes, kept);
  problem.axes = axes;
}

/// Indices of nothing are an error, unless the output is empty too.
void empty_an_axis(Random& random, Problem& problem) {
  Problem emptied = problem;
  emptied.lengths[random.between(0, std::ssize(problem.lengths) - 1)] = 0;
  const Computation computation = computation_of(problem);
  if (!computation.tracks_positions() || computation.is_masked() ||
      std::ranges::count(output_lengths(emptied), 0) > 0) {
    problem = emptied;
  }
}

void shape_operands(Random& random, Problem& problem) {
  bool has_whole = false;
  for (Operand& operand : problem.operands) {
    operand.lengths = problem.lengths;
    operand.strides = random.one_in(3) ? std::vector<i64>() : problem.strides;
    if (random.one_in(2)) broadcast_randomly(random, operand.lengths, operand.strides);
    if (random.one_in(6)) operand.strides = random_strides(random, operand.lengths, true);
    has_whole |= operand.lengths == problem.lengths;
  }
  if (has_whole && random.one_in(6)) broadcast_randomly(random, problem.lengths, problem.strides);
}

template <class Number>
std::string list_text(const char* name, const std::vector<Number>& numbers) {
  std::string text;
  for (const Number number : numbers) text += fmt::format("{}{}", text.empty() ? "" : ",", number);
  return fmt::format(" {}=[{}]", name, text);
}

}  // namespace

void broadcast_randomly(Random& random, std::vector<i64>& lengths, std::vector<i64>& strides) {
  const i64 rarity = random.between(1, 3);
  for (i64& length : lengths) length = random.one_in(rarity) ? 1 : length;
  while (!lengths.empty() && lengths[0] == 1 && random.one_in(2)) {
    lengths.erase(lengths.begin());
    if (!strides.empty()) strides.erase(strides.begin());
  }
}

Problem numbered_computation(int number, std::size_t most_operations) {
  constexpr int types = all_types.size();
  const int cycle = number / computations_per_cycle;
  const int type = number % types;
  Random random(number);
  Problem problem{
      .type = all_types.at(type),
      .operations = operation_group(Random(cycle * types + type), (number / types + type) % 3),
      .nan = (number + cycle) % 2 == 0 ? Nan::propagate : Nan::omit};
  random.shuffle(problem.operations);
  problem.operations.resize(std::min(problem.operations.size(), most_operations));
  for (Operation& operation : problem.operations) vary_types(random, problem.type, operation);
  return problem;
}

std::vector<i64> random_lengths(Random& random, std::size_t rank, i64 elements) {
  std::vector<i64> lengths(rank);
  for (std::size_t axis = 0; axis < rank; ++axis) {
    const i64 length = axis + 1 == rank ? elements : random.up_to(elements);
    // Many axes share the elements only if each takes few.
    lengths[axis] = rank > 6 ? std::min(random.between(1, 3), elements)
                             : telling_length(random, std::max<i64>(length, 1));
    elements = std::max<i64>(elements / lengths[axis], 1);
  }
  random.shuffle(lengths);
  return lengths;
}

Axes random_axes(Random& random, std::size_t rank) {
  if (random.one_in(12)) return Axes::all();
  std::vector<int> axes;
  for (int axis = 0; axis < static_cast<int>(rank); ++axis) {
    if (random.one_in(2)) axes.push_back(random.one_in(4) ? axis - static_cast<int>(rank) : axis);
  }
  if (axes.empty() && rank > 0 && !random.one_in(6)) axes.push_back(random.among({0, -1}));
  if (random.one_in(2)) random.shuffle(axes);
  return axes;
}

std::vector<i64> random_strides(Random& random, const std::vector<i64>& lengths, bool may_overlap) {
  std::vector<std::size_t> innermost_first(lengths.size());
  std::iota(innermost_first.rbegin(), innermost_first.rend(), 0);
  if (random.one_in(2)) random.shuffle(innermost_first);
  const i64 rarity = 2 + std::ssize(lengths);
  std::vector<i64> strides(lengths.size());
  i64 span = random.one_in(6) ? random.between(2, 3) : 1;
  for (const std::size_t axis : innermost_first) {
    i64 stride = span;
    if (may_overlap && random.one_in(rarity)) stride = random.among({i64{0}, random.up_to(span)});
    span += stride * std::max<i64>(lengths[axis] - 1, 0);
    if (random.one_in(rarity)) span += random.among({i64{1}, i64{16}, 15 - (span + 15) % 16, span});
    strides[axis] = random.one_in(rarity) ? -stride : stride;
  }
  return strides;
}

Problem with_random_shape(Random& random, Problem computation, i64 most_elements) {
  if (computation.transform)
    return with_random_transform_shape(random, std::move(computation), most_elements);
  if (computation.segments || computation.list)
    return with_random_ragged_shape(random, std::move(computation), most_elements);
  Problem problem = std::move(computation);
  const std::size_t rank =
      std::min<std::size_t>(random_rank(random), problem.operands.empty() ? max_rank : 12);
  const i64 elements = most_elements / random.up_to(random.one_in(4) ? most_elements : 30);
  problem.lengths = random_lengths(random, rank, std::max<i64>(elements, 1));
  problem.axes = random_axes(random, rank);
  if (random.one_in(4)) make_outputs_few_and_long(random, problem, most_elements);
  if (!problem.lengths.empty() && random.one_in(25)) empty_an_axis(random, problem);
  if (random.one_in(2)) problem.strides = random_strides(random, problem.lengths, true);
  const std::vector<i64> kept = output_lengths(problem);
  if (random.one_in(4)) problem.output_strides = random_strides(random, kept, false);
  if (random.one_in(4)) problem.index_strides = random_strides(random, kept, false);
  problem.ties = random.among({Ties::first, Ties::last});
  for (Operation& operation : problem.operations) {
    operation.correction = random.among({0.0, 0.0, 1.0, 1.0, 2.5, -1.0});
  }
  shape_operands(random, problem);
  return problem;
}

std::string text_of(const Problem& problem) {
  std::string text = text_of(computation_of(problem)) + list_text("lengths", problem.lengths);
  if (!problem.strides.empty()) text += list_text("strides", problem.strides);
  for (const Operand& operand : problem.operands) {
    text += list_text("operand", operand.lengths) + list_text("strides", operand.strides);
  }
  if (const auto& axes = problem.axes.list()) text += list_text("axes", *axes);
  if (!problem.output_strides.empty()) text += list_text("output_strides", problem.output_strides);
  if (!problem.index_strides.empty()) text += list_text("index_strides", problem.index_strides);
  if (const std::optional<Transform>& transform = problem.transform) {
    text += list_text("result_strides", transform->strides);
    if (transform->weight_gradient)
      text += list_text("weight_gradient", *transform->weight_gradient);
    if (transform->bias_gradient) text += list_text("bias_gradient", *transform->bias_gradient);
    if (transform->eps) text += fmt::format(" eps={}", *transform->eps);
  }
  text += ragged_text(problem);
  if (problem.ties == Ties::last) text += " ties=last";
  return problem.static_geometry ? text + " static" : text;
}

}  // namespace dynreduce::test
