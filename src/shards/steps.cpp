#include "shards/steps.hpp"

#include <algorithm>
#include <cassert>
#include <cstring>

#include "core/errors.hpp"
#include "jit/argument_block.hpp"
#include "plan/formula.hpp"

namespace dynreduce::detail {
namespace {

using kernels::states::Step;

/// It reads the states that a kernel leaves which reduces `reduced` with that width.
Signature states_signature(const Computation& computation, const Computation& reduced, bool wide,
                           const DeviceInfo& device) {
  return {{.family = &states_family,
           .wide = wide,
           .quick_doubles = has_quick_doubles(reduced, device, wide)},
          computation,
          device.target};
}

LaunchShape states_shape(i64 items, const DeviceInfo& device) {
  constexpr i64 threads = 128;
  // Even without items, there is a header to write.
  const i64 groups = ceil_div(std::max<i64>(items, 1),
                              device.is_gpu() ? threads : kernels::states::items_per_task);
  if (!device.is_gpu()) return {.grid = {static_cast<std::uint32_t>(groups), 1, 1}};
  return {.grid = {static_cast<std::uint32_t>(std::min(groups, device.max_blocks)), 1, 1},
          .threads = threads,
          .early_start = device.early_start};
}

}  // namespace

ShardSteps::ShardSteps(std::shared_ptr<EngineState> engine, const Problem& problem,
                       const Shard& shard, const Planner& planner)
    : engine_(std::move(engine)),
      placement_(placement_of(problem, shard)),
      header_(problem, placement_.whole.computation, placement_.output_lengths),
      first_header_(problem, placement_.whole.computation, placement_.output_lengths,
                    StatesHeader::Format::first) {
  const Reduction& own = placement_.own;
  const Computation& computation = placement_.whole.computation;
  Schedule schedule = placement_.is_empty() ? Schedule{} : planner(own, device().info());
  const bool wide = !placement_.is_empty() && schedule.launches.back().signature.variant.wide;
  std::vector<Signature> signatures = signatures_of(schedule);
  signatures.push_back(states_signature(computation, own.computation, wide, device().info()));
  const bool quick_doubles = signatures.back().variant.quick_doubles;
  // The general path's unfinished states are its own, so it takes all steps or none.
  const auto found = engine_->fallback.kernels_for(computation, signatures);
  if (found) {
    kernel_ = found->back();
  } else {
    general_ = std::make_unique<general_path::RecordSteps>(device(), placement_.whole);
    schedule.solver = general_path::solver_name;
  }
  if (placement_.is_empty()) return;

  reduction_.emplace(engine_, own, std::move(schedule));
  auto end = static_cast<i64>(reduction_->schedule.workspace_bytes);
  for (std::size_t i = 0; const OperationSpec& spec : own.computation.operations) {
    end = round_up(end, Plan::workspace_alignment);
    state_offsets_.at(i) = end;
    end += own.outputs * (found ? formula_of(spec, own.computation, wide, quick_doubles).state.bytes
                                : reduction_->general->unfinished_bytes(i));
    ++i;
  }
  workspace_bytes_ = end;
}

std::array<Output, max_operations> ShardSteps::outputs_with(ParameterValues parameters) const {
  const std::vector<OperationSpec>& operations = placement_.own.computation.operations;
  std::array<Output, max_operations> outputs;
  const auto deal_out = [&](auto values, auto count_of, auto share, std::string_view kind) {
    std::size_t wanted = 0;
    for (const OperationSpec& spec : operations) wanted += (spec.*count_of)();
    if (values.size() != wanted) {
      refuse("{} values were given for the operations' {} {}; give one for each", values.size(),
             wanted, kind);
    }
    for (std::size_t i = 0; i < operations.size(); ++i) {
      outputs.at(i).*share = values.first((operations[i].*count_of)());
      values = values.subspan((operations[i].*count_of)());
    }
  };
  deal_out(parameters.reals, &OperationSpec::real_parameter_count, &Output::parameters,
           "parameters");
  deal_out(parameters.wholes, &OperationSpec::whole_parameter_count, &Output::whole_parameters,
           "whole parameters");
  return outputs;
}

std::array<Output, max_operations> ShardSteps::arrays_in(void* workspace,
                                                         ParameterValues parameters) const {
  auto arrays = outputs_with(parameters);
  for (std::size_t i = 0; i < placement_.own.computation.operations.size(); ++i) {
    arrays.at(i).values = static_cast<std::byte*>(workspace) + state_offsets_.at(i);
  }
  return arrays;
}

void ShardSteps::write_shard(const PerArray<const void*>& inputs, void* target, bool with_header,
                             void* workspace, ParameterValues parameters, Stream stream,
                             const TensorBuffers& tensors) const {
  const Reduction& own = placement_.own;
  const auto arrays = arrays_in(workspace, parameters);
  if (!reduction_ || own.outputs < placement_.whole.outputs) {
    Geometry identities = geometry_of(Step::merge, {}, target, placement_.whole.outputs);
    if (with_header) add_header(identities, 0);
    launch(identities, {}, stream);
  }
  if (!reduction_) return;

  const auto outputs = std::span(arrays).first(own.computation.operations.size());
  reduction_->launch(inputs, outputs, workspace, stream, {.tensors = tensors});
  Geometry geometry = geometry_of(Step::record, {}, target, own.outputs);
  if (with_header) add_header(geometry, placement_.index_end);
  geometry.map = placement_.records;
  geometry.first_index = placement_.first_index;
  geometry.indices = placement_.indices;
  launch(geometry, outputs, stream);
}

void ShardSteps::merge(const Parts& parts, void* merged, std::uint64_t index_end,
                       Stream stream) const {
  Geometry geometry = geometry_of(Step::merge, parts, merged, placement_.whole.outputs);
  add_header(geometry, index_end);
  launch(geometry, {}, stream);
}

void ShardSteps::upgrade(const void* older, void* states, Stream stream) const {
  Geometry geometry = geometry_of(Step::upgrade, {{&older, 1}}, states, placement_.whole.outputs);
  add_header(geometry, 0);
  const Computation& computation = placement_.whole.computation;
  std::size_t word = 0;
  for (const OperationSpec& spec : computation.operations) {
    const Record record = record_of(spec, computation);
    for (i64 i = 0; i < record.bytes / 8; ++i, ++word) {
      geometry.older_words[word / 64] |= (record.format1_words >> i & 1) << word % 64;
    }
    geometry.older_word_count += record.format1_bytes() / 8;
  }
  launch(geometry, {}, stream);
}

void ShardSteps::gather_headers(const Parts& parts, void* headers, Stream stream) const {
  Geometry geometry =
      geometry_of(Step::gather_headers, parts, headers, static_cast<i64>(parts.count));
  geometry.header_words = header_.words().size();
  launch(geometry, {}, stream);
}

void ShardSteps::merge_records(const Parts& parts, void* merged, i64 outputs, Stream stream) const {
  if (outputs > 0) launch(geometry_of(Step::merge, parts, merged, outputs), {}, stream);
}

void ShardSteps::finish_records(const Parts& parts, std::span<const Output> outputs,
                                Stream stream) const {
  const i64 items = placement_.whole.outputs;
  if (items > 0) launch(geometry_of(Step::finish, parts, nullptr, items), outputs, stream);
}

ShardSteps::Geometry ShardSteps::geometry_of(Step step, const Parts& parts, void* target,
                                             i64 items) const {
  assert(parts.starts.size() <= Parts::max_listed);
  Geometry geometry{};
  geometry.step = step;
  geometry.items = items;
  geometry.part_count = parts.count;
  geometry.part_stride = parts.stride / 8;
  geometry.target = static_cast<kernels::u64*>(target);
  geometry.map = placement_.results;
  for (std::size_t i = 0; i < parts.starts.size(); ++i) {
    geometry.parts[i] = static_cast<const kernels::u64*>(parts.starts[i]);
  }
  return geometry;
}

void ShardSteps::add_header(Geometry& geometry, std::uint64_t index_end) const {
  geometry.header_words = header_.words().size();
  std::ranges::copy(header_.words(), geometry.header);
  geometry.header[StatesHeader::index_end_word] = index_end;
}

void ShardSteps::launch(const Geometry& geometry, std::span<const Output> outputs,
                        Stream stream) const {
  static const std::array<Output, max_operations> null_outputs{};
  const Reduction& whole = placement_.whole;
  if (outputs.empty()) outputs = std::span(null_outputs).first(whole.corrections.size());
  const LaunchShape shape = states_shape(static_cast<i64>(geometry.items), device().info());
  if (general_) return general_->run(shape, whole, geometry, outputs);
  ArgumentBlock arguments(whole, {}, outputs, nullptr);
  kernel_->launch(shape, arguments.with_geometry(std::as_bytes(std::span(&geometry, 1))), stream);
}

std::vector<Signature> all_shard_signatures(const Computation& computation,
                                            const DeviceInfo& device) {
  if (first_without_record(computation)) return {};
  std::vector<Signature> signatures = all_signatures(unfinished(computation), device);
  for (const bool wide : {false, true}) {
    signatures.push_back(states_signature(computation, computation, wide, device));
  }
  return signatures;
}

}  // namespace dynreduce::detail
