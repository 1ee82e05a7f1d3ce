// Wins where each output's elements lie within a few kilobytes, and in pieces too small for slots:
// short rows, and short columns over a few kept elements.
#include <algorithm>
#include <array>
#include <utility>

#include "plan/solvers/gpu_spans.hpp"
#include "plan/solvers/gpu_splits.hpp"
#include "plan/walks.hpp"

namespace dynreduce::gpu {
namespace {

constexpr Family staged_family{"staged", "gpu/staged.h", "gpu::StagedKernel"};

// A choice's depth is the slots that a block may stage, and its width the lanes of an output.
constexpr i64 most_staged_slots = 2048;

Cut staged_cut(const Job& job, const Choice& choice) {
  // One slot is spare, since the span can start anywhere within the first.
  Cut cut = widest_cut(job.layout, (choice.depth - 1) * job.vector());
  const i64 teams = choice.threads / choice.width;
  if (cut.outputs() > teams && !cut.axis.reduced) {
    cut.count = std::max<i64>(1, round_down(cut.outputs(), teams) / cut.item_outputs);
  }
  if (!cut.axis.reduced) cut.count = ceil_div(cut.axis.length, cut.spans_per_line());
  return cut;
}

i64 staged_bytes(const Job& job, const Cut& cut) {
  return ceil_div(cut.width() + job.vector() - 1, job.vector()) * slot_bytes;
}

/// How many turns shared memory needs to serve one read by 32 neighbouring threads.
i64 bank_turns(const Job& job, i64 lanes) {
  constexpr i64 banks = 32;
  std::array<Axis, 2> kept{};
  Axis reduced;
  int kept_seen = 0;
  for (const Axis& axis : job.layout.axes) {
    if (axis.reduced && reduced.length == 1) reduced = axis;
    if (!axis.reduced && kept_seen < 2) kept[kept_seen++] = axis;
  }
  const i64 bank_bytes = std::max<i64>(4, job.element_bytes);
  std::array<i64, banks> last_word;
  last_word.fill(-1);
  std::array<int, banks> turns{};
  i64 along = 0;
  i64 row = 0;
  for (i64 thread = 0; thread < banks; thread += lanes) {
    for (i64 lane = 0; lane < std::min(lanes, banks); ++lane) {
      const i64 offset = row + along * kept[0].stride + lane * reduced.stride;
      const i64 word = offset * job.element_bytes >> log2_up(bank_bytes);
      if (std::exchange(last_word[word % banks], word) != word) ++turns[word % banks];
    }
    if (++along == kept[0].length) along = 0, row += kept[1].stride;
  }
  return *std::ranges::max_element(turns);
}

Work staged_work(const Job& job, const Cut& cut, const Choice& choice, i64 turns) {
  const i64 slots = staged_bytes(job, cut) / slot_bytes;
  const int reads = choice.variant.loads;
  const double trips = real(ceil_div(slots, choice.threads * staging_loads));
  const double passes = real(ceil_div(cut.outputs() * choice.width, choice.threads));
  const double busy_passes =
      real(round_up(cut.outputs() * choice.width, job.device.wave_width)) / real(choice.threads);
  const double batches = real(ceil_div(cut.reduced(), choice.width * reads));
  const double per_read = std::max(3 + job.effort.per_element, 4 * real(turns));
  const i64 blocks = cut.blocks(job);
  Work team;
  add_team_closing(job, choice.width, team);
  return {.blocks = blocks,
          .threads = choice.threads,
          .shared_bytes = slots * slot_bytes,
          .registers = 32 + reads + job.state_bytes / 2,
          .bytes = real(job.reduction.outputs) / real(cut.outputs()) *
                       real(cut.width() * job.element_bytes) +
                   real(job.reduction.outputs * job.output_bytes),
          .stretch_bytes = real(cut.width() * job.element_bytes),
          .misaligned = cut.count * cut.axis.stride * job.element_bytes % 32 != 0,
          .trips = trips,
          .instructions = 60 + trips * 50,
          .closing_steps = 1 + passes * (2 * batches + team.closing_steps),
          .closing_instructions =
              busy_passes * (batches * (reads * per_read + job.effort.per_tile) +
                             (batches - 1) * (6 + 2 * reads) + 10 + team.closing_instructions)};
}

class StagedSolver final : public GpuSolver {
 public:
  [[nodiscard]] std::string_view name() const override { return "staged"; }

 private:
  std::string_view propose(const Job& job, std::vector<Choice>& choices) const override {
    const i64 count = job.reduction.count;
    if (count == 0 ||
        widest_cut(job.layout, (most_staged_slots - 1) * job.vector()).item_reduced != count) {
      return "the elements of one output do not fit in a span of shared memory";
    }
    if (!outputs_fit_tuned_kernels(job.layout)) return too_many_axes;
    const i64 widest = std::min<i64>(job.device.wave_width, power_of_two_above(ceil_div(count, 4)));
    for (i64 lanes = 1; lanes <= widest; lanes *= 2) {
      const i64 turns = bank_turns(job, lanes);
      const int reads = count <= 4 * lanes || (count > 8 * lanes && count <= 12 * lanes) ? 4 : 8;
      if (count > lanes * reads * max_chain) continue;
      const Variant variant{&staged_family, reads, static_cast<int>(job.vector()), false, job.wide};
      for (const i64 threads : {128, 256}) {
        for (i64 slots = threads; slots <= std::min(16 * threads, most_staged_slots); slots *= 2) {
          Choice choice{.variant = variant, .threads = threads, .width = lanes, .depth = slots};
          const Cut cut = staged_cut(job, choice);
          if (cut.item_reduced != count || !walks_fit(job.layout, cut, 0) ||
              cut.blocks(job) > job.device.max_blocks) {
            continue;
          }
          choice.estimated_us = estimate_us(staged_work(job, cut, choice, turns), job.device);
          choices.push_back(choice);
        }
      }
    }
    return {};
  }

  [[nodiscard]] Schedule build(const Job& job, const Choice& choice) const override {
    const Cut cut = staged_cut(job, choice);
    const StagedGeometry geometry{
        .input = job.input_range(false),
        .spans = spans_of(job, cut),
        .fold = fold_of(job, cut, axes_within(job.layout, cut, true), choice.width),
        .map = output_map<tuned_axes>(job.reduction, job.layout, job.wide)};
    Schedule schedule;
    schedule.launches.push_back(
        {job.signature(choice.variant),
         shape_of(job, cut.blocks(job), 1, choice.threads, staged_bytes(job, cut)),
         words_of(geometry)});
    return schedule;
  }

  [[nodiscard]] std::vector<Variant> variants_of_width(const Computation& computation,
                                                       bool wide) const override {
    const auto vector = static_cast<int>(slot_bytes / size_of(computation.input));
    return {{&staged_family, 4, vector, false, wide}, {&staged_family, 8, vector, false, wide}};
  }
};

}  // namespace

const Solver& staged_solver() {
  static const StagedSolver solver;
  return solver;
}

}  // namespace dynreduce::gpu
