// Accepts everything. Wins only where elements lie far apart, or where there are very many axes.
#include <algorithm>
#include <array>

#include "plan/gpu/splits.hpp"
#include "plan/walks.hpp"

namespace dynreduce::gpu {
namespace {

constexpr Family general_family = gpu_family({"general", "gpu/general.h", "gpu::GeneralKernel"});

Variant general_variant(const Demands& demands) {
  const Variant variant{.family = &general_family, .loads = gather_batch, .wide = demands.wide};
  // NVIDIA's compiler has no limit here, and general_work estimates what it takes.
  if (demands.cheap_spills) return variant;
  return with_register_limit(variant, demands,
                             gather_batch * (3 + ceil_div(demands.element_bytes, 4)), 1);
}

Unsplit unsplit_general(const Job& job, const Choice& choice) {
  const i64 blocks = ceil_div(job.reduction.outputs, choice.threads / choice.width);
  return {.blocks = std::min(blocks, job.device.max_blocks),
          .items = job.reduction.count,
          .unit = choice.width,
          .most_per_split = max_chain * gather_batch * choice.width,
          .fewest_per_split = gather_batch * choice.width,
          .shared_bytes = team_shared_bytes(job, choice.threads, choice.width)};
}

Work general_work(const Job& job, const Choice& choice, const Unsplit& unsplit) {
  const std::vector<Axis>& axes = job.layout.axes;
  const Axis inner = axes.empty() ? Axis{} : axes[0];
  const i64 wave = job.device.wave_width;
  // The threads of a wave that lie along the innermost axis, and the memory that each of them
  // costs.
  const i64 along = std::min(
      inner.length, inner.reduced ? std::min(choice.width, wave) : ceil_div(wave, choice.width));
  const i64 element_bytes =
      std::clamp(inner.stride * job.element_bytes, job.element_bytes, sector_bytes);
  const i64 share = items_per_split(unsplit.items, choice.splits, unsplit.unit);
  const double rounds = real(ceil_div(share, choice.width * gather_batch));
  const double reduced_axes = real(std::ranges::count(axes, true, &Axis::reduced));
  const double per_load = 6 + 5 * std::max(0.0, reduced_axes - 1) + job.effort.per_element;
  Work work{
      .blocks = unsplit.blocks,
      .threads = choice.threads,
      .shared_bytes = unsplit.shared_bytes,
      .registers = job.cheap_spills ? 40 + job.state_bytes / 2 : choice.variant.registers,
      .bytes = real(job.reduction.outputs * job.reduction.count * element_bytes),
      .segment_bytes = real(std::max<i64>(along, 1) * element_bytes),
      .stretch_bytes = real(
          std::clamp<i64>(inner.length, 1, inner.reduced ? share : choice.threads / choice.width) *
          element_bytes),
      .misaligned = true,
      .trips = rounds,
      .instructions = 50 + 8 * (real(std::ssize(axes)) - reduced_axes) +
                      rounds * (8 + gather_batch * per_load + job.effort.per_tile)};
  add_team_closing(job, choice.width, work);
  return work;
}

class GeneralSolver final : public GpuSolver {
 public:
  [[nodiscard]] std::string_view name() const override { return "general"; }

 private:
  std::string_view propose(const Job& job, Choices& choices) const override {
    // The likely winners come first, so that the others are soon ruled out.
    const Axis inner = job.layout.axes.empty() ? Axis{} : job.layout.axes[0];
    std::array widths{1, 4, 32, 256};
    if (inner.reduced && inner.length >= 16) std::ranges::reverse(widths);
    for (const i64 lanes : widths) {
      if (lanes > 1 && lanes > job.reduction.count) continue;
      const std::size_t first = choices.size();
      const Choice choice{.variant = general_variant(job), .threads = max_threads, .width = lanes};
      const Unsplit unsplit = unsplit_general(job, choice);
      weigh_splits(
          job, unsplit, choice,
          [&](const Choice& split) { return general_work(job, split, unsplit); }, choices);
      if (job.input_bytes() > 1 << 20 && choices.outclass_since(first)) break;
    }
    return {};
  }

  [[nodiscard]] Schedule build(const Job& job, const Choice& choice) const override {
    const Unsplit unsplit = unsplit_general(job, choice);
    const std::vector<Axis> reduced = axes_of_kind(job.layout.axes, true);
    auto joined = join<general_axes>(job, choice, unsplit);
    const GeneralGeometry geometry{
        .input = job.input_range(false, RisingAxes({})),
        .teams = teams_of(job, choice, unsplit),
        .outlet = joined.outlet,
        .outputs = walk_over<general_axes>(axes_of_kind(job.layout.axes, false), job.wide),
        .reduced = walk_over<general_axes>(reduced, job.wide),
        .map = joined.map};
    return std::move(joined).after(job.signature(choice.variant), geometry);
  }

  [[nodiscard]] std::vector<Variant> variants_for(const Demands& demands) const override {
    return {general_variant(demands), merge_variant<general_axes>(demands.wide)};
  }
};

}  // namespace

const Solver& general_solver() {
  static const GeneralSolver solver;
  return solver;
}

}  // namespace dynreduce::gpu
