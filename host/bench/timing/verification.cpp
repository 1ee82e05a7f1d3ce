#include "host/bench/timing/verification.hpp"

#include <algorithm>
#include <vector>

#include "host/bench/cases/operands.hpp"
#include "host/bench/cases/transforms.hpp"
#include "host/reference/transforms.hpp"
#include "host/reference/verify.hpp"
#include "tooling/vocabulary.hpp"

namespace dynreduce::bench {
namespace {

/// The reference works out a range for each element, which would take minutes for a whole suite.
reference::Sample sample_of(const Problem& problem) {
  constexpr i64 elements = i64{1} << 22;
  constexpr i64 least_reductions = 4;
  return {.reductions = std::max(least_reductions, elements / checked(problem).count), .seed = 1};
}

}  // namespace

std::string faults_in(const Problem& problem, const void* input,
                      std::span<const void* const> operands, std::span<const void* const> outputs) {
  if (problem.transform) {
    const reference::TransformOutcome outcome{.outputs = {outputs.begin(), outputs.end()},
                                              .expression = host_map(*problem.transform)};
    return reference::verify_transform(problem, input, outcome, operands, sample_of(problem));
  }
  std::vector<reference::Outcome> outcomes(outputs.size());
  for (std::size_t i = 0; i < outcomes.size(); ++i) {
    outcomes[i].values = outputs[i];
    outcomes[i].expression = host_expression(problem, problem.operations[i]);
  }
  const std::vector<reference::Verdict> verdicts =
      reference::verify(problem, input, outcomes, operands);
  for (std::size_t i = 0; i < verdicts.size(); ++i) {
    if (!verdicts[i].passed()) {
      return fmt::format("{}: {}", name_of(problem.operations[i].op), failure_text(verdicts[i]));
    }
  }
  return "";
}

}  // namespace dynreduce::bench
