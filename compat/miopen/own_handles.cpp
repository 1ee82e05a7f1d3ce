// The handles of libdynreduce_miopen.so.
#include <array>
#include <chrono>

#include "compat/common/devices.hpp"
#include "compat/miopen/objects.hpp"

struct miopenHandle {
  dynreduce::compat::PlanCache* plans;
  miopenAcceleratorQueue_t stream;
  /// Null on the CPU.
  std::unique_ptr<dynreduce::compat::CallersRuntime> runtime;
  bool profiling = false;
  float kernel_ms = 0;
};

namespace dynreduce::compat::miopen {
namespace {

miopenHandle& opened(miopenHandle_t handle) { return *not_null(handle, "the handle"); }

void create_handle(miopenHandle_t* handle, miopenAcceleratorQueue_t stream) {
  not_null(handle, "the place for the handle");
  PlanCache& plans = Devices({Backend::hip, Backend::cuda}).current();
  *handle = new miopenHandle{&plans, stream, CallersRuntime::find(plans.backend())};
}

float host_time_ms(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<float, std::milli>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace

void run_on(miopenHandle_t handle, const Call& call) {
  const auto work = [&] { handle->plans->run(call, handle->stream); };
  if (!handle->profiling) {
    work();
    return;
  }
  handle->plans->plan_for(call.problem);  // Compiling is no part of the kernels' time.
  handle->kernel_ms =
      handle->runtime ? handle->runtime->time_ms(handle->stream, work) : host_time_ms(work);
}

}  // namespace dynreduce::compat::miopen

using namespace dynreduce::compat;
using namespace dynreduce::compat::miopen;

const char* miopenGetErrorString(miopenStatus_t status) {
  static constexpr std::array names{
      "miopenStatusSuccess",        "miopenStatusNotInitialized",
      "miopenStatusInvalidValue",   "miopenStatusBadParm",
      "miopenStatusAllocFailed",    "miopenStatusInternalError",
      "miopenStatusNotImplemented", "miopenStatusUnknownError",
      "miopenStatusUnsupportedOp",  "miopenStatusGpuOperationsSkipped",
      "miopenStatusVersionMismatch"};
  return status >= 0 && status < std::ssize(names) ? names[status] : "an unknown status";
}

miopenStatus_t miopenCreate(miopenHandle_t* handle) {
  return guarded(__func__, [&] { create_handle(handle, nullptr); });
}

miopenStatus_t miopenCreateWithStream(miopenHandle_t* handle, miopenAcceleratorQueue_t stream) {
  return guarded(__func__, [&] { create_handle(handle, stream); });
}

miopenStatus_t miopenDestroy(miopenHandle_t handle) {
  delete handle;
  return miopenStatusSuccess;
}

miopenStatus_t miopenSetStream(miopenHandle_t handle, miopenAcceleratorQueue_t stream) {
  return guarded(__func__, [&] { opened(handle).stream = stream; });
}

miopenStatus_t miopenGetStream(miopenHandle_t handle, miopenAcceleratorQueue_t* stream) {
  return guarded(__func__,
                 [&] { *not_null(stream, "the place for the stream") = opened(handle).stream; });
}

miopenStatus_t miopenEnableProfiling(miopenHandle_t handle, bool enable) {
  return guarded(__func__, [&] { opened(handle).profiling = enable; });
}

miopenStatus_t miopenGetKernelTime(miopenHandle_t handle, float* milliseconds) {
  return guarded(__func__, [&] {
    *not_null(milliseconds, "the place for the time") = opened(handle).kernel_ms;
  });
}
