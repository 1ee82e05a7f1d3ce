// What only CUDA's driver and NVRTC have. tests/backends compares it with cuda.h and nvrtc.h.
#pragma once

#include "backend/gpu/rtc.hpp"
#include "backend/gpu/runtime.hpp"

namespace dynreduce::cuda {

// CONSTANT(our name, CUDA's name, value)
#define DYNREDUCE_CUDA_CONSTANTS(CONSTANT)                                                     \
  CONSTANT(processors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16)                           \
  CONSTANT(memory_khz, CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE, 36)                              \
  CONSTANT(memory_bus_bits, CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH, 37)                   \
  CONSTANT(l2_bytes, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, 38)                                    \
  CONSTANT(threads_per_processor, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, 39)      \
  CONSTANT(major_capability, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75)                 \
  CONSTANT(minor_capability, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)                 \
  CONSTANT(shared_per_processor, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, 81) \
  CONSTANT(registers_per_processor, CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR, 82)  \
  CONSTANT(has_pools, CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, 115)                         \
  CONSTANT(has_clusters, CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH, 120)                              \
  CONSTANT(most_shared, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 97)             \
  CONSTANT(allow_shared_bytes, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 8)             \
  CONSTANT(allow_large_clusters, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 14)      \
  CONSTANT(launch_cluster, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, 4)                           \
  CONSTANT(launch_early, CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION, 6)

DYNREDUCE_CUDA_CONSTANTS(DYNREDUCE_CONSTANT)

struct LaunchAttribute {
  int id;
  alignas(8) std::array<unsigned, 16> value;
};

struct LaunchConfig {
  std::array<unsigned, 3> grid;
  std::array<unsigned, 3> block;
  unsigned shared_bytes;
  void* stream;
  LaunchAttribute* attributes;
  unsigned attribute_count;
};

// CALL(member, CUDA's name, parameters...)
#define DYNREDUCE_CUDA_CALLS(CALL)                                                                 \
  CALL(get_version, cuDriverGetVersion, int*)                                                      \
  CALL(get_error_name, cuGetErrorName, int, const char**)                                          \
  CALL(get_error_text, cuGetErrorString, int, const char**)                                        \
  CALL(get_context, cuCtxGetCurrent, void**)                                                       \
  CALL(get_context_device, cuCtxGetDevice, int*)                                                   \
  CALL(push_context, cuCtxPushCurrent_v2, void*)                                                   \
  CALL(pop_context, cuCtxPopCurrent_v2, void**)                                                    \
  CALL(retain_primary_context, cuDevicePrimaryCtxRetain, void**, int)                              \
  CALL(set_function_attribute, cuFuncSetAttribute, void*, int, int)                                \
  CALL(get_largest_cluster, cuOccupancyMaxPotentialClusterSize, int*, void*,                       \
       const cuda::LaunchConfig*)                                                                  \
  CALL(get_capture, cuStreamGetCaptureInfo_v2, void*, int*, std::uint64_t*, void**, void* const**, \
       std::size_t*)                                                                               \
  CALL(launch_with, cuLaunchKernelEx, const cuda::LaunchConfig*, void*, void**, void**)

#define DYNREDUCE_NVRTC_CALLS(CALL)                        \
  CALL(get_version, nvrtcVersion, int*, int*)              \
  CALL(count_targets, nvrtcGetNumSupportedArchs, int*)     \
  CALL(get_targets, nvrtcGetSupportedArchs, int*)          \
  CALL(get_ptx_size, nvrtcGetPTXSize, void*, std::size_t*) \
  CALL(get_ptx, nvrtcGetPTX, void*, char*)

struct Driver : GpuRuntime {
  DYNREDUCE_CUDA_CALLS(DYNREDUCE_MEMBER)
};

struct Nvrtc : Rtc {
  DYNREDUCE_NVRTC_CALLS(DYNREDUCE_MEMBER)

  /// 1204 for 12.4.
  int release = 0;
  std::string version;
  /// In ascending order: 90 for sm_90.
  std::vector<int> generations;
};

/// Both are filled on first use, and throw Kind::unavailable for as long as they cannot be.
const Driver& driver();
const Nvrtc& nvrtc();

}  // namespace dynreduce::cuda
