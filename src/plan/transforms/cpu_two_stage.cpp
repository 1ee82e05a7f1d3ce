// Accepts every transform on the CPU. It wins where reductions are too few to give each thread
// some.
#include <algorithm>

#include "core/function_table.hpp"
#include "core/transform.hpp"
#include "core/type_table.hpp"
#include "plan/cpu/spans.hpp"
#include "plan/formula.hpp"
#include "plan/transforms/cpu_patches.hpp"
#include "plan/transforms/cpu_two_stage.hpp"
#include "plan/transforms/first_stage.hpp"

namespace dynreduce::transforms {
namespace {

constexpr Family cpu_second_stage{"second-stage", "cpu/transforms/second_stage.h",
                                  "cpu::SecondStage"};
constexpr Family guessed_splits{"guessed-splits", "cpu/transforms/guessed_splits.h",
                                "cpu::GuessedSplits"};

constexpr i64 least_task_elements = 1 << 15;
constexpr i64 most_map_tasks = 256;
constexpr double second_launch_us = 1;

bool may_guess(const Computation& computation) {
  return row_of(computation.map.value().function).has_guess && is_float(computation.input) &&
         !computation.reproducible;
}

/// The kernel that guesses takes the same geometry as the one that it replaces.
void try_guesses_in(Schedule& first, const Computation& computation) {
  Signature& reading = first.launches.front().signature;
  if (first.launches.size() == 1 || first.solver != cpu::columns_solver().name()) return;
  reading.variant = {.family = &guessed_splits, .wide = reading.variant.wide};
  reading.computation = computation;
}

kernels::cpu::MapTasks map_tasks(const Request& request, const Patches& patches, bool wide) {
  const Reduction& reduction = request.reduction;
  const kernels::cpu::PatchGeometry& patch = patches.geometry;
  const i64 count = takes_targets(reduction.computation) ? 1 : std::max<i64>(reduction.count, 1);
  const i64 task_elements =
      std::max(least_task_elements, reduction.outputs * count / most_map_tasks);
  const i64 most = kernels::cpu::max_lanes(state_bytes(reducing_part(reduction.computation), wide));
  // A task takes whole patches, and whole lines where the result has them between its runs.
  const std::vector<Axis>& axes = request.layout.axes;
  const bool runs_outside = std::ranges::any_of(std::ranges::find(axes, false, &Axis::reduced),
                                                axes.end(), &Axis::reduced);
  const i64 unit = std::min<i64>(runs_outside ? patch.line_outputs : patch.outputs, most);
  const i64 task_outputs = round_up(ceil_div(task_elements, count), unit);
  const i64 items = std::max<i64>(patches.walks.item_count(), 1);
  const i64 splits = count == 1 ? 1 : std::max<i64>(unit * count / task_elements, 1);
  const i64 split_items = round_up(ceil_div(items, splits), patch.steps);
  return {.task_outputs = task_outputs,
          .span_outputs = round_down(most, unit),
          .splits = ceil_div(items, split_items),
          .split_items = split_items};
}

double two_stages_us(const Request& request) {
  const CpuTuning& tuning = request.device.cpu_tuning;
  const Schedule first = first_stage(request);
  const auto workspace = static_cast<double>(first.workspace_bytes);
  const auto input = static_cast<double>(input_bytes(request.reduction));
  // A function without a map is there to spare its caller a temporary, so states must stay small.
  const double bytes = !takes_targets(request.reduction.computation) ? input + 4 * workspace
                       : 16 * workspace > input                      ? 1000 * workspace
                                                                     : 4 * workspace;
  return first.estimated_us + second_launch_us + mapping_us(request) +
         bytes / (tuning.bytes_per_cycle * tuning.cycles_per_us);
}

class CpuTwoStageSolver final : public Solver {
 public:
  [[nodiscard]] std::string_view name() const override { return "two-stage"; }

  [[nodiscard]] Offer offer(const Request& request) const override {
    return {{{.variant = {.family = &cpu_second_stage, .wide = true},
              .estimated_us = two_stages_us(request)}}};
  }

  [[nodiscard]] Schedule schedule(const Request& request, const Choice& choice) const override {
    const Reduction& reduction = request.reduction;
    Schedule schedule = first_stage(request);
    Variant variant = choice.variant;
    variant.wide = !states_depend_on_width(reduction.computation, request.device) ||
                   schedule.launches.back().signature.variant.wide;
    if (may_guess(reduction.computation)) try_guesses_in(schedule, reduction.computation);
    const Patches patches(request);
    const kernels::cpu::MapTasks tasks = map_tasks(request, patches, variant.wide);
    const i64 task_count = ceil_div(reduction.outputs, tasks.task_outputs) * tasks.splits;
    schedule.launches.push_back({{variant, reduction.computation, request.device.target},
                                 {.grid = {static_cast<std::uint32_t>(task_count), 1, 1}},
                                 words_of(tasks)});
    patches.append_to(schedule.launches.back().geometry, request);
    return schedule;
  }

  [[nodiscard]] std::vector<Variant> variants(const Computation& computation,
                                              const DeviceInfo& device) const override {
    std::vector<Variant> variants{{.family = &cpu_second_stage, .wide = true}};
    if (states_depend_on_width(computation, device))
      variants.push_back({.family = &cpu_second_stage});
    if (!may_guess(computation)) return variants;
    for (const bool wide : {false, true})
      variants.push_back({.family = &guessed_splits, .wide = wide});
    return variants;
  }
};

}  // namespace

const Solver& cpu_two_stage_solver() {
  static const CpuTwoStageSolver solver;
  return solver;
}

}  // namespace dynreduce::transforms
