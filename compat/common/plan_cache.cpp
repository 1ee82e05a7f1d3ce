#include "compat/common/plan_cache.hpp"

#include <array>
#include <memory>

namespace dynreduce::compat {
namespace {

template <class Numbers>
void append_to_key(std::string& key, const Numbers& numbers) {
  const std::size_t count = numbers.size();
  key.append(reinterpret_cast<const char*>(&count), sizeof count);
  key.append(reinterpret_cast<const char*>(numbers.data()), count * sizeof numbers[0]);
}

/// Every field that a call of MIOpen or cuDNN can set.
std::string key_of(const Problem& problem) {
  const Operation& operation = problem.operations.front();
  const auto code = [](std::optional<Type> type) { return type ? static_cast<int>(*type) : -1; };
  std::string key;
  key.reserve(256);
  append_to_key(
      key, std::array{code(problem.type), static_cast<int>(problem.nan),
                      static_cast<int>(operation.op), code(operation.output_type),
                      code(operation.accumulator), static_cast<int>(operation.indices),
                      code(operation.index_type), static_cast<int>(operation.round_to_nearest)});
  append_to_key(key, problem.lengths);
  append_to_key(key, problem.strides);
  append_to_key(key, problem.axes.list().value());
  append_to_key(key, problem.output_strides);
  append_to_key(key, problem.index_strides);
  return key;
}

}  // namespace

Plan PlanCache::plan_for(const Problem& problem) {
  std::string key = key_of(problem);
  std::unique_lock lock(mutex_);
  if (const auto found = by_key_.find(key); found != by_key_.end()) {
    newest_first_.splice(newest_first_.begin(), newest_first_, found->second);
    return found->second->second;
  }
  ++misses_;
  // Other threads need not wait for the compiler.
  lock.unlock();
  Plan plan = engine_.prepare(problem);
  lock.lock();
  if (by_key_.contains(key)) return plan;
  newest_first_.emplace_front(std::move(key), plan);
  by_key_.emplace(newest_first_.front().first, newest_first_.begin());
  if (newest_first_.size() > capacity_) {
    by_key_.erase(newest_first_.back().first);
    newest_first_.pop_back();
  }
  return plan;
}

void PlanCache::run(const Call& call, Stream stream) {
  const Plan plan = plan_for(call.problem);
  Buffer workspace = call.workspace;
  if (plan.workspace_bytes() == 0 ||
      (workspace.data != nullptr && std::align(Plan::workspace_alignment, plan.workspace_bytes(),
                                               workspace.data, workspace.bytes) != nullptr)) {
    plan.run(call.input, call.output, workspace, stream);
  } else {
    engine_.reduce(call.problem, call.input, call.output, stream);
  }
}

std::size_t PlanCache::misses() const {
  const std::scoped_lock lock(mutex_);
  return misses_;
}

}  // namespace dynreduce::compat
