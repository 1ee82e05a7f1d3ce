#include "tooling/record_plan.hpp"

#include <utility>

#include "api/access.hpp"

namespace dynreduce {
namespace {

void* pointer_at(RecordPlan::Address address) { return reinterpret_cast<void*>(address); }

}  // namespace

RecordPlan::RecordPlan(const Engine& engine, const Problem& problem,
                       std::vector<std::int64_t> whole_lengths, std::vector<std::int64_t> offsets,
                       std::int64_t first_index)
    : steps_(detail::Access::shared_state_of(engine), problem,
             {std::move(whole_lengths), std::move(offsets), first_index}) {}

void RecordPlan::reduce(std::span<const ConstBuffer> arrays, Address records, Address workspace,
                        const std::vector<double>& reals, const std::vector<std::int64_t>& wholes,
                        Address stream) const {
  PerArray<const void*> pointers{};
  const bool is_list = steps_.placement().own.list != nullptr;
  for (std::size_t i = 0; i < arrays.size() && !is_list; ++i) pointers.at(i) = arrays[i].data;
  steps_.reduce_records(pointers, pointer_at(records), pointer_at(workspace), {reals, wholes},
                        pointer_at(stream), TensorBuffers(arrays));
}

void RecordPlan::merge(Address first, std::size_t count, std::int64_t outputs, Address merged,
                       Address stream) const {
  const void* const start = pointer_at(first);
  const auto stride = static_cast<std::ptrdiff_t>(outputs * record_bytes());
  steps_.merge_records({{&start, 1}, count, stride}, pointer_at(merged), outputs,
                       pointer_at(stream));
}

void RecordPlan::finish(Address first, std::size_t count, std::ptrdiff_t stride,
                        const std::vector<Address>& results, const std::vector<double>& reals,
                        const std::vector<std::int64_t>& wholes, Address stream) const {
  const std::vector<OperationSpec>& operations = steps_.placement().whole.computation.operations;
  auto outputs = steps_.outputs_with({reals, wholes});
  std::size_t next = 0;
  for (std::size_t i = 0; i < operations.size(); ++i) {
    outputs[i].values = pointer_at(results.at(next++));
    if (operations[i].indices) outputs[i].indices = pointer_at(results.at(next++));
  }
  const void* const start = pointer_at(first);
  steps_.finish_records({{&start, 1}, count, stride}, {outputs.data(), operations.size()},
                        pointer_at(stream));
}

}  // namespace dynreduce
