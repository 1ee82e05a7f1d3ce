// Each of these solvers has a plain one reduce its spans. They win wherever the spans are enough to
// keep the threads busy.
#include <algorithm>
#include <array>
#include <cstring>

#include "core/backward.hpp"
#include "core/transform.hpp"
#include "core/type_table.hpp"
#include "plan/cpu/spans.hpp"
#include "plan/transforms/cpu_patches.hpp"
#include "plan/transforms/cpu_two_stage.hpp"
#include "plan/transforms/first_stage.hpp"
#include "plan/transforms/parameter_gradients.hpp"

namespace dynreduce::transforms {
namespace {

constexpr std::string_view cpu_one_stage_header = "cpu/transforms/one_stage.h";
constexpr Family mapped_columns{"mapped-columns", cpu_one_stage_header, "cpu::MappedColumns"};
constexpr Family mapped_rows{"mapped-rows", cpu_one_stage_header, "cpu::MappedRows"};
constexpr Family mapped_short_rows{"mapped-short-rows", cpu_one_stage_header,
                                   "cpu::MappedShortRows"};
constexpr Family mapped_general{"mapped-general", cpu_one_stage_header, "cpu::MappedGeneral"};
constexpr Family cpu_summing_rows{"summing-rows", "cpu/transforms/summing_rows.h",
                                  "cpu::SummingRows"};

/// A cascade takes so many tiles without a split, and a tile may have a single element.
constexpr i64 longest_unsplit_reduction =
    i64{1} << (log2_up(kernels::cpu::cascade_radix) * kernels::cpu::cascade_levels);
/// A span of so many bytes stays in a second-level cache, beside its results.
constexpr i64 cached_span_bytes = 128 << 10;

/// The tasks without which threads would stand idle, on a usual processor.
i64 useful_tasks(const Reduction& reduction) {
  return std::clamp<i64>(input_bytes(reduction) / cached_span_bytes, 1, 16);
}

/// The layout without the arrays that only the map takes. Its axes stay in the result's order and
/// direction, so both steps give the outputs the same numbers.
Layout reducing_layout(const Request& request) {
  const std::vector<std::size_t> arrays = reduced_arrays(request.reduction.computation);
  Layout own = request.layout;
  own.axes.clear();
  own.array_count = arrays.size();
  own.lead = 0;
  for (std::size_t i = 0; i < arrays.size(); ++i)
    own.arrays.at(i) = request.layout.arrays.at(arrays[i]);
  for (const Axis& whole : request.layout.axes) {
    Axis axis{whole.length, std::abs(whole.strides[0]), whole.reduced, whole.position_stride};
    for (std::size_t i = 0; i < arrays.size(); ++i)
      axis.strides.at(i) = whole.strides.at(arrays[i]);
    append_merged(own.axes, axis);
  }
  return own;
}

/// Whether it is what `normalise` would have made, as the tuned solvers expect.
bool is_in_input_order(const Layout& layout) {
  return std::ranges::all_of(layout.axes, [](const Axis& axis) { return axis.strides[0] > 0; }) &&
         std::ranges::is_sorted(layout.axes, {}, &Axis::stride);
}

/// Whether `mapped-rows` is likely to keep a row's terms, which halves its work.
bool keeps_terms(const Request& request) {
  const Computation& computation = request.reduction.computation;
  const MapSpec& map = computation.map.value();
  return row_of(map.function).has_terms && map.real == Type::f32 && !computation.reproducible &&
         !computation.is_masked() && request.reduction.count >= cpu::block_lanes &&
         request.layout.axes.front().length == request.reduction.count;
}

/// Each way to read the arrays is a further kernel, so only a backward function, whose statistics
/// and weight are usually broadcast, has more than one.
bool has_kernel_for(const Readings& readings, const Computation& reducing) {
  for (std::size_t array = 0; array < reducing.arrays(); ++array) {
    const bool may_repeat = reducing.has_summands() && !is_full_size(reducing, array);
    if (readings.at(array) > (may_repeat ? Reading::constant : Reading::contiguous)) return false;
  }
  return true;
}

class CpuOneStageSolver : public Solver {
 public:
  CpuOneStageSolver(const Family& family, const Solver& reducing)
      : family_(&family), reducing_(&reducing) {}

  [[nodiscard]] std::string_view name() const override { return family_->name; }

  [[nodiscard]] Offer offer(const Request& request) const override {
    const Reduction& reduction = request.reduction;
    if (reduction.count == 0) return {.refusal = "the reductions are empty"};
    if (reduction.count > longest_unsplit_reduction) return {.refusal = "the reductions are long"};
    const Layout layout = reducing_layout(request);
    if (family_ != &mapped_general && !is_in_input_order(layout))
      return {.refusal = "the input does not lie in the order of the result"};
    const Reduction own = reduction_to_states(reduction);
    const Offer plain = reducing_->offer({own, layout, request.device, request.search});
    Offer offer{.refusal = plain.refusal};
    for (Choice choice : plain.choices) {
      if (!has_kernel_for(choice.variant.readings, own.computation)) continue;
      choice.variant.family = family_;
      if (std::ranges::count(offer.choices, choice.variant, &Choice::variant) > 0) continue;
      offer.choices.push_back(unsplit(request, choice));
    }
    if (offer.choices.empty() && offer.refusal.empty())
      offer.refusal = "an array of the reduction does not lie like the input";
    return offer;
  }

  [[nodiscard]] Schedule schedule(const Request& request, const Choice& choice) const override {
    const Reduction own = reduction_to_states(request.reduction);
    const Layout layout = reducing_layout(request);
    Schedule schedule = reducing_->schedule({own, layout, request.device, request.search}, choice);
    Launch& launch = schedule.launches.front();
    launch.signature.computation = request.reduction.computation;
    Patches(request).append_to(launch.geometry, request);
    return schedule;
  }

  [[nodiscard]] std::vector<Variant> variants(const Computation& computation,
                                              const DeviceInfo& device) const override {
    const Computation reducing = reducing_part(computation);
    std::vector<Variant> variants;
    for (Variant variant : reducing_->variants(reducing, device)) {
      if (variant.family->name != reducing_->name() || !has_kernel_for(variant.readings, reducing))
        continue;
      variant.family = family_;
      variants.push_back(variant);
    }
    return variants;
  }

 private:
  [[nodiscard]] Choice unsplit(const Request& request, Choice choice) const {
    const Reduction& reduction = request.reduction;
    const i64 wanted = useful_tasks(reduction);
    choice.splits = 1;
    // Long rows lose nothing by being taken fewer at a time.
    if (reducing_ == &cpu::rows_solver()) {
      const i64 cached = cached_span_bytes / (input_bytes(reduction) / reduction.outputs);
      const i64 rows = std::max<i64>(std::min(cached, reduction.outputs / wanted), 1);
      choice.width = std::min(choice.width, rows);
      choice.reach = choice.width * cpu::block_lanes;
      if (keeps_terms(request)) choice.estimated_us /= 2;
    }
    const i64 spans = std::min(ceil_div(reduction.outputs, choice.width), wanted);
    choice.estimated_us = (choice.estimated_us + mapping_us(request)) *
                          static_cast<double>(wanted) / static_cast<double>(spans);
    return choice;
  }

  const Family* family_;
  const Solver* reducing_;
};

/// `mapped-rows`, whose tasks also sum their share of a norm's parameter gradients.
class CpuSummingRowsSolver final : public CpuOneStageSolver {
 public:
  CpuSummingRowsSolver() : CpuOneStageSolver(cpu_summing_rows, cpu::rows_solver()) {}

  [[nodiscard]] Offer offer(const Request& request) const override {
    const Reduction& reduction = request.reduction;
    if (!has_gradients_along_rows(reduction))
      return {.refusal = "it is for a norm's backward function, with parameters along the rows"};
    if (reduction.count < kernels::cpu::summed_strip_lanes ||
        request.layout.axes[0].length != reduction.count)
      return {.refusal = "the rows are short, or not one run"};
    Offer offer = CpuOneStageSolver::offer(request);
    std::erase_if(offer.choices, [&](const Choice& choice) {
      const Launch launch = CpuOneStageSolver::schedule(request, choice).launches.front();
      kernels::cpu::SpanGeometry spans{};
      std::memcpy(&spans, launch.geometry.data(), sizeof spans);
      const i64 tasks = launch.shape.grid[0];
      return spans.task_spans > most_summed_spans || 2 * tasks < useful_tasks(reduction) ||
             reduction.outputs < least_rows_of_a_share * tasks;
    });
    for (Choice& choice : offer.choices) choice.sums_parameters = true;
    if (offer.choices.empty() && offer.refusal.empty())
      offer.refusal = "a task would have too few rows, or too many";
    return offer;
  }

  [[nodiscard]] Schedule schedule(const Request& request, const Choice& choice) const override {
    Schedule schedule = CpuOneStageSolver::schedule(request, choice);
    append_sum_of_shares(schedule, request, schedule.launches.front().shape.grid[0]);
    return schedule;
  }

  [[nodiscard]] std::vector<Variant> variants(const Computation& computation,
                                              const DeviceInfo& device) const override {
    if (!may_sum_along_rows(computation)) return {};
    return CpuOneStageSolver::variants(computation, device);
  }

 private:
  /// With fewer, the shares would be as large as the arrays whose second read they spare.
  static constexpr i64 least_rows_of_a_share = 4;
  /// For accuracy.
  static constexpr i64 most_summed_spans = 128;
};

}  // namespace
}  // namespace dynreduce::transforms

std::span<const dynreduce::Solver* const> dynreduce::cpu_transform_solvers() {
  using transforms::CpuOneStageSolver;
  static const CpuOneStageSolver columns(transforms::mapped_columns, cpu::columns_solver());
  static const CpuOneStageSolver rows(transforms::mapped_rows, cpu::rows_solver());
  static const CpuOneStageSolver short_rows(transforms::mapped_short_rows,
                                            cpu::short_rows_solver());
  static const CpuOneStageSolver general(transforms::mapped_general, cpu::general_solver());
  static const transforms::CpuSummingRowsSolver summing_rows;
  static const std::array<const Solver*, 6> solvers{
      &columns, &rows, &short_rows, &general, &summing_rows, &transforms::cpu_two_stage_solver()};
  return solvers;
}
