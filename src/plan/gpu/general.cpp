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
                             gather_batch * (2 + demands.arrays + demands.slot_words(1, {})), 1);
}

Unsplit unsplit_general(const GpuRequest& request, const Choice& choice) {
  const i64 blocks = ceil_div(request.reduction.outputs, choice.threads / choice.width);
  return {.blocks = std::min(blocks, request.device.max_blocks),
          .items = request.reduction.count,
          .unit = choice.width,
          .most_per_split = max_chain * gather_batch * choice.width,
          .fewest_per_split = gather_batch * choice.width,
          .shared_bytes = team_shared_bytes(request, choice.threads, choice.width)};
}

Work general_work(const GpuRequest& request, const Choice& choice, const Unsplit& unsplit) {
  const std::vector<Axis>& axes = request.layout.axes;
  const Axis inner = axes.empty() ? Axis{} : axes[0];
  const i64 wave = request.device.wave_width;
  // The threads of a wave that lie along the innermost axis, and the memory that each of them
  // costs.
  const i64 along = std::min(
      inner.length, inner.reduced ? std::min(choice.width, wave) : ceil_div(wave, choice.width));
  const i64 element_bytes =
      std::clamp(inner.stride * request.element_bytes, request.element_bytes, sector_bytes);
  const i64 share = items_per_split(unsplit.items, choice.splits, unsplit.unit);
  const double rounds = real(ceil_div(share, choice.width * gather_batch));
  const i64 reduced_axes = std::ranges::count(axes, true, &Axis::reduced);
  const i64 outer_axes = std::max<i64>(0, reduced_axes - 1);
  const double per_load = 6 + 5 * real(outer_axes) + request.effort.per_element +
                          request.operand_instructions(choice.variant, outer_axes, false) +
                          request.tuning.general_operand_instructions * real(request.arrays - 1);
  Work work{
      .family = &GpuTuning::general,
      .team = choice.width,
      .blocks = unsplit.blocks,
      .threads = choice.threads,
      .shared_bytes = unsplit.shared_bytes,
      .registers = request.cheap_spills ? 24 + 16 * request.arrays + request.state_bytes / 2
                                        : choice.variant.registers,
      .bytes = request.traffic *
               real(request.reduction.outputs * request.reduction.count * element_bytes),
      .segment_bytes = real(std::max<i64>(along, 1) * element_bytes),
      .stretch_bytes = real(
          std::clamp<i64>(inner.length, 1, inner.reduced ? share : choice.threads / choice.width) *
          element_bytes),
      .misaligned = true,
      .trips = rounds,
      .instructions = 50 + 8 * real(std::ssize(axes) - reduced_axes) +
                      rounds * (8 + gather_batch * per_load + request.effort.per_tile),
      .cache_lines =
          rounds * gather_batch * lines_per_load(request, choice.width, request.element_bytes)};
  add_team_closing(request, choice.width, work);
  return work;
}

class GeneralSolver final : public GpuSolver {
 public:
  [[nodiscard]] std::string_view name() const override { return "general"; }

 private:
  std::string_view propose(const GpuRequest& request, Choices& choices) const override {
    // The likely winners come first, so that the others are soon ruled out.
    const Axis inner = request.layout.axes.empty() ? Axis{} : request.layout.axes[0];
    std::array widths{1, 4, 32, 256};
    if (inner.reduced && inner.length >= 16) std::ranges::reverse(widths);
    for (const i64 lanes : widths) {
      if (lanes > 1 && lanes > request.reduction.count) continue;
      const std::size_t first = choices.size();
      const Choice choice{
          .variant = general_variant(request), .threads = max_threads, .width = lanes};
      const Unsplit unsplit = unsplit_general(request, choice);
      weigh_splits(
          request, unsplit, choice,
          [&](const Choice& split) { return general_work(request, split, unsplit); }, choices);
      if (request.input_bytes() > 4 << 20 && choices.outclass_since(first)) break;
    }
    return {};
  }

  [[nodiscard]] double estimate_of(const GpuRequest& request, const Choice& choice) const override {
    return estimate_with_join(
        request, general_work(request, choice, unsplit_general(request, choice)), choice, 0);
  }

  [[nodiscard]] Schedule build(const GpuRequest& request, const Choice& choice) const override {
    return request.arrays == 1 ? build_with<general_axes>(request, choice)
                               : build_with<general_axes_with_operands>(request, choice);
  }

  template <int MaxAxes>
  static Schedule build_with(const GpuRequest& request, const Choice& choice) {
    const Unsplit unsplit = unsplit_general(request, choice);
    const std::vector<Axis> kept = axes_of_kind(request.layout.axes, false);
    const std::vector<Axis> reduced = axes_of_kind(request.layout.axes, true);
    auto joined = join<general_axes>(request, choice, unsplit);
    const GeneralGeometry<MaxAxes> geometry{.input = request.input_range(false, RisingAxes({})),
                                            .teams = teams_of(request, choice, unsplit),
                                            .outlet = joined.outlet,
                                            .outputs = walk_over<MaxAxes>(kept, request.wide),
                                            .reduced = walk_over<MaxAxes>(reduced, request.wide),
                                            .map = joined.map};
    const auto array_of = [&](std::size_t array) {
      return typename GeneralGeometry<MaxAxes>::Array{
          request.input_range(false, RisingAxes({}), array), strides_over<MaxAxes>(array, kept),
          strides_over<MaxAxes>(array, reduced)};
    };
    return std::move(joined).after(request.signature(choice.variant),
                                   request.with_arrays(geometry, array_of));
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
