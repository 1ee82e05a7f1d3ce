// Defined against HIP's real header, so each function has the type that it has in ROCm.
#include "mock_hip.hpp"

#define __HIP_PLATFORM_AMD__           // NOLINT
#define __HIP_DISABLE_CPP_FUNCTIONS__  // NOLINT
#include <hip/hip_runtime_api.h>

#include <cstdint>
#include <cstdio>
#include <cstring>
#include <utility>

namespace {

MockHip state;

/// `objects` is what the call adds to the live ones.
hipError_t record(const char* name, int objects = 0) {
  state.calls.push_back(
      {name, state.current_device, state.capture_mode == hipStreamCaptureModeRelaxed});
  if (state.failing_call == name) return static_cast<hipError_t>(state.last_error = state.failure);
  state.live_objects += objects;
  return hipSuccess;
}

template <class Handle>
hipError_t create(const char* name, Handle* handle) {
  static std::uintptr_t last_address = 0;
  *handle = reinterpret_cast<Handle>(last_address += 256);
  return record(name, 1);
}

/// Its source became const in ROCm 7.
template <class Source>
Source source_parameter(hipError_t (*)(hipDeviceptr_t, Source, size_t));

}  // namespace

MockHip* mock_hip() { return &state; }

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
#define RECORDS(name, ...) \
  hipError_t name(__VA_ARGS__) { return record(#name); }
#define CREATES(name, ...) \
  hipError_t name(__VA_ARGS__) { return create(#name, handle); }
#define DESTROYS(name, ...) \
  hipError_t name(__VA_ARGS__) { return record(#name, -1); }

RECORDS(hipInit, unsigned)
RECORDS(hipDeviceSynchronize)
CREATES(hipModuleLoadData, hipModule_t* handle, const void*)
DESTROYS(hipModuleUnload, hipModule_t)
RECORDS(hipModuleGetFunction, hipFunction_t*, hipModule_t, const char*)
DESTROYS(hipFree, void*)
RECORDS(hipMemcpyHtoD, hipDeviceptr_t, decltype(source_parameter(hipMemcpyHtoD)), size_t)
RECORDS(hipMemcpyDtoH, void*, hipDeviceptr_t, size_t)
RECORDS(hipMemcpyDtoHAsync, void*, hipDeviceptr_t, size_t, hipStream_t)
RECORDS(hipMemsetD8, hipDeviceptr_t, unsigned char, size_t)
CREATES(hipMemPoolCreate, hipMemPool_t* handle, const hipMemPoolProps*)
DESTROYS(hipMemPoolDestroy, hipMemPool_t)
RECORDS(hipMemPoolSetAttribute, hipMemPool_t, hipMemPoolAttr, void*)
CREATES(hipMallocFromPoolAsync, void** handle, size_t, hipMemPool_t, hipStream_t)
DESTROYS(hipFreeAsync, void*, hipStream_t)
CREATES(hipStreamCreateWithFlags, hipStream_t* handle, unsigned)
DESTROYS(hipStreamDestroy, hipStream_t)
RECORDS(hipStreamSynchronize, hipStream_t)
RECORDS(hipStreamWaitEvent, hipStream_t, hipEvent_t, unsigned)
CREATES(hipEventCreateWithFlags, hipEvent_t* handle, unsigned)
DESTROYS(hipEventDestroy, hipEvent_t)
RECORDS(hipEventRecord, hipEvent_t, hipStream_t)
RECORDS(hipEventSynchronize, hipEvent_t)
RECORDS(hipStreamBeginCapture, hipStream_t, hipStreamCaptureMode)
CREATES(hipStreamEndCapture, hipStream_t, hipGraph_t* handle)
DESTROYS(hipGraphDestroy, hipGraph_t)
CREATES(hipGraphInstantiateWithFlags, hipGraphExec_t* handle, hipGraph_t, unsigned long long)
DESTROYS(hipGraphExecDestroy, hipGraphExec_t)
RECORDS(hipGraphLaunch, hipGraphExec_t, hipStream_t)

const char* hipGetErrorString(hipError_t) { return "a mock failure"; }

hipError_t hipGetLastError() { return static_cast<hipError_t>(std::exchange(state.last_error, 0)); }

hipError_t hipGetDeviceCount(int* count) {
  *count = static_cast<int>(state.devices.size());
  return *count == 0 ? hipErrorNoDevice : hipSuccess;
}

hipError_t hipDeviceGet(hipDevice_t* device, int ordinal) {
  *device = ordinal;
  return hipSuccess;
}

hipError_t hipGetDevice(int* device) {
  *device = state.current_device;
  return hipSuccess;
}

hipError_t hipSetDevice(int device) {
  state.current_device = device;
  return hipSuccess;
}

// Some products do have a target in their name.
hipError_t hipDeviceGetName(char* name, int room, hipDevice_t device) {
  std::snprintf(name, room, "Mock %d gfx803", device);
  return hipSuccess;
}

hipError_t hipGetDeviceProperties(hipDeviceProp_t* properties, int device) {
  std::memset(static_cast<void*>(properties), 0x67, sizeof *properties);
  std::snprintf(properties->gcnArchName, sizeof properties->gcnArchName, "%s",
                state.devices.at(device).target.c_str());
  return hipDeviceGetName(properties->name, sizeof properties->name, device);
}

hipError_t hipDeviceGetAttribute(int* value, hipDeviceAttribute_t attribute, int device) {
  const MockHip::Device& asked = state.devices.at(device);
  if (attribute == hipDeviceAttributeMultiprocessorCount) {
    *value = asked.processors;
  } else if (attribute == hipDeviceAttributeWarpSize) {
    *value = asked.wave_width;
  } else if (attribute == hipDeviceAttributeMemoryPoolsSupported) {
    *value = 1;
  } else {
    return static_cast<hipError_t>(state.last_error = hipErrorInvalidValue);
  }
  return hipSuccess;
}

hipError_t hipThreadExchangeStreamCaptureMode(hipStreamCaptureMode* mode) {
  *mode = static_cast<hipStreamCaptureMode>(std::exchange(state.capture_mode, *mode));
  return hipSuccess;
}

hipError_t hipMalloc(void** memory, size_t bytes) {
  state.allocated_bytes = bytes;
  return create("hipMalloc", memory);
}

hipError_t hipStreamIsCapturing(hipStream_t /*stream*/, hipStreamCaptureStatus* status) {
  *status = state.capture_id != 0 ? hipStreamCaptureStatusActive : hipStreamCaptureStatusNone;
  return hipSuccess;
}

hipError_t hipStreamGetCaptureInfo(hipStream_t stream, hipStreamCaptureStatus* status,
                                   unsigned long long* id) {
  if (stream == nullptr) return static_cast<hipError_t>(state.last_error = hipErrorUnknown);
  *status = state.capture_id != 0 ? hipStreamCaptureStatusActive : hipStreamCaptureStatusNone;
  *id = state.capture_id;
  return hipSuccess;
}

hipError_t hipEventElapsedTime(float* milliseconds, hipEvent_t, hipEvent_t) {
  *milliseconds = 0.25F;
  return hipSuccess;
}

hipError_t hipModuleLaunchKernel(hipFunction_t, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                                 unsigned block_x, unsigned block_y, unsigned block_z,
                                 unsigned shared_bytes, hipStream_t stream, void** parameters,
                                 void** extra) {
  if (parameters != nullptr || extra[0] != HIP_LAUNCH_PARAM_BUFFER_POINTER ||
      extra[2] != HIP_LAUNCH_PARAM_BUFFER_SIZE || extra[4] != HIP_LAUNCH_PARAM_END) {
    return hipErrorInvalidValue;
  }
  state.launch_shape = {grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes};
  state.launch_stream = stream;
  state.launch_arguments.assign(static_cast<char*>(extra[1]), *static_cast<size_t*>(extra[3]));
  return record("hipModuleLaunchKernel");
}
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
