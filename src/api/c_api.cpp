#include <algorithm>
#include <string>
#include <vector>

#include "api/access.hpp"
#include "api/c_status.hpp"
#include "api/c_structs.hpp"
#include "core/operands.hpp"
#include "dynreduce/dynreduce.h"
#include "dynreduce/log.hpp"

// NOLINTBEGIN(readability-identifier-naming)
struct dynreduce_engine {
  dynreduce::Engine engine;
};

struct dynreduce_plan {
  dynreduce::Plan plan;
};

struct dynreduce_shard_plan {
  dynreduce::ShardPlan plan;
};
// NOLINTEND(readability-identifier-naming)

using dynreduce::c::required;
using dynreduce::c::status_of;
using dynreduce::detail::Access;

dynreduce_status dynreduce_engine_create(const dynreduce_engine_options* options,
                                         dynreduce_engine** engine) {
  return status_of([&] {
    required(engine, "engine") = nullptr;
    *engine = new dynreduce_engine{dynreduce::Engine(dynreduce::c::options_from(options))};
  });
}

void dynreduce_engine_destroy(dynreduce_engine* engine) { delete engine; }

dynreduce_status dynreduce_engine_backend(const dynreduce_engine* engine,
                                          dynreduce_backend* backend) {
  return status_of([&] {
    required(backend, "backend") =
        dynreduce::c::code_of(required(engine, "engine").engine.backend());
  });
}

dynreduce_status dynreduce_reduce(const dynreduce_engine* engine, const dynreduce_problem* problem,
                                  const void* input, size_t input_bytes,
                                  const dynreduce_output* outputs, int32_t output_count,
                                  void* stream) {
  const dynreduce_array array{input, input_bytes};
  return dynreduce_reduce_with(engine, problem, &array, 1, outputs, output_count, stream);
}

dynreduce_status dynreduce_reduce_with(const dynreduce_engine* engine,
                                       const dynreduce_problem* problem,
                                       const dynreduce_array* arrays, size_t array_count,
                                       const dynreduce_output* outputs, int32_t output_count,
                                       void* stream) {
  return status_of([&] {
    const dynreduce::Engine& target = required(engine, "engine").engine;
    const dynreduce::Problem asked = dynreduce::c::problem_from(problem);
    if (asked.list) {
      Access::reduce_list(target, asked, dynreduce::c::tensors_from(arrays, array_count),
                          dynreduce::c::Outputs(outputs, output_count).span(), stream);
      return;
    }
    const dynreduce::c::Arrays given(arrays, array_count);
    target.reduce(asked, given.input(), dynreduce::c::Outputs(outputs, output_count).span(), stream,
                  given.operands());
  });
}

dynreduce_status dynreduce_warm(const dynreduce_engine* engine, const dynreduce_problem* problems,
                                size_t problem_count, dynreduce_warm_progress progress,
                                void* context) {
  return status_of([&] {
    const dynreduce::Engine& target = required(engine, "engine").engine;
    std::vector<dynreduce::Problem> asked;
    for (size_t i = 0; i < problem_count; ++i)
      asked.push_back(dynreduce::c::problem_from(problems, i));
    target.warm(asked, [&](size_t ready, size_t total) {
      if (progress != nullptr) progress(ready, total, context);
    });
  });
}

dynreduce_status dynreduce_plan_create(const dynreduce_engine* engine,
                                       const dynreduce_problem* problem, dynreduce_plan** plan) {
  return status_of([&] {
    required(plan, "plan") = nullptr;
    *plan = new dynreduce_plan{
        required(engine, "engine").engine.prepare(dynreduce::c::problem_from(problem))};
  });
}

void dynreduce_plan_destroy(dynreduce_plan* plan) { delete plan; }

dynreduce_status dynreduce_plan_workspace_bytes(const dynreduce_plan* plan, size_t* bytes) {
  return status_of(
      [&] { required(bytes, "bytes") = required(plan, "plan").plan.workspace_bytes(); });
}

dynreduce_status dynreduce_plan_run(const dynreduce_plan* plan, const void* input,
                                    size_t input_bytes, const dynreduce_output* outputs,
                                    int32_t output_count, void* workspace, size_t workspace_bytes,
                                    void* stream) {
  const dynreduce_array array{input, input_bytes};
  return dynreduce_plan_run_with(plan, &array, 1, outputs, output_count, workspace, workspace_bytes,
                                 stream);
}

dynreduce_status dynreduce_plan_run_with(const dynreduce_plan* plan, const dynreduce_array* arrays,
                                         size_t array_count, const dynreduce_output* outputs,
                                         int32_t output_count, void* workspace,
                                         size_t workspace_bytes, void* stream) {
  return status_of([&] {
    const dynreduce::Plan& prepared = required(plan, "plan").plan;
    if (Access::state_of(prepared).reduction.list) {
      Access::run_list(prepared, dynreduce::c::tensors_from(arrays, array_count),
                       dynreduce::c::Outputs(outputs, output_count).span(),
                       {workspace, workspace_bytes}, stream);
      return;
    }
    const dynreduce::c::Arrays given(arrays, array_count);
    prepared.run(given.input(), dynreduce::c::Outputs(outputs, output_count).span(),
                 {workspace, workspace_bytes}, stream, given.operands());
  });
}

dynreduce_status dynreduce_shard_plan_create(const dynreduce_engine* engine,
                                             const dynreduce_problem* problem,
                                             const dynreduce_shard* shard,
                                             dynreduce_shard_plan** plan) {
  return status_of([&] {
    required(plan, "plan") = nullptr;
    const dynreduce::Engine& target = required(engine, "engine").engine;
    const dynreduce::Problem asked = dynreduce::c::problem_from(problem);
    *plan = new dynreduce_shard_plan{target.prepare(
        asked, dynreduce::c::shard_from(shard, dynreduce::broadcast_lengths(asked).size()))};
  });
}

void dynreduce_shard_plan_destroy(dynreduce_shard_plan* plan) { delete plan; }

dynreduce_status dynreduce_shard_plan_states_bytes(const dynreduce_shard_plan* plan,
                                                   size_t* bytes) {
  return status_of([&] { required(bytes, "bytes") = required(plan, "plan").plan.states_bytes(); });
}

dynreduce_status dynreduce_shard_plan_workspace_bytes(const dynreduce_shard_plan* plan,
                                                      size_t* bytes) {
  return status_of(
      [&] { required(bytes, "bytes") = required(plan, "plan").plan.workspace_bytes(); });
}

dynreduce_status dynreduce_shard_plan_reduce(const dynreduce_shard_plan* plan, const void* input,
                                             size_t input_bytes, void* states, size_t states_bytes,
                                             void* workspace, size_t workspace_bytes, void* stream,
                                             const double* parameters, size_t parameter_count) {
  const dynreduce_array array{input, input_bytes};
  return dynreduce_shard_plan_reduce_with(plan, &array, 1, states, states_bytes, workspace,
                                          workspace_bytes, stream, parameters, parameter_count,
                                          nullptr, 0);
}

dynreduce_status dynreduce_shard_plan_reduce_with(
    const dynreduce_shard_plan* plan, const dynreduce_array* arrays, size_t array_count,
    void* states, size_t states_bytes, void* workspace, size_t workspace_bytes, void* stream,
    const double* parameters, size_t parameter_count, const int64_t* whole_parameters,
    size_t whole_parameter_count) {
  return status_of([&] {
    const dynreduce::ShardPlan& prepared = required(plan, "plan").plan;
    if (parameter_count > 0) required(parameters, "parameters");
    if (whole_parameter_count > 0) required(whole_parameters, "whole_parameters");
    const dynreduce::c::Arrays given(arrays, array_count);
    prepared.reduce(given.input(), {states, states_bytes}, {workspace, workspace_bytes}, stream,
                    {parameters, parameter_count}, {whole_parameters, whole_parameter_count},
                    given.operands());
  });
}

dynreduce_status dynreduce_shard_plan_merge(const dynreduce_shard_plan* plan,
                                            const void* const* parts, const size_t* part_bytes,
                                            size_t part_count, void* merged, size_t merged_bytes,
                                            void* stream) {
  return status_of([&] {
    const dynreduce::ShardPlan& prepared = required(plan, "plan").plan;
    if (part_count > 0) {
      required(parts, "parts");
      required(part_bytes, "part_bytes");
    }
    std::vector<dynreduce::ConstBuffer> buffers(part_count);
    for (size_t i = 0; i < part_count; ++i) buffers[i] = {parts[i], part_bytes[i]};
    prepared.merge(buffers, {merged, merged_bytes}, stream);
  });
}

dynreduce_status dynreduce_shard_plan_finish(const dynreduce_shard_plan* plan, const void* states,
                                             size_t states_bytes, const dynreduce_output* outputs,
                                             int32_t output_count, void* stream) {
  return status_of([&] {
    const dynreduce::ShardPlan& prepared = required(plan, "plan").plan;
    prepared.finish({states, states_bytes}, dynreduce::c::Outputs(outputs, output_count).span(),
                    stream);
  });
}

dynreduce_status dynreduce_output_lengths(const dynreduce_problem* problem, int64_t* lengths,
                                          int32_t* rank) {
  return status_of([&] {
    const auto kept = dynreduce::output_lengths(dynreduce::c::problem_from(problem));
    if (!kept.empty()) required(lengths, "lengths");
    required(rank, "rank") = static_cast<int32_t>(kept.size());
    std::ranges::copy(kept, lengths);
  });
}

dynreduce_status dynreduce_output_type(const dynreduce_problem* problem, int32_t operation,
                                       dynreduce_type* type) {
  return status_of([&] {
    if (operation < 0) dynreduce::refuse("there is no operation {}; they count from 0", operation);
    required(type, "type") = dynreduce::c::code_of(
        dynreduce::output_type(dynreduce::c::problem_from(problem), operation));
  });
}

dynreduce_status dynreduce_size_of(dynreduce_type type, size_t* bytes) {
  return status_of([&] {
    required(bytes, "bytes") = dynreduce::size_of(dynreduce::c::type_from(type, "type"));
  });
}

dynreduce_status dynreduce_set_log_callback(dynreduce_log_callback callback, void* context) {
  return status_of([&] {
    dynreduce::LogCallback receiver;
    if (callback != nullptr) {
      receiver = [=](std::string_view message) { callback(std::string(message).c_str(), context); };
    }
    dynreduce::set_log_callback(std::move(receiver));
  });
}
