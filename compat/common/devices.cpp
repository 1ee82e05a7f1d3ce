#include "compat/common/devices.hpp"

#include <cstdlib>
#include <map>
#include <mutex>
#include <tuple>

#include "compat/common/status.hpp"
#include "dynreduce/error.hpp"

namespace dynreduce::compat {
namespace {

std::optional<Backend> backend_from_environment() {
  const char* name = std::getenv("DYNREDUCE_COMPAT_BACKEND");
  if (name == nullptr || *name == '\0') return std::nullopt;
  try {
    return backend_named(name);
  } catch (const Error& error) {
    refuse_as(&Statuses::unavailable, "DYNREDUCE_COMPAT_BACKEND: {}", error.what());
  }
}

struct OpenEngines {
  std::mutex mutex;
  std::map<std::tuple<std::optional<Backend>, int, std::uint64_t>, PlanCache> by_device;
};

}  // namespace

Devices::Devices(std::initializer_list<Backend> candidates) : backend_(backend_from_environment()) {
  if (backend_) {
    runtime_ = CallersRuntime::find(*backend_);
    return;
  }
  for (const Backend candidate : candidates) {
    runtime_ = CallersRuntime::find(candidate);
    if (runtime_ == nullptr) continue;
    backend_ = candidate;
    return;
  }
}

PlanCache& Devices::current() const {
  // Never destroyed: a graph may name the kernels, and a program may reduce while it exits.
  static OpenEngines& open = *new OpenEngines;
  const CurrentDevice device = runtime_ ? runtime_->current() : CurrentDevice();
  const std::tuple key(backend_, device.ordinal, device.context);
  const std::scoped_lock lock(open.mutex);
  if (const auto found = open.by_device.find(key); found != open.by_device.end()) {
    return found->second;
  }
  return open.by_device.try_emplace(key, Engine({backend_, device.ordinal})).first->second;
}

}  // namespace dynreduce::compat
