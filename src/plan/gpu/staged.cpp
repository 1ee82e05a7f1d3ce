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

/// Whether an array has slots that are worth copying, and no wider than a load.
bool can_stage(const Demands& demands, i64 array) {
  const i64 bytes = demands.array_bytes.at(array) * demands.vector();
  return bytes >= 4 && bytes <= slot_bytes;
}

/// Where each staged array starts in shared memory, and last, where they end.
std::array<i64, max_arrays + 1> shared_offsets(const GpuRequest& request, const Readings& readings,
                                               i64 slots) {
  std::array<i64, max_arrays + 1> offsets{};
  for (std::size_t i = 0; i < max_arrays; ++i) {
    const i64 bytes =
        readings.at(i) == Reading::contiguous ? request.array_bytes.at(i) * request.vector() : 0;
    offsets.at(i + 1) = offsets.at(i) + round_up(slots * bytes, slot_bytes);
  }
  return offsets;
}

/// How many slots of each array fit in shared memory.
i64 most_slots(const GpuRequest& request) {
  return most_staged_slots * slot_bytes /
         std::max(slot_bytes, shared_offsets(request, request.readings, 4).back() / 4);
}

/// Unless it is copied in layers, a span can start anywhere within its first slot.
i64 layer_slots(const GpuRequest& request, const Cut& cut, i64 layers) {
  return ceil_div(cut.width() + (layers > 1 ? 0 : request.vector() - 1), request.vector());
}

/// The reduced axes. The leading stride of each is that in shared memory.
std::vector<Axis> staged_axes(const GpuRequest& request, const Cut& cut, i64 layers) {
  std::vector<Axis> axes = axes_within(request.layout, cut, true);
  i64 stride = layer_slots(request, cut, layers) * request.vector();
  for (const Axis& axis : axes_of_kind(axes_beyond(request.layout, cut), true)) {
    axes.push_back({axis.length, stride, true, axis.position_stride, axis.strides});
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

/// The arrays that lie in the span as the leading one does are staged, and the others gathered.
Readings staged_readings(const GpuRequest& request, const Cut& cut, const StagedRuns& runs) {
  const std::vector<Axis> axes = axes_of_span(request.layout, cut);
  Readings readings = readings_along(request.layout, axes);
  for (i64 i = 0; i < request.arrays; ++i) {
    if (readings.at(i) == Reading::contiguous && request.readings.at(i) == Reading::contiguous &&
        can_stage(request, i))
      continue;
    const auto tells_outputs = [&](const Axis& axis) {
      return !axis.reduced && axis.strides.at(i) != 0;
    };
    readings.at(i) = runs.run.strides.at(i) == 0                 ? Reading::constant
                     : std::ranges::none_of(axes, tells_outputs) ? Reading::fixed
                                                                 : Reading::gathered;
  }
  return readings;
}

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

Variant staged_variant(const Demands& demands, int reads, bool layered, const Readings& readings) {
  const Variant variant{.family = &staged_family,
                        .loads = reads,
                        .vector = static_cast<int>(demands.vector()),
                        .irregular = layered,
                        .wide = demands.wide,
                        .readings = readings};
  return with_register_limit(variant, demands,
                             (layered ? 8 : 5) * staging_loads + 12 * (demands.arrays - 1),
                             outputs_abreast(variant));
}

Cut staged_cut(const GpuRequest& request, const Choice& choice, i64 layers) {
  const i64 most = layers > 1 ? widest_cut(request.layout, choice.reach).width()
                              : most_slots(request) * request.vector();
  Cut cut =
      widest_cut(request.layout, std::min(most, (choice.depth / layers - 1) * request.vector()));
  const i64 teams = choice.threads / choice.width * outputs_abreast(choice.variant);
  if (cut.outputs() > teams && !cut.axis.reduced) {
    cut.count = std::max<i64>(1, round_down(cut.outputs(), teams) / cut.item_outputs);
  }
  if (!cut.axis.reduced) cut.count = ceil_div(cut.axis.length, cut.spans_per_line());
  return cut;
}

/// How many turns shared memory needs to serve one read by 32 neighbouring threads.
i64 bank_turns(const GpuRequest& request, i64 lanes, i64 lane_stride) {
  constexpr i64 banks = 32;
  std::array<Axis, 2> kept{};

  int kept_seen = 0;
  for (const Axis& axis : request.layout.axes) {
    if (!axis.reduced && kept_seen < 2) kept[kept_seen++] = axis;
  }
  const i64 bank_bytes = std::max<i64>(4, request.element_bytes);
  std::array<i64, banks> last_word;
  last_word.fill(-1);
  std::array<int, banks> turns{};
  i64 along = 0;
  i64 row = 0;
  for (i64 thread = 0; thread < banks; thread += lanes) {
    for (i64 lane = 0; lane < std::min(lanes, banks); ++lane) {
      const i64 offset = row + along * kept[0].stride + lane * std::abs(lane_stride);
      const i64 word = offset * request.element_bytes >> log2_up(bank_bytes);
      if (std::exchange(last_word[word % banks], word) != word) ++turns[word % banks];
    }
    if (++along == kept[0].length) along = 0, row += kept[1].stride;
  }
  return *std::ranges::max_element(turns);
}

Work staged_work(const GpuRequest& request, const StagedRuns& runs, const Cut& cut,
                 const Choice& choice, i64 turns) {
  const i64 layers = request.reduction.count / cut.item_reduced;
  const i64 slots = layers * layer_slots(request, cut, layers);
  const i64 abreast = outputs_abreast(choice.variant);
  const Batches batches(runs, choice.width, choice.variant.loads);
  const i64 wanted_threads = round_up(cut.outputs() * choice.width, request.device.wave_width);
  const i64 passes = ceil_div(wanted_threads, choice.threads * abreast);
  const i64 last_threads =
      std::min(choice.threads, wanted_threads - (passes - 1) * choice.threads * abreast);
  const double busy_passes = real(passes - 1) + real(last_threads) / real(choice.threads);
  const double trips = real(ceil_div(slots, choice.threads * staging_loads));

  const auto tile = [&](double reads, double addressing) {
    const auto read_as = [&](Reading reading) {
      return real(std::ranges::count(choice.variant.readings, reading));
    };
    const double operand_reads = real(request.arrays - 1) -
                                 read_as(Reading::constant) * (1 - 1 / reads) -
                                 read_as(Reading::fixed) * (1 - 1 / real(abreast));
    const double per_read =
        std::max(addressing + request.tuning.staged_operand_instructions * operand_reads +
                     request.effort.per_element,
                 request.tuning.instructions_per_bank_turn * real(turns));
    return real(abreast) * (reads * per_read + request.effort.per_tile);
  };
  const double per_run =
      8 + real(batches.whole) * (4 + tile(8, 2)) +
      real(batches.partial) * (abreast > 1 && runs.run.length == 2 ? tile(2, 2) : 14 + tile(4, 3));
  Work team;
  add_team_closing(request, choice.width, team);
  const double storing =
      abreast == 1 ? team.closing_instructions : real(abreast) * (8 + request.effort.per_output);
  const double span_bytes = real(cut.width() * request.element_bytes);
  const double pass_steps =
      2 * real(runs.count * (batches.whole + batches.partial)) + team.closing_steps;
  return {.family = &GpuTuning::staged,
          .team = choice.width,
          .blocks = cut.blocks(request),
          .threads = choice.threads,
          .shared_bytes = shared_offsets(request, choice.variant.readings, slots).back(),
          .registers = choice.variant.registers,
          .bytes = real(request.reduction.outputs) *
                   (real(layers) * span_bytes * request.traffic / real(cut.outputs()) +
                    real(request.output_bytes)),
          .stretch_bytes = span_bytes,
          .misaligned = cut.count * cut.axis.stride * request.element_bytes % 32 != 0,
          .scattered_writes = request.scattered_writes,
          .trips = trips,
          .instructions = 60 + trips * (layers > 1 ? 150 : 50) * real(request.arrays),
          .closing_steps = 1 + real(passes) * pass_steps,
          .closing_instructions = busy_passes * (16 + real(runs.count) * per_run + storing)};
}

class StagedSolver final : public GpuSolver {
 public:
  [[nodiscard]] std::string_view name() const override { return "staged"; }

 private:
  std::string_view propose(const GpuRequest& request, Choices& choices) const override {
    if (request.reduction.count == 0) return "there is nothing to stage";
    // The reduced axes beyond a span's reach make layers.
    const i64 widest = (most_slots(request) - 1) * request.vector();
    const i64 narrow = std::min(widest, request.limits.narrow_span_slots * request.vector());
    if (widest_cut(request.layout, narrow).item_reduced !=
        widest_cut(request.layout, widest).item_reduced) {
      propose_within(request, narrow, choices);
    }
    return propose_within(request, widest, choices);
  }

  static std::string_view propose_within(const GpuRequest& request, i64 reach, Choices& choices) {
    const Cut widest_span = widest_cut(request.layout, reach);
    const i64 count = request.reduction.count;
    const i64 layers = count / widest_span.item_reduced;
    if (widest_span.axis.reduced || layers > most_layers) {
      return "the elements of one output do not fit in shared memory";
    }
    const StagedRuns runs(staged_axes(request, widest_span, layers));
    if (!outputs_fit_tuned_kernels(request.layout) || runs.rest.axes.size() > tuned_axes)
      return too_many_axes;
    const i64 widest =
        std::min<i64>(request.device.wave_width, power_of_two_below(runs.run.length / 4));
    const i64 fewest = std::min(widest, power_of_two_below(count * request.element_bytes /
                                                           request.limits.staged_lane_bytes));
    const std::size_t first = choices.size();
    std::array<i64, 8> turns_by_shift{};
    const auto weigh_with = [&](const Choice& choice, i64 threads) {
      weigh(request, runs, layers, choice, threads, turns_by_shift.at(log2_up(choice.width)),
            choices);
    };
    for (i64 lanes = fewest; lanes <= std::min(widest, request.limits.staged_lane_range * fewest);
         lanes *= 2) {
      turns_by_shift.at(log2_up(lanes)) = bank_turns(request, lanes, runs.run.stride);
      for (const int reads : {4, 8}) {
        const Batches batches(runs, lanes, reads);
        if ((reads == 4 && lanes > 1) || runs.count * (batches.whole + batches.partial) > max_chain)
          continue;
        const Choice choice{.variant = staged_variant(request, reads, layers > 1,
                                                      staged_readings(request, widest_span, runs)),
                            .width = lanes,
                            .reach = reach};
        weigh_with(choice, max_threads);
      }
    }
    // Weighing every block shape with all lanes would take too long, so the largest picks them.
    std::vector<Choice> best(
        std::min<std::size_t>(choices.size() - first, request.limits.staged_block_shapes));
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

  static void weigh(const GpuRequest& request, const StagedRuns& runs, i64 layers, Choice choice,
                    i64 threads, i64 turns, Choices& choices) {
    for (i64 slots = 2 * threads; slots <= 8 * threads; slots *= 2) {
      choice.threads = threads;
      if (slots >= 2 * most_slots(request) && slots > 2 * threads) return;
      choice.depth = std::min(slots, most_slots(request));
      const Cut cut = staged_cut(request, choice, layers);
      if (cut.axis.reduced || cut.item_reduced * layers != request.reduction.count ||
          !walks_fit(request.layout, cut, 0) || cut.blocks(request) > request.device.max_blocks) {
        continue;
      }
      choice.estimated_us =
          estimate_us(staged_work(request, runs, cut, choice, turns), choice.variant, request);
      choices.add(choice);
    }
  }

  [[nodiscard]] double estimate_of(const GpuRequest& request, const Choice& choice) const override {
    const Cut widest_span = widest_cut(request.layout, choice.reach);
    const i64 layers = request.reduction.count / widest_span.item_reduced;
    const StagedRuns runs(staged_axes(request, widest_span, layers));
    const i64 turns = bank_turns(request, choice.width, runs.run.stride);
    return estimate_us(
        staged_work(request, runs, staged_cut(request, choice, layers), choice, turns),
        choice.variant, request);
  }

  [[nodiscard]] Schedule build(const GpuRequest& request, const Choice& choice) const override {
    const i64 layers =
        request.reduction.count / widest_cut(request.layout, choice.reach).item_reduced;
    const Cut cut = staged_cut(request, choice, layers);
    const StagedRuns runs(staged_axes(request, cut, layers));
    const i64 slots = layer_slots(request, cut, layers);
    std::vector<Axis> copied = axes_of_kind(axes_beyond(request.layout, cut), true);
    Axis of_slots{slots, request.vector(), true, 0};
    of_slots.strides.fill(request.vector());
    copied.insert(copied.begin(), of_slots);
    const StagedGeometry geometry{
        .input = request.input_range(false, runs.rest),
        .spans = spans_of(request, cut),
        .lane_shift = field(log2_up(choice.width)),
        .run_length = field(runs.run.length),
        .run_stride = runs.run.stride,
        .position_stride = runs.run.position_stride,
        .runs = field(runs.count),
        .outputs = walk_over<tuned_axes>(axes_within(request.layout, cut, false), request.wide),
        .run_walk = walk_over<tuned_axes>(runs.rest.axes, request.wide),
        .map = output_map<tuned_axes>(request.reduction, request.layout, request.wide),
        .layered_slots = field(layers * slots),
        .layers = walk_over<tuned_axes + 1>(copied, request.wide)};
    const auto offsets = shared_offsets(request, choice.variant.readings, layers * slots);
    const auto array_of = [&](std::size_t array) {
      const bool staged = choice.variant.readings.at(array) == Reading::contiguous;
      // A copy is read by the leading strides.
      const auto as_read = [&](std::vector<Axis> axes) {
        for (Axis& axis : axes)
          axis.strides.at(array) = staged ? axis.stride : axis.strides.at(array);
        return strides_over<tuned_axes>(array, axes);
      };
      InputRange input = request.input_range(false, runs.rest, array);
      input.first_offset = field(staged ? runs.rest.offset : runs.rest.offsets.at(array));
      return StagedGeometry::Array{
          .input = input,
          .lines = strides_over<tuned_axes>(array,
                                            axes_of_kind(axes_beyond(request.layout, cut), false)),
          .span_stride = cut.count * cut.axis.strides.at(array),
          .start = field(request.layout.arrays.at(array).start),
          .shared_offset = field(offsets.at(array)),
          .run_stride = as_read({runs.run}).stride,
          .outputs = as_read(axes_within(request.layout, cut, false)),
          .run_walk = as_read(runs.rest.axes),
          .layers = strides_over<tuned_axes + 1>(array, copied)};
    };
    return single_launch(request, choice, cut.blocks(request), offsets.back(),
                         request.with_arrays(geometry, array_of));
  }

  [[nodiscard]] std::vector<Variant> variants_for(const Demands& demands) const override {
    Readings readings = demands.readings;
    for (i64 i = 0; i < demands.arrays; ++i) {
      if (readings.at(i) == Reading::contiguous && !can_stage(demands, i))
        readings.at(i) = Reading::gathered;
    }
    std::vector<Variant> variants;
    for (const int reads : {4, 8}) {
      for (const bool layered : {false, true})
        variants.push_back(staged_variant(demands, reads, layered, readings));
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
