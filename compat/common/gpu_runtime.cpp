#include "compat/common/gpu_runtime.hpp"

#include "compat/common/loaded_library.hpp"

namespace dynreduce::compat {
namespace {

void check_device(int status, const char* action) {
  check_status(status, action, &Statuses::device_failed);
}

class CallersHip final : public CallersRuntime {
 public:
  explicit CallersHip(const LoadedLibrary& hip)
      : CallersRuntime({hip.require("hipEventCreateWithFlags"), hip.require("hipEventDestroy"),
                        hip.require("hipEventRecord"), hip.require("hipEventSynchronize"),
                        hip.require("hipEventElapsedTime")}),
        get_device_(hip.require("hipGetDevice")) {}

  [[nodiscard]] CurrentDevice current() const override {
    CurrentDevice device;
    check_device(get_device_(&device.ordinal), "find the current device");
    return device;
  }

 private:
  int (*get_device_)(int*);
};

class CallersCuda final : public CallersRuntime {
 public:
  explicit CallersCuda(const LoadedLibrary& cuda)
      : CallersRuntime({cuda.require("cuEventCreate"), cuda.require("cuEventDestroy_v2"),
                        cuda.require("cuEventRecord"), cuda.require("cuEventSynchronize"),
                        cuda.require("cuEventElapsedTime")}),
        get_context_(cuda.require("cuCtxGetCurrent")),
        set_context_(cuda.require("cuCtxSetCurrent")),
        retain_primary_(cuda.require("cuDevicePrimaryCtxRetain")),
        get_device_(cuda.require("cuCtxGetDevice")),
        get_id_(LoadedLibrary::Function{cuda.find("cuCtxGetId")}) {}

  [[nodiscard]] CurrentDevice current() const override {
    void* context = nullptr;
    check_device(get_context_(&context), "find the current context");
    if (context == nullptr) {
      // What CUDA's runtime does for a thread that has chosen no device.
      check_device(retain_primary_(&context, 0), "start the first device's context");
      check_device(set_context_(context), "select the first device");
    }
    CurrentDevice device{.context = reinterpret_cast<std::uintptr_t>(context)};
    check_device(get_device_(&device.ordinal), "find the current device");
    // A new context may have the address of a destroyed one, but never its number.
    if (get_id_ != nullptr) check_device(get_id_(context, &device.context), "identify the context");
    return device;
  }

 private:
  int (*get_context_)(void**);
  int (*set_context_)(void*);
  int (*retain_primary_)(void**, int);
  int (*get_device_)(int*);
  /// Since CUDA 12.
  int (*get_id_)(void*, std::uint64_t*);
};

template <class Runtime>
std::unique_ptr<CallersRuntime> runtime_with_device(std::initializer_list<const char*> files,
                                                    const char* counter) {
  const LoadedLibrary library(files, counter);
  if (!library.present()) return nullptr;
  int (*const get_count)(int*) = library.require(counter);
  int count = 0;
  return get_count(&count) == 0 && count > 0 ? std::make_unique<Runtime>(library) : nullptr;
}

}  // namespace

std::unique_ptr<CallersRuntime> CallersRuntime::find(Backend backend) {
  if (backend == Backend::cpu) return nullptr;
  if (backend == Backend::cuda) {
    return runtime_with_device<CallersCuda>({"libcuda.so.1"}, "cuDeviceGetCount");
  }
  return runtime_with_device<CallersHip>(
      {"libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5", "libamdhip64.so"},
      "hipGetDeviceCount");
}

float CallersRuntime::time_ms(Stream stream, const std::function<void()>& work) const {
  static_cast<void>(current());  // Events need a context.
  const auto new_event = [&] {
    void* event = nullptr;
    check_device(events_.create(&event, 0), "create an event");
    return std::unique_ptr<void, int (*)(void*)>(event, events_.destroy);
  };
  const auto start = new_event();
  const auto stop = new_event();
  check_device(events_.record(start.get(), stream), "record an event");
  work();
  check_device(events_.record(stop.get(), stream), "record an event");
  check_device(events_.synchronize(stop.get()), "finish the timed work");
  float milliseconds = 0;
  check_device(events_.elapsed_ms(&milliseconds, start.get(), stop.get()), "read a timer");
  return milliseconds;
}

}  // namespace dynreduce::compat
