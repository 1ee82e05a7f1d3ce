// What only HIP's runtime has. It is the same in ROCm 5.2 to 7, and tests/backends compares it with
// the installed headers.
#pragma once

#include <cstdint>

#include "backend/gpu/runtime.hpp"

namespace dynreduce::hip {

// CONSTANT(our name, HIP's name, value)
#define DYNREDUCE_HIP_CONSTANTS(CONSTANT)                         \
  CONSTANT(processors, hipDeviceAttributeMultiprocessorCount, 63) \
  CONSTANT(wave_width, hipDeviceAttributeWarpSize, 87)            \
  CONSTANT(not_capturing, hipStreamCaptureStatusNone, 0)          \
  CONSTANT(untimed_event, hipEventDisableTiming, 2)

DYNREDUCE_HIP_CONSTANTS(DYNREDUCE_CONSTANT)

/// The markers in a launch's `extra` list. The last differs between HIP's platforms.
inline constexpr std::uintptr_t buffer_marker = 1;
inline constexpr std::uintptr_t size_marker = 2;
inline constexpr std::uintptr_t amd_end_marker = 3;

/// Several times the size of hipDeviceProp_t in any release.
inline constexpr std::size_t properties_room = 8192;

// CALL(member, HIP's name, parameters...)
#define DYNREDUCE_HIP_CALLS(CALL)                               \
  CALL(get_current, hipGetDevice, int*)                         \
  CALL(set_current, hipSetDevice, int)                          \
  CALL(take_last_error, hipGetLastError, void)                  \
  CALL(await_event, hipStreamWaitEvent, void*, void*, unsigned) \
  CALL(get_capture, hipStreamGetCaptureInfo, void*, int*, unsigned long long*)

struct Runtime : GpuRuntime {
  DYNREDUCE_HIP_CALLS(DYNREDUCE_MEMBER)
  const char* (*get_error_text)(int) = nullptr;

  std::uintptr_t end_marker = amd_end_marker;
};

/// Filled on first use. Throws Kind::unavailable for as long as it cannot be.
const Runtime& runtime();

}  // namespace dynreduce::hip
