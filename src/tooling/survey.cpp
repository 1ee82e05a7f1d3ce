#include "tooling/survey.hpp"

#include <chrono>
#include <cstdlib>
#include <functional>

#include "backend/backend.hpp"
#include "backend/cpu/thread_limit.hpp"
#include "backend/cuda/cuda_backend.hpp"
#include "backend/hip/hip_backend.hpp"
#include "core/errors.hpp"
#include "jit/forgiving_database.hpp"
#include "jit/source.hpp"
#include "plan/planner.hpp"

namespace dynreduce {
namespace {

std::string text_or_reason(const std::function<std::string()>& text) {
  try {
    return text();
  } catch (const Error& error) {
    return fmt::format("passed over: {}", error.what());
  }
}

/// A version alone does not tell whether it knows the device, or C++20.
std::string compiler_text(const DeviceInfo& device) {
  const std::unique_ptr<Compiler> compiler = make_compiler(device.backend, device.target);
  const std::string version = compiler->version();
  const Problem sum{.lengths = {64, 64}, .axes = {1}, .operations = {{Op::sum}}};
  const std::string source = source_of(plan(checked(sum), device).launches.at(0).signature);
  const auto start = std::chrono::steady_clock::now();
  static_cast<void>(compiler->compile(source));
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  return fmt::format("{}; a kernel for {} took {:.2f} s", version, device.target, time.count());
}

/// Without a device, the compiler can still build databases for `typical_target`.
std::string backend_lines(Backend backend, int (*count_devices)(), const char* typical_target) {
  const std::string_view name = name_of(backend);
  std::string lines;
  std::optional<DeviceInfo> first;
  int count = 0;
  const std::string lack = text_or_reason([&] {
    if (backend != Backend::cpu && gpus_are_hidden(backend))
      return "passed over: a variable such as CUDA_VISIBLE_DEVICES hides them";
    count = count_devices();
    return "none";
  });
  if (count == 0) lines = fmt::format("{} devices: {}\n", name, lack);
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    lines += fmt::format("{} device {}: {}\n", name, ordinal, text_or_reason([&] {
                           const DeviceInfo device = open_device(backend, ordinal)->info();
                           if (!first) first = device;
                           return fmt::format("{} ({})", device.name, device.target);
                         }));
  }
  const std::string compiler = text_or_reason([&] {
    return first ? compiler_text(*first) : make_compiler(backend, typical_target)->version();
  });
  return lines + fmt::format("{} compiler: {}\n", name, compiler);
}

std::string threads_text() {
  std::string text =
      fmt::format("{}, of {} usable processors", ThreadLimit().now(), usable_processors());
  for (const char* name : {"DYNREDUCE_THREADS", "OMP_NUM_THREADS", "OMP_THREAD_LIMIT"}) {
    const char* const value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe)
    if (value != nullptr && *value != '\0') text += fmt::format("; {} is {}", name, value);
  }
  return text;
}

}  // namespace

std::string survey() {
  std::string lines = backend_lines(Backend::hip, hip_device_count, "gfx90a");
  lines += backend_lines(Backend::cuda, cuda_device_count, "sm_90");
  lines += backend_lines(Backend::cpu, [] { return 1; }, "");
  lines += fmt::format("cpu threads: {}\n", text_or_reason(threads_text));
  lines += fmt::format("system database: {}\n", ForgivingDatabase::of_system().description());
  lines += fmt::format("package's database: {}\n", ForgivingDatabase::of_package().description());
  return lines + fmt::format("user's database: {}\n", ForgivingDatabase::of_user().description());
}

}  // namespace dynreduce
