#include "transforms.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <random>
#include <stdexcept>

#include "formats.hpp"
#include "function_rules.hpp"
#include "judge.hpp"
#include "threads.hpp"

namespace dynreduce::reference {
namespace {

/// Targets have the kept axes alone. With an axis of length 1 they broadcast like other operands.
Problem with_broadcast_targets(Problem problem) {
  if (problem.transform.value().function != Function::cross_entropy) return problem;
  const auto rank = static_cast<int>(problem.lengths.size());
  const int axis = (problem.axes.list().value_or(std::vector{0}).at(0) + rank) % rank;
  Operand& target = problem.operands.at(0);
  target.lengths.insert(target.lengths.begin() + axis, 1);
  if (!target.strides.empty()) target.strides.insert(target.strides.begin() + axis, 0);
  return problem;
}

/// The 8-bit floats that have no infinity saturate.
Expectation within_range(Type type, Expectation expected) {
  if (size_of(type) != 1 || holds_wholes(type) || type == Type::f8e5m2) return expected;
  for (double* value : {&expected.low, &expected.best, &expected.high}) {
    *value = std::clamp(*value, -largest_of(type), largest_of(type));
  }
  return expected;
}

bool is_backward(Function function) { return name_of(function).ends_with("_backward"); }

class TransformCheck {
 public:
  TransformCheck(const Problem& problem, const void* input, const TransformOutcome& outcome,
                 std::span<const void* const> operands)
      : problem_(with_broadcast_targets(problem)),
        outcome_(outcome),
        function_(problem.transform.value().function),
        first_statistic_(function_ == Function::cross_entropy ? 0 : 1),
        arrays_{{problem.type, input}},
        tiling_(problem_) {
    for (std::size_t i = 0; i < operands.size(); ++i)
      arrays_.push_back({problem.operands[i].type, operands[i]});
    for (std::size_t i = 0; i < outcome.outputs.size(); ++i) {
      const bool is_users = function_ == Function::expression && i > 0;
      const Operation operation = is_users ? problem.operations.at(i - 1) : Operation{};
      Rules& rules = rules_.emplace_back(problem, operation, output_type(problem, i), Expression());
      rules.precision = arithmetic_of(problem);
      judges_.emplace_back(operation, rules, Outcome{.values = outcome.outputs[i]});
    }
  }

  [[nodiscard]] std::string run(Sample sample) const {
    const std::int64_t rows = tiling_.kept.size();
    const std::int64_t chosen = std::min(rows, std::max<std::int64_t>(sample.reductions, 2));
    const std::int64_t tasks = std::clamp<std::int64_t>(
        std::min(chosen, chosen * tiling_.reduced.size() / (1 << 15)), 1, 256);
    // They are made here, where a refusal can be thrown.
    std::vector<std::unique_ptr<FunctionRule>> rules(tasks);
    for (auto& rule : rules) {
      if (function_ == Function::expression) {
        rule = make_expression_rule(problem_, outcome_);
      } else if (is_backward(function_)) {
        rule = make_backward_rule(problem_, rules_[0], outcome_.outputs[0] == nullptr);
      } else {
        rule = make_function_rule(problem_, rules_[0]);
      }
    }
    std::vector<std::vector<Verdict>> parts(tasks, std::vector<Verdict>(judges_.size()));
    run_on_all_threads(tasks, [&](std::int64_t task) {
      Row row(problem_, arrays_);
      std::mt19937_64 random(sample.seed * tasks + task);
      for (auto i = chosen * task / tasks; i < chosen * (task + 1) / tasks; ++i) {
        // One row of each of `chosen` equal stretches.
        const auto begin = static_cast<std::int64_t>(Whole{rows} * i / chosen);
        const auto end = static_cast<std::int64_t>(Whole{rows} * (i + 1) / chosen);
        const auto drawn = begin + static_cast<std::int64_t>(random() % (end - begin));
        row.move_to(i == 0 ? 0 : i == chosen - 1 ? rows - 1 : drawn);
        check(row, *rules[task], parts[task]);
      }
    });
    std::string faults;
    for (std::size_t i = 0; i < judges_.size(); ++i) {
      for (std::int64_t task = 1; task < tasks; ++task) add_verdict(parts[0][i], parts[task][i]);
      const std::string text = fault_text(i, parts[0][i]);
      faults += (faults.empty() || text.empty() ? "" : "; ") + text;
    }
    return faults;
  }

 private:
  void check(Row& row, FunctionRule& rule, std::vector<Verdict>& verdicts) const {
    rule.study(row);
    for (std::size_t i = first_statistic_; i < judges_.size(); ++i) {
      if (outcome_.outputs[i] == nullptr) continue;
      judges_[i].check(within_range(rules_[i].output, rule.statistic(i - first_statistic_)),
                       row.start(), verdicts[i]);
    }
    if (first_statistic_ == 0 || outcome_.outputs[0] == nullptr) return;
    row.each_element([&](const RowElement& element) {
      const Place place{.position = row.start().position * row.length() + element.position,
                        .value = element.mapped};
      judges_[0].check(within_range(rules_[0].output, rule.result(element)), place, verdicts[0]);
    });
  }

  [[nodiscard]] std::string fault_text(std::size_t output, const Verdict& verdict) const {
    if (!verdict.first_wrong_value) return "";
    const auto& [position, expected, actual] = *verdict.first_wrong_value;
    const std::int64_t length = tiling_.reduced.size();
    const std::string place =
        output < first_statistic_
            ? fmt::format("element {} of reduction {}", position % length, position / length)
            : fmt::format("reduction {}", position);
    return fmt::format("{}: {} wrong, the first at {} (expected {}, got {})",
                       output == 0 ? "result" : fmt::format("output {}", output),
                       verdict.wrong_values, place, expected, actual);
  }

  Problem problem_;
  const TransformOutcome& outcome_;
  Function function_;
  /// The number of the first output that has one value for each reduction.
  std::size_t first_statistic_;
  std::vector<Array> arrays_;
  Tiling tiling_;
  std::vector<Rules> rules_;
  std::vector<Judge> judges_;
};

/// The gradient of a weight (0) or a bias (1) is checked as a statistic over other axes.
std::string faults_of_gradient(Problem problem, std::vector<std::int64_t> lengths,
                               std::size_t number, const void* gradient, const void* input,
                               std::span<const void* const> operands, Sample sample) {
  const std::int64_t row_length = Tiling(problem).reduced.size();
  lengths.insert(lengths.begin(), problem.lengths.size() - lengths.size(), 1);
  std::vector<int> axes;
  for (int axis = 0; axis < std::ssize(lengths); ++axis) {
    if (lengths[axis] == 1) axes.push_back(axis);
  }
  problem.axes = axes;
  // A sample keeps its number of elements.
  if (sample.reductions != Sample().reductions)
    sample.reductions =
        sample.reductions * row_length / std::max<std::int64_t>(Tiling(problem).reduced.size(), 1);
  TransformOutcome outcome{.outputs = std::vector<const void*>(2 + number)};
  outcome.outputs.back() = gradient;
  const std::string faults = TransformCheck(problem, input, outcome, operands).run(sample);
  return faults.empty()
             ? ""
             : fmt::format("; the {} gradient, as {}", number == 0 ? "weight" : "bias", faults);
}

}  // namespace

std::string verify_transform(const Problem& problem, const void* input,
                             const TransformOutcome& outcome, std::span<const void* const> operands,
                             Sample sample) {
  if (!problem.transform || outcome.outputs.empty()) {
    throw std::invalid_argument("a transform and its result are needed");
  }
  if (operands.size() != problem.operands.size()) {
    throw std::invalid_argument(fmt::format("{} arrays were given for {} operands", operands.size(),
                                            problem.operands.size()));
  }
  const Transform& transform = *problem.transform;
  if (!is_backward(transform.function))
    return TransformCheck(problem, input, outcome, operands).run(sample);
  const TransformOutcome result{.outputs = {outcome.outputs[0]}};
  std::string faults = TransformCheck(problem, input, result, operands).run(sample);
  std::size_t output = 1;
  for (const std::size_t number : {0, 1}) {
    if (const auto& lengths = number == 0 ? transform.weight_gradient : transform.bias_gradient) {
      faults += faults_of_gradient(problem, *lengths, number, outcome.outputs.at(output++), input,
                                   operands, sample);
    }
  }
  return faults.starts_with("; ") ? faults.substr(2) : faults;
}

}  // namespace dynreduce::reference
