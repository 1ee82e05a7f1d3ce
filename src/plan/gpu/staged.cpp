// Wins where each output's elements lie within a few kilobytes, and in pieces too small for slots:
// short rows, short columns over a few kept elements, and a few far-apart layers of either.
#include <algorithm>
#include <array>
#include <utility>

#include "plan/gpu/spans.hpp"
#include "plan/gpu/splits.hpp"
#include "plan/walks.hpp"

namespace dynreduce::gpu {
namespace {

constexpr Family staged_family =
    gpu_family({"staged", "gpu/staged.h", "gpu::StagedKernel", staging_loads});

// A choice's depth is the slots that a block may stage, and its width the lanes of an output.
constexpr i64 most_staged_slots = 8 * max_threads;

constexpr i64 most_layers = 16;

/// Unless it is copied in layers, a span can start anywhere within its first slot.
i64 layer_slots(const Job& job, const Cut& cut, i64 layers) {
  return ceil_div(cut.width() + (layers > 1 ? 0 : job.vector() - 1), job.vector());
}

/// The reduced axes, with their strides in shared memory.
std::vector<Axis> staged_axes(const Job& job, const Cut& cut, i64 layers) {
  std::vector<Axis> axes = axes_within(job.layout, cut, true);
  i64 stride = layer_slots(job, cut, layers) * job.vector();
  for (const Axis& axis : axes_of_kind(axes_beyond(job.layout, cut), true)) {
    axes.push_back({axis.length, stride, true, axis.position_stride});
    stride *= axis.length;
  }
  return axes;
}

/// The reduced axes: the one that lanes and reads lie along, and the rest.
struct StagedRuns {
  explicit StagedRuns(std::vector<Axis> reduced) : rest(std::move(reduced)) {
    if (rest.axes.empty()) return;
    // Where positions matter they set the order. Otherwise the longest axis fills batches best.
    const auto chosen = rest.axes[0].position_stride != 0
                            ? rest.axes.begin()
                            : std::ranges::max_element(rest.axes, {}, &Axis::length);
    run = *chosen;
    rest.axes.erase(chosen);
    count = product_of_lengths(rest.axes);
  }

  Axis run;
  RisingAxes rest;
  i64 count = 1;
};

/// The tiles that a thread adds for one run: whole ones of 8, and then ones of up to 4.
struct Batches {
  Batches(const StagedRuns& runs, i64 lanes, int reads) {
    const i64 items = ceil_div(runs.run.length, lanes);
    whole = reads > 4 ? runs.run.length / lanes / reads : 0;
    partial = ceil_div(items - whole * reads, 4);
  }

  i64 whole;
  i64 partial;
};

i64 outputs_abreast(const Variant& variant) { return variant.loads == 4 ? short_outputs : 1; }

Variant staged_variant(const Demands& demands, int reads, bool layered) {
  const Variant variant{&staged_family, reads, static_cast<int>(demands.vector()), layered,
                        demands.wide};
  return with_register_limit(variant, demands, (layered ? 8 : 5) * staging_loads,
                             outputs_abreast(variant));
}

Cut staged_cut(const Job& job, const Choice& choice, i64 layers) {
  const i64 most =
      layers > 1 ? widest_cut(job.layout, choice.reach).width() : most_staged_slots * job.vector();
  Cut cut = widest_cut(job.layout, std::min(most, (choice.depth / layers - 1) * job.vector()));
  const i64 teams = choice.threads / choice.width * outputs_abreast(choice.variant);
  if (cut.outputs() > teams && !cut.axis.reduced) {
    cut.count = std::max<i64>(1, round_down(cut.outputs(), teams) / cut.item_outputs);
  }
  if (!cut.axis.reduced) cut.count = ceil_div(cut.axis.length, cut.spans_per_line());
  return cut;
}

/// How many turns shared memory needs to serve one read by 32 neighbouring threads.
i64 bank_turns(const Job& job, i64 lanes, i64 lane_stride) {
  constexpr i64 banks = 32;
  std::array<Axis, 2> kept{};

  int kept_seen = 0;
  for (const Axis& axis : job.layout.axes) {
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
      const i64 offset = row + along * kept[0].stride + lane * std::abs(lane_stride);
      const i64 word = offset * job.element_bytes >> log2_up(bank_bytes);
      if (std::exchange(last_word[word % banks], word) != word) ++turns[word % banks];
    }
    if (++along == kept[0].length) along = 0, row += kept[1].stride;
  }
  return *std::ranges::max_element(turns);
}

Work staged_work(const Job& job, const StagedRuns& runs, const Cut& cut, const Choice& choice,
                 i64 turns) {
  const i64 layers = job.reduction.count / cut.item_reduced;
  const i64 slots = layers * layer_slots(job, cut, layers);
  const i64 abreast = outputs_abreast(choice.variant);
  const Batches batches(runs, choice.width, choice.variant.loads);
  const i64 wanted_threads = round_up(cut.outputs() * choice.width, job.device.wave_width);
  const i64 passes = ceil_div(wanted_threads, choice.threads * abreast);
  const i64 last_threads =
      std::min(choice.threads, wanted_threads - (passes - 1) * choice.threads * abreast);
  const double busy_passes = real(passes - 1) + real(last_threads) / real(choice.threads);
  const double trips = real(ceil_div(slots, choice.threads * staging_loads));

  const auto tile = [&](double reads, double addressing) {
    const double per_read = std::max(addressing + job.effort.per_element,
                                     job.tuning.instructions_per_bank_turn * real(turns));
    return real(abreast) * (reads * per_read + job.effort.per_tile);
  };
  const double per_run =
      8 + real(batches.whole) * (4 + tile(8, 2)) +
      real(batches.partial) * (abreast > 1 && runs.run.length == 2 ? tile(2, 2) : 14 + tile(4, 3));
  Work team;
  add_team_closing(job, choice.width, team);
  const double storing =
      abreast == 1 ? team.closing_instructions : real(abreast) * (8 + job.effort.per_output);
  const double span_bytes = real(cut.width() * job.element_bytes);
  return {.blocks = cut.blocks(job),
          .threads = choice.threads,
          .shared_bytes = slots * slot_bytes,
          .registers = choice.variant.registers,
          .bytes = real(job.reduction.outputs) *
                   (real(layers) * span_bytes / real(cut.outputs()) + real(job.output_bytes)),
          .stretch_bytes = span_bytes,
          .misaligned = cut.count * cut.axis.stride * job.element_bytes % 32 != 0,
          .scattered_writes = job.scattered_writes,
          .trips = trips,
          .instructions = 60 + trips * (layers > 1 ? 150 : 50),
          .closing_steps =
              1 + real(passes) * (2 * real(runs.count * (batches.whole + batches.partial)) +
                                  team.closing_steps),
          .closing_instructions = job.tuning.staged_closing_factor * busy_passes *
                                  (16 + real(runs.count) * per_run + storing),
          // Copying and reducing take turns, which overlap less the longer each is and the larger
          // the block.
          .surcharge = (trips > 1 ? job.tuning.staged_trips_surcharge : 0) +
                       job.tuning.staged_block_surcharge * real(choice.threads) / max_threads};
}

class StagedSolver final : public GpuSolver {
 public:
  [[nodiscard]] std::string_view name() const override { return "staged"; }

 private:
  std::string_view propose(const Job& job, Choices& choices) const override {
    if (job.reduction.count == 0) return "there is nothing to stage";
    // The reduced axes beyond a span's reach make layers.
    const i64 widest = (most_staged_slots - 1) * job.vector();
    const i64 narrow = std::min(widest, job.limits.narrow_span_slots * job.vector());
    if (widest_cut(job.layout, narrow).item_reduced !=
        widest_cut(job.layout, widest).item_reduced) {
      propose_within(job, narrow, choices);
    }
    return propose_within(job, widest, choices);
  }

  static std::string_view propose_within(const Job& job, i64 reach, Choices& choices) {
    const Cut widest_span = widest_cut(job.layout, reach);
    const i64 count = job.reduction.count;
    const i64 layers = count / widest_span.item_reduced;
    if (widest_span.axis.reduced || layers > most_layers) {
      return "the elements of one output do not fit in shared memory";
    }
    const StagedRuns runs(staged_axes(job, widest_span, layers));
    if (!outputs_fit_tuned_kernels(job.layout) || runs.rest.axes.size() > tuned_axes)
      return too_many_axes;
    const i64 widest =
        std::min<i64>(job.device.wave_width, power_of_two_below(runs.run.length / 4));
    const i64 fewest = std::min(
        widest, power_of_two_below(count * job.element_bytes / job.limits.staged_lane_bytes));
    const std::size_t first = choices.size();
    std::array<i64, 8> turns_by_shift{};
    const auto weigh_with = [&](const Choice& choice, i64 threads) {
      weigh(job, runs, layers, choice, threads, turns_by_shift.at(log2_up(choice.width)), choices);
    };
    for (i64 lanes = fewest; lanes <= std::min(widest, job.limits.staged_lane_range * fewest);
         lanes *= 2) {
      turns_by_shift.at(log2_up(lanes)) = bank_turns(job, lanes, runs.run.stride);
      for (const int reads : {4, 8}) {
        const Batches batches(runs, lanes, reads);
        if ((reads == 4 && lanes > 1) || runs.count * (batches.whole + batches.partial) > max_chain)
          continue;
        const Choice choice{
            .variant = staged_variant(job, reads, layers > 1), .width = lanes, .reach = reach};
        weigh_with(choice, max_threads);
      }
    }
    // Weighing every block shape with all lanes would take too long, so the largest picks them.
    std::vector<Choice> best(
        std::min<std::size_t>(choices.size() - first, job.limits.staged_block_shapes));
    std::ranges::partial_sort_copy(choices.since(first), best, {}, &Choice::estimated_us,
                                   &Choice::estimated_us);
    for (auto choice = best.begin(); choice != best.end(); ++choice) {
      const auto alike = [&](const Choice& other) {
        return other.width == choice->width && other.variant == choice->variant;
      };
      if (std::any_of(best.begin(), choice, alike)) continue;
      for (const i64 threads : {64, 128}) weigh_with(*choice, threads);
    }
    return {};
  }

  static void weigh(const Job& job, const StagedRuns& runs, i64 layers, Choice choice, i64 threads,
                    i64 turns, Choices& choices) {
    for (i64 slots = 2 * threads; slots <= 8 * threads; slots *= 2) {
      choice.threads = threads;
      choice.depth = slots;
      const Cut cut = staged_cut(job, choice, layers);
      if (cut.axis.reduced || cut.item_reduced * layers != job.reduction.count ||
          !walks_fit(job.layout, cut, 0) || cut.blocks(job) > job.device.max_blocks) {
        continue;
      }
      choice.estimated_us = estimate_us(staged_work(job, runs, cut, choice, turns), job.device);
      choices.add(choice);
    }
  }

  [[nodiscard]] Schedule build(const Job& job, const Choice& choice) const override {
    const i64 layers = job.reduction.count / widest_cut(job.layout, choice.reach).item_reduced;
    const Cut cut = staged_cut(job, choice, layers);
    const StagedRuns runs(staged_axes(job, cut, layers));
    const i64 slots = layer_slots(job, cut, layers);
    std::vector<Axis> copied = axes_of_kind(axes_beyond(job.layout, cut), true);
    copied.insert(copied.begin(), {slots, job.vector(), true, 0});
    const StagedGeometry geometry{
        .input = job.input_range(false, runs.rest),
        .spans = spans_of(job, cut),
        .lane_shift = field(log2_up(choice.width)),
        .run_length = field(runs.run.length),
        .run_stride = runs.run.stride,
        .position_stride = runs.run.position_stride,
        .runs = field(runs.count),
        .outputs = walk_over<tuned_axes>(axes_within(job.layout, cut, false), job.wide),
        .run_walk = walk_over<tuned_axes>(runs.rest.axes, job.wide),
        .map = output_map<tuned_axes>(job.reduction, job.layout, job.wide),
        .layered_slots = field(layers * slots),
        .layers = walk_over<tuned_axes + 1>(copied, job.wide)};
    return single_launch(job, choice, cut.blocks(job), layers * slots * slot_bytes,
                         words_of(geometry));
  }

  [[nodiscard]] std::vector<Variant> variants_for(const Demands& demands) const override {
    std::vector<Variant> variants;
    for (const int reads : {4, 8}) {
      for (const bool layered : {false, true})
        variants.push_back(staged_variant(demands, reads, layered));
    }
    return variants;
  }
};

}  // namespace

const Solver& staged_solver() {
  static const StagedSolver solver;
  return solver;
}

}  // namespace dynreduce::gpu
