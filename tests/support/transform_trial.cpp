#include "support/transform_trial.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "core/transform.hpp"
#include "host/reference/elements.hpp"
#include "support/backward_problems.hpp"
#include "support/transform_texts.hpp"
#include "support/values.hpp"

namespace dynreduce::test {
namespace {

using reference::load_real;
using reference::store_real;

bool is_present(const Trial& trial, const ElementPlace& place) {
  for (std::size_t i = 0; i < trial.operands.size(); ++i) {
    const Role role = trial.problem.operands[i].role;
    if (role == Role::input) continue;
    return (trial.operands[i].data()[place.offsets.at(i + 1)] != std::byte{0}) ==
           (role == Role::where);
  }
  return true;
}

/// An element of an input that is broadcast may be left out in one place and present in another.
void put_beneath_the_mask(Trial& trial, double value) {
  const HostTensor before = trial.input;
  for (const i64 offset : before.offsets)
    store_real(before.type, value, trial.input.data(), offset);
  const auto bytes = static_cast<i64>(size_of(before.type));
  for (const ElementPlace& place : element_places(trial.problem)) {
    const i64 start = place.offsets[0] * bytes;
    if (is_present(trial, place))
      std::memcpy(trial.input.data() + start, before.data() + start, bytes);
  }
}

void fill_targets(Random& random, Trial& trial) {
  const i64 classes = checked(trial.problem).count;
  HostTensor& targets = trial.operands[0];
  for (const i64 offset : targets.offsets) {
    const bool ignored = classes == 0 || random.one_in(8);
    const i64 target = ignored
                           ? trial.problem.transform.value().ignore_index
                           : random.among({i64{0}, classes - 1, random.between(0, classes - 1)});
    reference::store_whole(targets.type, target, targets.data(), offset);
  }
}

/// Wild weights and biases would hide the normalised values, so they are the exception.
void fill_operands(Random& random, Trial& trial, i64 reductions) {
  for (std::size_t i = 0; i < trial.operands.size(); ++i) {
    HostTensor& operand = trial.operands[i];
    const Role role = trial.problem.operands[i].role;
    if (role != Role::input || random.one_in(4)) {
      trial.data_kind += "; " + fill_operand(random, role, operand, reductions);
      continue;
    }
    for (const i64 offset : operand.offsets)
      store_real(operand.type, 6 * random.fraction() - 3, operand.data(), offset);
  }
}

void give_parameters(const auto& text, HostOutput& output) {
  for (const std::string& name : text.parameters)
    output.parameters.push_back(name == "limit" ? limit_value : step_value);
  output.whole_parameters.assign(text.whole_parameters.size(), step_value);
}

std::string unequal_results(const Trial& trial, const HostTensor& result) {
  const auto bits_of = [](const HostTensor& tensor, i64 offset) {
    i64 bits = 0;
    std::memcpy(&bits, tensor.data() + offset * static_cast<i64>(size_of(tensor.type)),
                size_of(tensor.type));
    return bits;
  };
  struct Seen {
    i64 statistics;
    i64 input;
    i64 result;
  };
  // An element meets the latest of its equals unless another has taken that entry since.
  std::vector<std::optional<Seen>> latest(4093);
  for (const ElementPlace& place : element_places(trial.problem)) {
    const i64 offset = place.offsets.at(1 + trial.operands.size());
    if (!is_present(trial, place) || std::isnan(load_real(result.type, result.data(), offset)))
      continue;
    const Seen own{place.statistics, bits_of(trial.input, place.offsets[0]),
                   bits_of(result, offset)};
    const auto key =
        static_cast<std::uint64_t>(own.input) + 61 * static_cast<std::uint64_t>(own.statistics);
    const auto other = std::exchange(latest[key % latest.size()], own);
    if (other && other->statistics == own.statistics && other->input == own.input &&
        other->result != own.result) {
      return fmt::format("; element {} of a reduction has another result than an equal one",
                         place.position);
    }
  }
  return "";
}

}  // namespace

std::vector<ElementPlace> element_places(const Problem& problem) {
  std::vector<ElementPlace> places(1);
  const Reduction reduction = checked(problem);
  for (const LogicalAxis& axis : reduction.axes) {
    const std::size_t known = places.size();
    places.resize(known * axis.length);
    for (std::size_t i = known; i < places.size(); ++i) {
      ElementPlace& place = places[i] = places[i - known];
      for (std::size_t array = 0; array < place.offsets.size(); ++array)
        place.offsets[array] += axis.strides[array];
      place.statistics += axis.reduced ? 0 : axis.value_stride;
      place.position += axis.reduced ? axis.position_stride : 0;
    }
  }
  return places;
}

void try_in_place(Trial& trial) {
  const Reduction reduction = checked(trial.problem);
  HostTensor& result = trial.outputs[0].values;
  trial.in_place = reduction.fits_in_place && result.offsets == trial.input.offsets;
  if (!trial.in_place) return;
  const auto bytes = static_cast<i64>(size_of(result.type));
  for (const i64 offset : result.offsets)
    std::memcpy(result.data() + offset * bytes, trial.input.data() + offset * bytes, bytes);
}

Trial random_transform_trial(Random& random, const Problem& problem) {
  const Transform& transform = problem.transform.value();
  Trial trial = blank_trial(random, problem);
  if (row_of(transform.function).is_backward()) {
    fill_backward_trial(random, trial);
    if (random.one_in(3)) try_in_place(trial);
    return trial;
  }
  const i64 reductions = checked(problem).outputs;
  trial.data_kind = fill_randomly(random, trial.input, reductions);
  if (takes_targets(problem)) {
    fill_targets(random, trial);
  } else {
    fill_operands(random, trial, reductions);
  }
  if (transform.expression == dividing_text) {
    for (const i64 offset : trial.input.offsets) {
      if (load_real(problem.type, trial.input.data(), offset) == 0)
        store_real(problem.type, 3, trial.input.data(), offset);
    }
  }
  if (computation_of(problem).is_masked() && !random.one_in(3)) {
    // In an integer, NaN becomes 0.
    put_beneath_the_mask(trial, random.among({NAN, NAN, INFINITY}));
  }
  give_parameters(transform, trial.outputs[0]);
  const i64 rarity = random.among({1, 2, 100});
  for (std::size_t i = 1; i < trial.outputs.size(); ++i) {
    if (!problem.operations.empty()) give_parameters(problem.operations[i - 1], trial.outputs[i]);
    if (random.one_in(rarity)) trial.outputs[i].values = {};
  }
  if (random.one_in(3)) try_in_place(trial);
  return trial;
}

std::string faults_of_transform(const Trial& trial, const std::vector<HostOutput>& results) {
  Problem problem = trial.problem;
  const Transform& transform = problem.transform.value();
  reference::TransformOutcome outcome{.expression = host_map(transform.expression)};
  for (const HostOutput& result : results)
    outcome.outputs.push_back(result.values.bytes.empty() ? nullptr : result.values.data());
  for (Operation& operation : problem.operations) {
    reference::Expression& expression =
        outcome.operation_expressions.emplace_back(host_expression(problem, operation.expression));
    if (operation.definition != own_count_above) continue;
    operation = {.op = Op::count_nonzero, .output_type = Type::f32, .expression = "x > 1.5F"};
    expression = [](auto at) { return at[0] > limit_value ? 1 : 0; };
  }
  std::vector<const void*> operands;
  operands.reserve(trial.operands.size());
  for (const HostTensor& operand : trial.operands) operands.push_back(operand.data());
  std::string faults = reference::verify_transform(problem, trial.input.data(), outcome, operands);
  if (transform.function == Function::softmax || transform.function == Function::log_softmax) {
    faults += unequal_results(trial, results[0].values);
  }
  return faults;
}

}  // namespace dynreduce::test
