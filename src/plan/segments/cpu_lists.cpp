// The CPU's solver for lists. A launch takes tensors of one type, as many as its table holds.
#include <algorithm>
#include <array>
#include <map>

#include "core/list.hpp"
#include "core/type_table.hpp"
#include "kernel_templates/cpu/segments/geometry.h"
#include "plan/cpu/spans.hpp"
#include "plan/formula.hpp"
#include "plan/segments/geometry.hpp"
#include "plan/walks.hpp"

namespace dynreduce::cpu {
namespace {

using kernels::cpu::ListEntry;
using kernels::cpu::ListGeometry;
using kernels::cpu::ListStep;

constexpr Family cpu_list_family{"list", "cpu/segments/lists.h", "cpu::ListKernel"};

/// The elements that take as long as the start of a tensor.
constexpr i64 work_per_tensor = 512;

/// The tensors of one launch.
struct ListBatch {
  [[nodiscard]] bool has_room_for(const ListedTensor& tensor) const {
    return tensor.type == type && geometry.tensors < kernels::cpu::max_list_tensors &&
           axes + std::ssize(tensor.axes) <= kernels::cpu::max_list_axes;
  }

  void add(const ListedTensor& tensor, i64 number) {
    geometry.table[geometry.tensors] = {
        .address = static_cast<kernels::u64>(tensor.origin) * size_of(type),
        .count = tensor.count,
        .work_before = work(),
        .number = number,
        .elements_before = tensor.elements_before,
        .first_axis = axes,
        .axes = std::ssize(tensor.axes)};
    const i64 work_after = work() + tensor.count + work_per_tensor;
    geometry.table[++geometry.tensors].work_before = work_after;
    for (const auto [length, stride] : tensor.axes) geometry.axes[axes++] = {length, stride};
  }

  [[nodiscard]] i64 work() const { return geometry.table[geometry.tensors].work_before; }
  [[nodiscard]] i64 chunks() const { return (work() >> geometry.chunk_bits) + 1; }

  Type type;
  ListGeometry geometry;
  i64 axes = 0;
};

std::vector<ListBatch> batches_of(const TensorList& list, const ListGeometry& common) {
  std::map<Type, std::vector<i64>> by_type;
  for (i64 number = 0; number < std::ssize(list.tensors); ++number)
    by_type[list.tensors[number].type].push_back(number);
  std::vector<ListBatch> batches;
  for (const auto& [type, numbers] : by_type) {
    for (const i64 number : numbers) {
      if (batches.empty() || !batches.back().has_room_for(list.tensors[number]))
        batches.push_back({type, common});
      batches.back().add(list.tensors[number], number);
    }
  }
  return batches;
}

/// The least that gives no more than about so many chunks, unless accuracy needs more.
i64 chunk_bits_for(i64 work, i64 wanted_chunks) {
  constexpr i64 most_chunk_rows = most_tiles_in_a_cascade * tile_steps * block_lanes;
  return log2_up(std::min(work / wanted_chunks + 1, most_chunk_rows));
}

class CpuListSolver final : public Solver {
 public:
  [[nodiscard]] std::string_view name() const override { return cpu_list_family.name; }

  /// `splits` is the most chunks in a launch, and with 0 they follow from its bytes.
  [[nodiscard]] Offer offer(const Request& request) const override {
    const Reduction& reduction = request.reduction;
    const bool needs_wide = reduction.count > max_narrow_index;
    const CpuTuning& tuning = request.device.cpu_tuning;
    const double bytes = static_cast<double>(reduction.list->elements) *
                         static_cast<double>(size_of(reduction.computation.input));
    Offer offer;
    for (const bool wide : {false, true}) {
      if (wide ? !needs_wide && !request.search.both_widths : needs_wide) continue;
      Choice choice{.variant = {.family = &cpu_list_family, .wide = wide},
                    .splits = 0,
                    .estimated_us = bytes / tuning.bytes_per_cycle / tuning.cycles_per_us};
      offer.choices.push_back(choice);
      for (const i64 wanted : request.search.limits(wide, reduction.computation).further_splits) {
        choice.splits = wanted;
        offer.choices.push_back(choice);
      }
    }
    return offer;
  }

  [[nodiscard]] Schedule schedule(const Request& request, const Choice& choice) const override {
    const Reduction& reduction = request.reduction;
    const TensorList& list = *reduction.list;
    ListGeometry common{};
    common.each = list.each ? 1 : 0;
    common.count = list.elements;
    common.finishing = segments::finishing_of(reduction);
    common.value_stride = reduction.axes[0].value_stride;
    common.index_stride = reduction.axes[0].index_stride;
    std::vector<ListBatch> batches = batches_of(list, common);
    for (ListBatch& batch : batches) {
      const i64 bytes = batch.work() * static_cast<i64>(size_of(batch.type));
      batch.geometry.chunk_bits =
          chunk_bits_for(batch.work(), choice.splits > 0 ? choice.splits : tasks_for(bytes));
      batch.geometry.first_slot = common.slots;
      common.slots += batch.geometry.tensors + batch.chunks() - 1;
    }
    common.slot_pitch = round_up(common.slots, block_lanes);

    Schedule schedule;
    schedule.workspace_bytes =
        common.slot_pitch * state_bytes(reduction.computation, choice.variant.wide);
    Variant variant = choice.variant;
    for (ListBatch& batch : batches) {
      variant.stored = batch.type;
      if (batch.type == reduction.computation.input) variant.stored.reset();
      batch.geometry.slot_pitch = common.slot_pitch;
      schedule.launches.push_back(reading_launch(request, variant, batch));
      if (!list.each) continue;
      batch.geometry.step = ListStep::join_each;
      schedule.launches.push_back(cpu_launch(request, variant, batch.chunks(), batch.geometry));
    }
    common.step = ListStep::join_all;
    if (!list.each) schedule.launches.push_back(cpu_launch(request, variant, 1, common));
    return schedule;
  }

  [[nodiscard]] std::vector<Variant> variants(const Computation& computation,
                                              const DeviceInfo& /*device*/) const override {
    const Type input = computation.input;
    std::vector<Variant> variants;
    for (const bool wide : {false, true}) {
      variants.push_back({.family = &cpu_list_family, .wide = wide});
      for (const Type stored : all_types) {
        if ((input == Type::f32 || input == Type::f64) && is_float(stored) &&
            size_of(stored) < size_of(input))
          variants.push_back({.family = &cpu_list_family, .wide = wide, .stored = stored});
      }
    }
    return variants;
  }

 private:
  static Launch reading_launch(const Request& request, const Variant& variant,
                               const ListBatch& batch) {
    Launch launch = cpu_launch(request, variant, batch.chunks(), batch.geometry);
    for (i64 i = 0; i < batch.geometry.tensors; ++i) {
      const std::size_t byte =
          offsetof(ListGeometry, table) + i * sizeof(ListEntry) + offsetof(ListEntry, address);
      launch.addresses.push_back({static_cast<std::uint32_t>(byte / sizeof(kernels::u64)),
                                  static_cast<std::uint32_t>(batch.geometry.table[i].number)});
    }
    return launch;
  }
};

}  // namespace
}  // namespace dynreduce::cpu

std::span<const dynreduce::Solver* const> dynreduce::cpu_list_solvers() {
  static const cpu::CpuListSolver solver;
  static const std::array<const Solver*, 1> solvers{&solver};
  return solvers;
}
