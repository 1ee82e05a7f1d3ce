#include "support/trial.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/transform.hpp"
#include "host/reference/verify.hpp"
#include "support/problems.hpp"
#include "support/ragged_problems.hpp"
#include "support/transform_trial.hpp"
#include "support/user_texts.hpp"
#include "support/values.hpp"

namespace dynreduce::test {
namespace {

constexpr std::size_t output_guard_bytes = 256;

std::size_t random_misalignment(Random& random, Type type) {
  return random.one_in(2) ? 0 : size_of(type) * random.between(1, 17);
}

/// NaN in every float type, or else a large number, which no NaN policy hides.
std::byte random_filler(Random& random) { return random.among({std::byte{0xff}, std::byte{0x7b}}); }

std::string stray_writes(const HostTensor& before, const HostTensor& after) {
  std::vector<std::byte> outside = after.bytes;
  for (std::size_t position = 0; position < before.offsets.size(); ++position) {
    const std::span<const std::byte> element = before.element(position);
    std::ranges::copy(element, outside.begin() + (element.data() - before.bytes.data()));
  }
  const auto changed = std::ranges::mismatch(outside, before.bytes).in1;
  if (changed == outside.end()) return "";
  return fmt::format("; byte {}, which is in no element, has changed",
                     changed - outside.begin() - static_cast<i64>(before.origin));
}

}  // namespace

Trial blank_trial(Random& random, const Problem& problem) {
  const std::byte filler = random_filler(random);
  Trial trial{problem,
              {problem.type, problem.lengths, problem.strides,
               random_misalignment(random, problem.type), 0, filler},
              {},
              "given"};
  std::vector<Operand> operands = problem.operands;
  std::ranges::move(ragged_arrays_of(problem), back_inserter(operands));
  for (const Operand& operand : operands) {
    // An operand is often as aligned as the input, as when both come straight from an allocator.
    const bool alike = trial.input.lowest == 0 && !random.one_in(3);
    trial.operands.emplace_back(operand.type, operand.lengths, operand.strides,
                                alike ? 0 : random_misalignment(random, operand.type), 0, filler);
  }
  const bool aligned = random.one_in(2);
  const auto guarded = [&](Type type, const std::vector<i64>& lengths,
                           const std::vector<i64>& strides) {
    const std::size_t before =
        output_guard_bytes + (aligned ? 0 : random_misalignment(random, type));
    return HostTensor(type, lengths, strides, before, output_guard_bytes, filler);
  };
  const std::vector<i64> kept = output_lengths(problem);
  if (const std::optional<MapSpec> map = computation_of(problem).map) {
    if (!takes_targets(problem)) {
      trial.outputs.emplace_back().values =
          guarded(map->output, broadcast_lengths(problem), problem.transform.value().strides);
    }
    if (row_of(map->function).is_backward()) {
      for (const ParameterGradient& gradient : checked(problem).parameter_gradients)
        trial.outputs.emplace_back().values =
            guarded(map->statistics[0], gradient.place.lengths, {});
      return trial;
    }
    for (const Type type : map->statistics)
      trial.outputs.emplace_back().values = guarded(type, kept, problem.output_strides);
    return trial;
  }
  for (const Operation& operation : problem.operations) {
    HostOutput output;
    output.values =
        guarded(output_type(problem, trial.outputs.size()), kept, problem.output_strides);
    if (operation.indices)
      output.indices = guarded(operation.index_type, kept, problem.index_strides);
    trial.outputs.push_back(std::move(output));
  }
  return trial;
}

Trial random_trial(Random& random, const Problem& problem) {
  if (problem.transform) return random_transform_trial(random, problem);
  Trial trial = blank_trial(random, problem);
  const i64 outputs = std::ssize(trial.outputs[0].values.offsets);
  trial.data_kind = fill_randomly(random, trial.input, outputs);
  for (std::size_t i = 0; i < problem.operands.size(); ++i) {
    trial.data_kind +=
        "; " + fill_operand(random, problem.operands[i].role, trial.operands[i], outputs);
  }
  if (problem.segments || problem.list) trial.data_kind += "; " + fill_ragged_arrays(random, trial);
  if (!random.one_in(4)) return trial;
  for (HostOutput& output : trial.outputs) {
    output.alpha = random.among({1.0, 1.0, 2.0, -3.0, 0.5, -0.1, 0.0, 1e6});
    output.beta = random.among({0.0, 0.0, 1.0, -2.0, 0.3});
    if (output.beta != 0) fill_randomly(random, output.values, outputs / 8);
  }
  return trial;
}

std::string stray_writes_of(const Trial& trial, const std::vector<HostOutput>& results) {
  std::string faults;
  for (std::size_t i = 0; i < results.size(); ++i) {
    faults += stray_writes(trial.outputs[i].values, results[i].values) +
              stray_writes(trial.outputs[i].indices, results[i].indices);
  }
  return faults;
}

std::string faults_of(const Trial& trial, const std::vector<HostOutput>& results) {
  if (trial.problem.transform) {
    const std::string faults =
        faults_of_transform(trial, results) + stray_writes_of(trial, results);
    return faults.empty() ? faults : faults + "\n";
  }
  std::vector<reference::Outcome> outcomes(results.size());
  for (std::size_t i = 0; i < results.size(); ++i) {
    outcomes[i] = {results[i].values.data(), results[i].indices.data(), results[i].alpha,
                   results[i].beta, trial.outputs[i].values.data()};
    outcomes[i].expression = host_expression(trial.problem, trial.problem.operations[i].expression);
  }
  std::vector<const void*> operands;
  operands.reserve(trial.operands.size());
  for (const HostTensor& operand : trial.operands) operands.push_back(operand.data());
  const auto verdicts = reference::verify(trial.problem, trial.input.data(), outcomes, operands);
  std::string faults;
  for (std::size_t i = 0; i < results.size(); ++i) {
    const std::string fault = reference::failure_text(verdicts[i]) +
                              stray_writes(trial.outputs[i].values, results[i].values) +
                              stray_writes(trial.outputs[i].indices, results[i].indices);
    if (fault.empty()) continue;
    const Operation& operation = trial.problem.operations[i];
    faults += fmt::format("{} (alpha {}, beta {}, correction {}): {}\n", name_of(operation.op),
                          results[i].alpha, results[i].beta, operation.correction, fault);
  }
  return faults;
}

std::string text_of(const Trial& trial) {
  return fmt::format("{}, from byte {}{}, data: {}", text_of(trial.problem), trial.input.lowest,
                     trial.in_place ? ", in place" : "", trial.data_kind);
}

}  // namespace dynreduce::test
