// The calls that CUDA's driver API and HIP's runtime have in common, down to their binary form.
// Handles and device addresses are void*, and enumerations int. tests/backends compares every
// type and constant here with the vendors' headers.
#pragma once

#include <array>
#include <cstddef>
#include <string>
#include <string_view>

namespace dynreduce {

/// 0 is success for every vendor library.
using VendorStatus = int;

namespace gpu {

inline constexpr VendorStatus out_of_memory = 2;
inline constexpr unsigned non_blocking_stream = 1;
inline constexpr int thread_local_capture = 1;
inline constexpr int relaxed_capture = 2;
inline constexpr int pool_release_threshold = 4;

/// The one struct in the table. Releases have only given names to parts of its zeroed tail.
struct PoolProperties {
  int allocation_type = 1;  // Pinned.
  int handle_types = 0;
  int location_type = 1;  // A device.
  int device = 0;
  alignas(8) std::array<unsigned char, 72> tail{};
};

}  // namespace gpu

// CALL(member, CUDA's name, HIP's name, parameters...)
#define DYNREDUCE_GPU_CALLS(CALL)                                                                \
  CALL(initialise, cuInit, hipInit, unsigned)                                                    \
  CALL(count_devices, cuDeviceGetCount, hipGetDeviceCount, int*)                                 \
  CALL(get_device, cuDeviceGet, hipDeviceGet, int*, int)                                         \
  CALL(get_name, cuDeviceGetName, hipDeviceGetName, char*, int, int)                             \
  CALL(get_attribute, cuDeviceGetAttribute, hipDeviceGetAttribute, int*, int, int)               \
  CALL(synchronize_device, cuCtxSynchronize, hipDeviceSynchronize, void)                         \
  CALL(load_module, cuModuleLoadData, hipModuleLoadData, void**, const void*)                    \
  CALL(unload_module, cuModuleUnload, hipModuleUnload, void*)                                    \
  CALL(get_function, cuModuleGetFunction, hipModuleGetFunction, void**, void*, const char*)      \
  CALL(launch, cuLaunchKernel, hipModuleLaunchKernel, void*, unsigned, unsigned, unsigned,       \
       unsigned, unsigned, unsigned, unsigned, void*, void**, void**)                            \
  CALL(allocate, cuMemAlloc_v2, hipMalloc, void**, std::size_t)                                  \
  CALL(free, cuMemFree_v2, hipFree, void*)                                                       \
  CALL(copy_to_device, cuMemcpyHtoD_v2, hipMemcpyHtoD, void*, const void*, std::size_t)          \
  CALL(copy_to_host, cuMemcpyDtoH_v2, hipMemcpyDtoH, void*, const void*, std::size_t)            \
  CALL(queue_copy_to_host, cuMemcpyDtoHAsync_v2, hipMemcpyDtoHAsync, void*, const void*,         \
       std::size_t, void*)                                                                       \
  CALL(fill, cuMemsetD8_v2, hipMemsetD8, void*, unsigned char, std::size_t)                      \
  CALL(create_pool, cuMemPoolCreate, hipMemPoolCreate, void**, const gpu::PoolProperties*)       \
  CALL(destroy_pool, cuMemPoolDestroy, hipMemPoolDestroy, void*)                                 \
  CALL(set_pool_attribute, cuMemPoolSetAttribute, hipMemPoolSetAttribute, void*, int, void*)     \
  CALL(allocate_from_pool, cuMemAllocFromPoolAsync, hipMallocFromPoolAsync, void**, std::size_t, \
       void*, void*)                                                                             \
  CALL(free_to_pool, cuMemFreeAsync, hipFreeAsync, void*, void*)                                 \
  CALL(create_stream, cuStreamCreate, hipStreamCreateWithFlags, void**, unsigned)                \
  CALL(destroy_stream, cuStreamDestroy_v2, hipStreamDestroy, void*)                              \
  CALL(synchronize_stream, cuStreamSynchronize, hipStreamSynchronize, void*)                     \
  CALL(create_event, cuEventCreate, hipEventCreateWithFlags, void**, unsigned)                   \
  CALL(destroy_event, cuEventDestroy_v2, hipEventDestroy, void*)                                 \
  CALL(record_event, cuEventRecord, hipEventRecord, void*, void*)                                \
  CALL(synchronize_event, cuEventSynchronize, hipEventSynchronize, void*)                        \
  CALL(elapsed_ms, cuEventElapsedTime, hipEventElapsedTime, float*, void*, void*)                \
  CALL(exchange_capture_mode, cuThreadExchangeStreamCaptureMode,                                 \
       hipThreadExchangeStreamCaptureMode, int*)                                                 \
  CALL(begin_capture, cuStreamBeginCapture_v2, hipStreamBeginCapture, void*, int)                \
  CALL(is_capturing, cuStreamIsCapturing, hipStreamIsCapturing, void*, int*)                     \
  CALL(end_capture, cuStreamEndCapture, hipStreamEndCapture, void*, void**)                      \
  CALL(destroy_graph, cuGraphDestroy, hipGraphDestroy, void*)                                    \
  CALL(instantiate_graph, cuGraphInstantiateWithFlags, hipGraphInstantiateWithFlags, void**,     \
       void*, unsigned long long)                                                                \
  CALL(destroy_instance, cuGraphExecDestroy, hipGraphExecDestroy, void*)                         \
  CALL(launch_graph, cuGraphLaunch, hipGraphLaunch, void*, void*)

// Declares a table's member, from a list with two vendors' names or with one.
#define DYNREDUCE_SHARED_MEMBER(member, cuda, hip, ...) \
  VendorStatus (*member)(__VA_ARGS__) = nullptr;
#define DYNREDUCE_MEMBER(member, name, ...) VendorStatus (*member)(__VA_ARGS__) = nullptr;

#define DYNREDUCE_CONSTANT(name, vendor_name, value) inline constexpr int name = value;

// Fills a member of `table` from `library`.
#define DYNREDUCE_BIND(member, name, ...) library.bind(table.member, #name);
#define DYNREDUCE_BIND_CUDA(member, cuda, hip, ...) library.bind(table.member, #cuda);
#define DYNREDUCE_BIND_HIP(member, cuda, hip, ...) library.bind(table.member, #hip);

struct GpuRuntime {
  DYNREDUCE_GPU_CALLS(DYNREDUCE_SHARED_MEMBER)

  /// "cuda" or "hip", for messages.
  std::string_view backend;
  std::string (*explain)(VendorStatus) = nullptr;

  /// `action` completes "could not".
  void check(VendorStatus status, const char* action) const {
    if (status != 0) [[unlikely]] {
      raise(status, action);
    }
  }
  [[noreturn]] void raise(VendorStatus status, std::string_view action) const;

  /// Starts the runtime. Throws Kind::unavailable instead of returning 0.
  [[nodiscard]] int device_count() const;
  /// The runtime's handle. Throws Kind::unavailable if there is no such device.
  [[nodiscard]] int device(int ordinal) const;
  [[nodiscard]] std::string name_of(int device) const;
  /// `otherwise` stands for an attribute that this release does not report.
  [[nodiscard]] int attribute(int device, int which, int otherwise) const;
};

}  // namespace dynreduce
