// Accepts every transform on the CPU.
#include <algorithm>
#include <array>

#include "core/function_table.hpp"
#include "plan/transforms/first_stage.hpp"
#include "plan/transforms/map_geometry.hpp"

namespace dynreduce::transforms {
namespace {

constexpr Family cpu_map_general{"map-general", "cpu/map_general.h", "cpu::MapGeneral"};

class CpuTwoStageSolver final : public Solver {
 public:
  [[nodiscard]] std::string_view name() const override { return "two-stage"; }

  [[nodiscard]] Offer offer(const Request& /*request*/) const override {
    return {{{.variant = {.family = &cpu_map_general, .wide = true}}}};
  }

  [[nodiscard]] Schedule schedule(const Request& request, const Choice& choice) const override {
    const Reduction& reduction = request.reduction;
    const i64 count = row_of(reduction.computation.map.value().function).maps_elements
                          ? std::max<i64>(reduction.count, 1)
                          : 1;
    const i64 task_elements = std::max<i64>(1 << 16, reduction.outputs * count >> 24);
    const i64 splits = ceil_div(count, task_elements);
    const i64 task_outputs = power_of_two_below(task_elements / count);
    kernels::MapShape shape{};
    shape.items_per_split = task_elements;
    shape.column_shift = log2_up(task_outputs);
    shape.fast_blocks = splits;
    Schedule schedule = first_stage(request);
    const auto tasks =
        static_cast<std::uint32_t>(ceil_div(reduction.outputs, task_outputs) * splits);
    schedule.launches.push_back({{after(schedule, choice.variant, reduction.computation),
                                  reduction.computation, request.device.target},
                                 {.grid = {tasks, 1, 1}},
                                 map_geometry(request, Walks(request.layout), shape, true)});
    return schedule;
  }

  [[nodiscard]] std::vector<Variant> variants(const Computation& computation,
                                              const DeviceInfo& /*device*/) const override {
    return widths_of({.family = &cpu_map_general}, computation);
  }
};

}  // namespace
}  // namespace dynreduce::transforms

std::span<const dynreduce::Solver* const> dynreduce::cpu_transform_solvers() {
  static const transforms::CpuTwoStageSolver two_stage;
  static const std::array<const Solver*, 1> solvers{&two_stage};
  return solvers;
}
