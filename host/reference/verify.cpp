#include "verify.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>

#include "panel.hpp"
#include "ragged.hpp"
#include "threads.hpp"

namespace dynreduce::reference {
namespace {

/// The work is cut up by the shape alone, so that no verdict depends on the number of threads.
constexpr std::int64_t most_tasks = 256;
constexpr std::int64_t least_task_elements = 1 << 17;

std::int64_t parts_needed(std::int64_t size, std::int64_t part) { return (size + part - 1) / part; }

/// A block is the outputs of one tile.
class Verification {
 public:
  Verification(const Problem& problem, const void* input, std::span<const Outcome> outcomes,
               std::span<const void* const> operands)
      : arrays_{{problem.type, input}}, tiling_(problem), panel_(problem, outcomes) {
    for (std::size_t i = 0; i < operands.size(); ++i)
      arrays_.push_back({problem.operands[i].type, operands[i]});
  }

  [[nodiscard]] std::vector<Verdict> run() const {
    const std::int64_t blocks = parts_needed(tiling_.kept.size(), tiling_.outputs_per_tile);
    const std::int64_t elements =
        tiling_.kept.size() * std::max<std::int64_t>(tiling_.reduced.size(), 1);
    const auto tasks = std::clamp<std::int64_t>(elements / least_task_elements, 1, most_tasks);
    if (blocks == 0) return std::vector<Verdict>(panel_.judges.size());
    return tasks >= 2 * blocks ? split_elements(blocks, tasks / blocks)
                               : split_blocks(blocks, tasks);
  }

 private:
  [[nodiscard]] std::vector<Verdict> split_blocks(std::int64_t blocks, std::int64_t tasks) const {
    std::vector<std::vector<Verdict>> parts(tasks, std::vector<Verdict>(panel_.judges.size()));
    run_on_all_threads(tasks, [&](std::int64_t task) {
      Tile tile = panel_.new_tile();
      const Ledgers ledgers = panel_.new_ledgers();
      for (auto block = blocks * task / tasks; block < blocks * (task + 1) / tasks; ++block) {
        tally(block, 0, tiling_.reduced.size(), tile, ledgers);
        judge(tile.outputs, ledgers, parts[task]);
      }
    });
    return total_of(std::move(parts));
  }

  [[nodiscard]] std::vector<Verdict> split_elements(std::int64_t blocks,
                                                    std::int64_t pieces) const {
    std::vector<Ledgers> parts(blocks * pieces);
    run_on_all_threads(blocks * pieces, [&](std::int64_t task) {
      const std::int64_t count = tiling_.reduced.size();
      const std::int64_t piece = task % pieces;
      Tile tile = panel_.new_tile();
      parts[task] = panel_.new_ledgers();
      tally(task / pieces, count * piece / pieces, count * (piece + 1) / pieces, tile, parts[task]);
    });
    std::vector<Verdict> verdicts(panel_.judges.size());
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
    for (std::size_t i = 0; i < panel_.judges.size(); ++i) {
      for (std::size_t output = 0; output < outputs.size(); ++output) {
        panel_.judges[i].check(ledgers[i]->result(output), outputs[output], verdicts[i]);
      }
    }
  }

  std::vector<Array> arrays_;
  Tiling tiling_;
  Panel panel_;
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
  std::size_t wanted = problem.list ? problem.list->tensors.size() : problem.operands.size();
  if (const auto& segments = problem.segments)
    wanted += (segments->offsets ? 1 : 0) + (segments->take ? 1 : 0);
  if (operands.size() != wanted) {
    throw std::invalid_argument(
        fmt::format("{} arrays were given for {} operands", operands.size(), wanted));
  }
  if (outcomes.size() != problem.operations.size()) {
    throw std::invalid_argument(fmt::format("{} outcomes were given for {} operations",
                                            outcomes.size(), problem.operations.size()));
  }
  if (problem.list) return verify_list(problem, outcomes, operands);
  if (problem.segments) return verify_segments(problem, input, outcomes, operands);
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
