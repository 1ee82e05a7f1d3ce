#include "verify.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>

#include "judge.hpp"
#include "ledger.hpp"
#include "threads.hpp"

namespace dynreduce::reference {
namespace {

/// The work is cut up by the shape alone, so that no verdict depends on the number of threads.
constexpr std::int64_t most_tasks = 256;
constexpr std::int64_t least_task_elements = 1 << 17;

using Ledgers = std::vector<std::unique_ptr<Ledger>>;

std::int64_t parts_needed(std::int64_t size, std::int64_t part) { return (size + part - 1) / part; }

/// A block is the outputs of one tile.
class Verification {
 public:
  Verification(const Problem& problem, const void* input, std::span<const Outcome> outcomes,
               std::span<const void* const> operands)
      : arrays_{{problem.type, input}}, tiling_(problem) {
    for (std::size_t i = 0; i < operands.size(); ++i)
      arrays_.push_back({problem.operands[i].type, operands[i]});
    for (std::size_t i = 0; i < outcomes.size(); ++i) {
      rules_.emplace_back(problem, problem.operations[i], output_type(problem, i),
                          outcomes[i].expression);
      judges_.emplace_back(problem.operations[i], rules_.back(), outcomes[i]);
    }
  }

  [[nodiscard]] std::vector<Verdict> run() const {
    const std::int64_t blocks = parts_needed(tiling_.kept.size(), tiling_.outputs_per_tile);
    const std::int64_t elements =
        tiling_.kept.size() * std::max<std::int64_t>(tiling_.reduced.size(), 1);
    const auto tasks = std::clamp<std::int64_t>(elements / least_task_elements, 1, most_tasks);
    if (blocks == 0) return std::vector<Verdict>(judges_.size());
    return tasks >= 2 * blocks ? split_elements(blocks, tasks / blocks)
                               : split_blocks(blocks, tasks);
  }

 private:
  [[nodiscard]] std::vector<Verdict> split_blocks(std::int64_t blocks, std::int64_t tasks) const {
    std::vector<std::vector<Verdict>> parts(tasks, std::vector<Verdict>(judges_.size()));
    run_on_all_threads(tasks, [&](std::int64_t task) {
      Tile tile = new_tile();
      const Ledgers ledgers = new_ledgers();
      for (auto block = blocks * task / tasks; block < blocks * (task + 1) / tasks; ++block) {
        tally(block, 0, tiling_.reduced.size(), tile, ledgers);
        judge(tile.outputs, ledgers, parts[task]);
      }
    });
    for (std::int64_t task = 1; task < tasks; ++task) {
      for (std::size_t i = 0; i < judges_.size(); ++i) add_verdict(parts[0][i], parts[task][i]);
    }
    return parts[0];
  }

  [[nodiscard]] std::vector<Verdict> split_elements(std::int64_t blocks,
                                                    std::int64_t pieces) const {
    std::vector<Ledgers> parts(blocks * pieces);
    run_on_all_threads(blocks * pieces, [&](std::int64_t task) {
      const std::int64_t count = tiling_.reduced.size();
      const std::int64_t piece = task % pieces;
      Tile tile = new_tile();
      parts[task] = new_ledgers();
      tally(task / pieces, count * piece / pieces, count * (piece + 1) / pieces, tile, parts[task]);
    });
    std::vector<Verdict> verdicts(judges_.size());
    std::vector<Place> outputs;
    for (std::int64_t block = 0; block < blocks; ++block) {
      const Ledgers& total = parts[block * pieces];
      for (std::int64_t piece = 1; piece < pieces; ++piece) {
        const Ledgers& part = parts[block * pieces + piece];
        for (std::size_t i = 0; i < total.size(); ++i) total[i]->merge(*part[i]);
      }
      list_outputs(block, outputs);
      judge(outputs, total, verdicts);
    }
    return verdicts;
  }

  [[nodiscard]] Tile new_tile() const {
    return {arrays_.size() > 1 || !std::ranges::all_of(rules_, &Rules::on_wholes),
            rules_[0].weights != 0 || std::ranges::any_of(rules_, &Rules::on_wholes)};
  }

  [[nodiscard]] Ledgers new_ledgers() const {
    Ledgers ledgers;
    for (const Rules& rules : rules_) ledgers.push_back(make_ledger(rules));
    return ledgers;
  }

  void list_outputs(std::int64_t block, std::vector<Place>& outputs) const {
    const std::int64_t first = block * tiling_.outputs_per_tile;
    tiling_.kept.list(first, std::min(tiling_.outputs_per_tile, tiling_.kept.size() - first),
                      outputs);
  }

  void tally(std::int64_t block, std::int64_t begin, std::int64_t end, Tile& tile,
             const Ledgers& ledgers) const {
    list_outputs(block, tile.outputs);
    for (const auto& ledger : ledgers) ledger->reset(tile.outputs.size());
    for (std::int64_t first = begin; first < end; first += tiling_.elements_per_output) {
      tiling_.reduced.list(first, std::min(tiling_.elements_per_output, end - first),
                           tile.elements);
      tile.read(arrays_, tiling_.outputs_adjacent);
      for (const auto& ledger : ledgers) ledger->add(tile);
    }
  }

  void judge(const std::vector<Place>& outputs, const Ledgers& ledgers,
             std::vector<Verdict>& verdicts) const {
    for (std::size_t i = 0; i < judges_.size(); ++i) {
      for (std::size_t output = 0; output < outputs.size(); ++output) {
        judges_[i].check(ledgers[i]->result(output), outputs[output], verdicts[i]);
      }
    }
  }

  std::vector<Array> arrays_;
  Tiling tiling_;
  std::vector<Rules> rules_;
  std::vector<Judge> judges_;
};

std::string mismatch_text(std::int64_t count, const char* one, const char* several,
                          const std::optional<Mismatch>& first) {
  if (!first) return "";
  return fmt::format("{} wrong {} at output {} (expected {}, got {})", count,
                     count == 1 ? one : fmt::format("{}, the first", several), first->position,
                     first->expected, first->actual);
}

}  // namespace

std::vector<Verdict> verify(const Problem& problem, const void* input,
                            std::span<const Outcome> outcomes,
                            std::span<const void* const> operands) {
  if (operands.size() != problem.operands.size()) {
    throw std::invalid_argument(fmt::format("{} arrays were given for {} operands", operands.size(),
                                            problem.operands.size()));
  }
  if (outcomes.size() != problem.operations.size()) {
    throw std::invalid_argument(fmt::format("{} outcomes were given for {} operations",
                                            outcomes.size(), problem.operations.size()));
  }
  return Verification(problem, input, outcomes, operands).run();
}

std::string failure_text(const Verdict& verdict) {
  const std::string values =
      mismatch_text(verdict.wrong_values, "value", "values", verdict.first_wrong_value);
  const std::string indices =
      mismatch_text(verdict.wrong_indices, "index", "indices", verdict.first_wrong_index);
  return values + (values.empty() || indices.empty() ? "" : "; ") + indices;
}

}  // namespace dynreduce::reference
