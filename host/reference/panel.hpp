#pragma once

#include <algorithm>
#include <memory>
#include <span>
#include <vector>

#include "judge.hpp"
#include "ledger.hpp"

namespace dynreduce::reference {

using Ledgers = std::vector<std::unique_ptr<Ledger>>;

/// The rules and the judge of each of a problem's operations.
struct Panel {
  Panel(const Problem& problem, std::span<const Outcome> outcomes)
      : has_operands(!problem.operands.empty()) {
    for (std::size_t i = 0; i < outcomes.size(); ++i) {
      rules.emplace_back(problem, problem.operations[i], output_type(problem, i),
                         outcomes[i].expression);
      judges.emplace_back(problem.operations[i], rules.back(), outcomes[i]);
    }
  }

  [[nodiscard]] Tile new_tile() const {
    return {has_operands || !std::ranges::all_of(rules, &Rules::on_wholes),
            rules[0].weights != 0 || std::ranges::any_of(rules, &Rules::on_wholes)};
  }

  [[nodiscard]] Ledgers new_ledgers() const {
    Ledgers ledgers;
    for (const Rules& own : rules) ledgers.push_back(make_ledger(own));
    return ledgers;
  }

  bool has_operands;
  std::vector<Rules> rules;
  std::vector<Judge> judges;
};

/// Of parts that each have a Verdict for every operation. There is at least one.
inline std::vector<Verdict> total_of(std::vector<std::vector<Verdict>> parts) {
  for (std::size_t part = 1; part < parts.size(); ++part) {
    for (std::size_t i = 0; i < parts[0].size(); ++i) add_verdict(parts[0][i], parts[part][i]);
  }
  return parts[0];
}

}  // namespace dynreduce::reference
