#include "support/transform_problems.hpp"

#include <algorithm>

#include "core/transform.hpp"
#include "core/type_table.hpp"
#include "support/backward_problems.hpp"
#include "support/problems.hpp"
#include "support/transform_texts.hpp"

namespace dynreduce::test {
namespace {

Operand input_named(const char* name, Type type) { return {.type = type, .name = name}; }

Problem built_in(Function function, Type input, std::vector<Operand> operands = {},
                 std::optional<Type> output = {}) {
  return {.type = input, .operands = std::move(operands), .transform = Transform{function, output}};
}

Problem sorting(const Operand& mask) {
  return {.operations = {{Op::mean}, {Op::max}, {Op::min}},
          .operands = {input_named("y", Type::f16), input_named("z", Type::f32), mask},
          .transform = Transform{.expression = sorting_text,
                                 .results = {"mean", "top", "bottom"},
                                 .parameters = {"limit"}}};
}

Problem counting() {
  return {.operations = {{.op = Op::max, .expression = difference_text},
                         {.definition = own_count_above, .parameters = {"limit"}}},
          .operands = {input_named("y", Type::f32)},
          .transform = Transform{
              .expression = counting_text, .results = {"gap", "many"}, .parameters = {"step"}}};
}

Problem marking() {
  return {.type = Type::f16,
          .operations = {{Op::argmax}, {Op::max}},
          .nan = Nan::omit,
          .transform = Transform{
              .output_type = Type::i32, .expression = marking_text, .results = {"at", "top"}}};
}

Problem dividing(const Operand& mask) {
  return {
      .type = Type::i16,
      .operations = {{Op::sum}, {Op::count_nonzero}},
      .operands = {mask},
      .transform = Transform{
          .expression = dividing_text, .results = {"total", "many"}, .whole_parameters = {"step"}}};
}

Problem picking(Random& random, int number) {
  Problem problem = numbered_computation(number, 3);
  for (Operation& operation : problem.operations) {
    operation.indices = false;
    // Where a mask leaves nothing, the index is -1.
    if (operation.op == Op::argmin || operation.op == Op::argmax) operation.output_type = {};
  }
  problem.transform = {.output_type = random.among({Type::f32, Type::f32, Type::f64}),
                       .expression = picking_text,
                       .results = {"a", "b", "c"}};
  return problem;
}

Problem any_built_in(Random& random, int number) {
  const Function function = forward_functions[1 + number % (forward_functions.size() - 1)];
  Problem problem = built_in(function, all_types.at(number % all_types.size()));
  const auto any_type = [&](auto is_allowed) {
    Type type = random.among(all_types);
    while (!is_allowed(type)) type = random.among(all_types);
    return type;
  };
  std::optional<Type>& output = problem.transform.value().output_type;
  if (function == Function::quantize) {
    output = any_type([](Type type) { return type == Type::i8 || is_fp8(type); });
  } else if (random.one_in(3)) {
    output = any_type(is_float);
  }
  for (const std::string_view name : row_of(function).inputs) {
    if (name == "target") {
      const auto is_integer = [](Type type) {
        return is_signed_integer(type) || is_unsigned_integer(type);
      };
      problem.operands.push_back(input_named("target", any_type(is_integer)));
    } else if (!name.empty() && random.one_in(2)) {
      problem.operands.push_back({.type = random.among(all_types), .name = std::string(name)});
    }
  }
  problem.reproducible = random.one_in(3);
  return problem;
}

void draw_lengths_and_axes(Random& random, Problem& problem, i64 most_elements) {
  const i64 usual_rank = random.among({1, 2, 2, 2, 2, 3, 3, 3, 4, 4, 5});
  const i64 highest_rank = problem.operands.empty() ? max_rank : 12;
  const i64 rank = random.one_in(30) ? random.among({i64{0}, highest_rank}) : usual_rank;
  const i64 elements = most_elements / random.up_to(random.one_in(4) ? most_elements : 30);
  problem.lengths = random_lengths(random, rank, std::max<i64>(elements, 1));
  problem.axes = random_axes(random, rank);
  if (takes_targets(problem)) {
    if (rank == 0) problem.lengths = {1};
    const i64 axes = std::ssize(problem.lengths);
    problem.axes = {static_cast<int>(random.between(-axes, axes - 1))};
  }
  // The index of the largest of nothing is an error.
  if (rank > 0 && random.one_in(25) && !computation_of(problem).tracks_positions()) {
    problem.lengths[random.between(0, rank - 1)] = 0;
  }
}

std::vector<i64> kept_lengths(const Problem& problem) {
  return output_lengths({.lengths = problem.lengths, .axes = problem.axes, .operations = {{}}});
}

}  // namespace

std::vector<Problem> transform_computations() {
  using enum Function;
  using enum Type;
  const Operand where{Role::where, boolean};
  const Operand unless{Role::unless, boolean};
  const auto weight = [](Type type) { return input_named("weight", type); };
  const auto bias = [](Type type) { return input_named("bias", type); };
  const auto target = [](Type type) { return input_named("target", type); };
  return {built_in(softmax, f32),
          built_in(layer_norm, bf16, {weight(bf16), bias(bf16)}),
          built_in(rms_norm, f32, {weight(f16)}),
          built_in(quantize, bf16, {}, f8e4m3),
          built_in(log_softmax, f32, {where}),
          built_in(cross_entropy, bf16, {target(i64)}),
          dividing(where),
          built_in(layer_norm, f32),
          built_in(softmax, f16, {unless}, f32),
          sorting(where),
          built_in(quantize, f32, {}, i8),
          built_in(rms_norm, bf16, {}, f8e5m2),
          built_in(layer_norm, i64),
          built_in(softmax, f64),
          counting(),
          marking(),
          built_in(rms_norm, f64, {weight(f32)}),
          built_in(layer_norm, f64, {bias(f32)}),
          built_in(log_softmax, bf16, {}, f16),
          built_in(cross_entropy, f32, {target(u8)}),
          built_in(quantize, f16, {}, f8e5m2fnuz),
          built_in(layer_norm, u8, {bias(f32), weight(f16)}, f32),
          built_in(softmax, f8e4m3, {}, f8e4m3fnuz),
          built_in(quantize, f64, {}, f8e5m2),
          built_in(log_softmax, i32),
          built_in(cross_entropy, f64, {target(u64)}),
          built_in(rms_norm, i8, {}, f64),
          built_in(layer_norm, f16, {weight(f16)}, f64)};
}

Problem numbered_transform(int number) {
  Random random(number);
  Problem problem =
      number % 2 == 0 ? any_built_in(random, number / 2) : picking(random, number / 2);
  if (row_of(problem.transform.value().function).takes_mask && random.one_in(2)) {
    problem.operands.push_back({Role::where, Type::boolean});
  }
  return problem;
}

void shape_other_arrays(Random& random, Problem& problem, bool input_may_overlap) {
  Transform& transform = problem.transform.value();
  const std::vector<i64> kept = kept_lengths(problem);
  const bool is_backward = row_of(transform.function).is_backward();
  if (!is_backward && random.one_in(3))
    problem.output_strides = random_strides(random, kept, false);
  if (takes_targets(problem)) {
    Operand& target = problem.operands[0];
    target.lengths = kept;
    if (random.one_in(2)) target.strides = random_strides(random, kept, true);
    transform.ignore_index = random.among({is_signed_integer(target.type) ? -100 : 100, 0, 3});
    return;
  }
  transform.strides = problem.strides;
  if (input_may_overlap || random.one_in(4)) {
    transform.strides =
        random.one_in(2) ? std::vector<i64>() : random_strides(random, problem.lengths, false);
  }
  if (is_backward) {
    shape_saved_arrays(random, problem);
    return;
  }
  for (Operand& operand : problem.operands) {
    operand.lengths = problem.lengths;
    operand.strides = random.one_in(3) ? std::vector<i64>() : problem.strides;
    if (!random.one_in(3)) broadcast_randomly(random, operand.lengths, operand.strides);
    if (random.one_in(5)) operand.strides = random_strides(random, operand.lengths, true);
  }
  if (row_of(transform.function).eps && random.one_in(2)) {
    transform.eps = random.among({0.0, 0.0, 0.0, 1e-70, 1e-30, 1e-12, 2.0, 1e70});
  }
}

Problem with_random_transform_shape(Random& random, Problem computation, i64 most_elements) {
  Problem problem = std::move(computation);
  draw_lengths_and_axes(random, problem, most_elements);
  const bool may_overlap = random.one_in(6);
  if (may_overlap || random.one_in(2))
    problem.strides = random_strides(random, problem.lengths, may_overlap);
  problem.ties = random.among({Ties::first, Ties::last});
  for (Operation& operation : problem.operations) operation.correction = random.among({0, 1});
  shape_other_arrays(random, problem, may_overlap);
  const bool another_is_whole =
      std::ranges::count(problem.operands, problem.lengths, &Operand::lengths) > 0;
  const bool may_enlarge = problem.transform.value().function == Function::expression;
  if (may_enlarge && another_is_whole && random.one_in(4))
    broadcast_randomly(random, problem.lengths, problem.strides);
  return problem;
}

}  // namespace dynreduce::test
