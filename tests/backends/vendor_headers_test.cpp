// The function tables and constants against the vendors' own headers.
#include <gtest/gtest.h>

#include <cstddef>
#include <cstring>
#include <type_traits>

#include "backend/cuda/cuda_api.hpp"
#include "backend/hip/comgr.hpp"
#include "backend/hip/hip_api.hpp"

#if __has_include(<cuda.h>) && __has_include(<nvrtc.h>)
#define DYNREDUCE_HAS_CUDA_HEADERS
#include <cuda.h>
#include <nvrtc.h>
// CUDA 13's header has newer symbols in place of these. The drivers keep the ones that we bind.
#undef cuEventElapsedTime
extern "C" CUresult cuEventElapsedTime(float*, CUevent, CUevent);  // NOLINT
// NOLINTNEXTLINE
extern "C" CUresult cuStreamGetCaptureInfo_v2(CUstream, CUstreamCaptureStatus*, cuuint64_t*,
                                              CUgraph*, const CUgraphNode**, size_t*);
#endif

#if __has_include(<hip/hip_runtime_api.h>)
#define DYNREDUCE_HAS_HIP_HEADERS
#define __HIP_PLATFORM_AMD__           // NOLINT
#define __HIP_DISABLE_CPP_FUNCTIONS__  // NOLINT
#include <hip/hip_runtime_api.h>
#include <hip/hiprtc.h>
// The header overloads this one for C++, so we compare a twin. A redeclaration that disagrees
// with the header does not compile.
extern "C" hipError_t hipMallocFromPoolAsync(void**, size_t, hipMemPool_t, hipStream_t);  // NOLINT
hipError_t allocate_from_hip_pool(void**, size_t, hipMemPool_t, hipStream_t);
#define hipMallocFromPoolAsync allocate_from_hip_pool  // NOLINT
#endif

#if __has_include(<amd_comgr/amd_comgr.h>)
#include <amd_comgr/amd_comgr.h>
#elif __has_include(<amd_comgr.h>)
#include <amd_comgr.h>
#endif

namespace dynreduce {
namespace {

/// Whether our type can stand for the vendor's in a call.
template <class Ours, class Theirs>
constexpr bool stands_for() {
  using Our = std::remove_cv_t<Ours>;
  using Their = std::remove_cv_t<Theirs>;
  if constexpr (std::is_same_v<Our, void*>) {
    // A handle, or a device address, which CUDA declares as an integer.
    return std::is_pointer_v<Their> || std::is_same_v<Their, unsigned long long>;
  } else if constexpr (std::is_same_v<Our, const void*>) {
    return stands_for<void*, Their>();
  } else if constexpr (std::is_pointer_v<Our> && std::is_pointer_v<Their>) {
    return stands_for<std::remove_pointer_t<Our>, std::remove_pointer_t<Their>>();
  } else if constexpr (std::is_class_v<Our> && std::is_class_v<Their>) {
    return sizeof(Our) == sizeof(Their) && alignof(Our) == alignof(Their);
  } else if constexpr (std::is_enum_v<Their>) {
    return std::is_same_v<Our, int> && sizeof(Their) == sizeof(int);
  } else {
    return std::is_same_v<Our, Their>;
  }
}

template <class Ours, class Theirs>
constexpr bool same_call = false;

template <class OurResult, class... Ours, class TheirResult, class... Theirs>
  requires(sizeof...(Ours) == sizeof...(Theirs))
constexpr bool same_call<OurResult (*)(Ours...), TheirResult (*)(Theirs...)> =
    std::conjunction_v<std::bool_constant<stands_for<OurResult, TheirResult>()>,
                       std::bool_constant<stands_for<Ours, Theirs>()>...>;

#define EXPECT_CALL_OF(member, name, ...) \
  EXPECT_TRUE((same_call<VendorStatus (*)(__VA_ARGS__), decltype(&name)>)) << #name;  // NOLINT
#define EXPECT_CUDA_CALL(member, cuda, hip, ...) EXPECT_CALL_OF(member, cuda, __VA_ARGS__)
#define EXPECT_HIP_CALL(member, cuda, hip, ...) EXPECT_CALL_OF(member, hip, __VA_ARGS__)
#define EXPECT_CONSTANT(name, vendor_name, value) EXPECT_EQ(vendor_name, value);

template <class Ours, class Theirs>
bool same_bytes(const Ours& ours, const Theirs& theirs) {
  return sizeof ours == sizeof theirs && std::memcmp(&ours, &theirs, sizeof ours) == 0;
}

TEST(VendorHeaders, TheComparisonSeesDifferences) {
  EXPECT_TRUE((same_call<int (*)(void**, int), int (*)(float**, int)>));
  EXPECT_FALSE((same_call<int (*)(int), int (*)(std::size_t)>));
  EXPECT_FALSE((same_call<int (*)(int*), int (*)(std::size_t*)>));
  EXPECT_FALSE((same_call<int (*)(void**), int (*)(int*)>));
  EXPECT_FALSE((same_call<int (*)(int), int (*)(int, int)>));
}

TEST(VendorHeaders, Hip) {
#ifdef DYNREDUCE_HAS_HIP_HEADERS
  DYNREDUCE_GPU_CALLS(EXPECT_HIP_CALL)
  DYNREDUCE_RTC_CALLS(EXPECT_HIP_CALL)
  DYNREDUCE_HIP_CALLS(EXPECT_CALL_OF)
  EXPECT_TRUE((same_call<decltype(hip::Runtime::get_error_text), decltype(&hipGetErrorString)>));
  DYNREDUCE_HIP_CONSTANTS(EXPECT_CONSTANT)
  EXPECT_EQ(hipErrorOutOfMemory, gpu::out_of_memory);
  EXPECT_EQ(hipStreamNonBlocking, gpu::non_blocking_stream);
  EXPECT_EQ(hipStreamCaptureModeThreadLocal, gpu::thread_local_capture);
  EXPECT_EQ(hipStreamCaptureModeRelaxed, gpu::relaxed_capture);
  EXPECT_EQ(hipMemPoolAttrReleaseThreshold, gpu::pool_release_threshold);
  EXPECT_EQ(HIP_LAUNCH_PARAM_BUFFER_POINTER, reinterpret_cast<void*>(hip::buffer_marker));
  EXPECT_EQ(HIP_LAUNCH_PARAM_BUFFER_SIZE, reinterpret_cast<void*>(hip::size_marker));
  EXPECT_EQ(HIP_LAUNCH_PARAM_END, reinterpret_cast<void*>(hip::amd_end_marker));
  EXPECT_LE(sizeof(hipDeviceProp_t), hip::properties_room);

  hipMemPoolProps pool{};
  pool.allocType = hipMemAllocationTypePinned;
  pool.location = {hipMemLocationTypeDevice, 3};
  EXPECT_TRUE(same_bytes(gpu::PoolProperties{.device = 3}, pool));
#else
  GTEST_SKIP() << "HIP's headers are not installed";
#endif
}

TEST(VendorHeaders, Comgr) {
#ifdef AMD_COMGR_INTERFACE_VERSION_MAJOR
  DYNREDUCE_COMGR_CALLS(EXPECT_CALL_OF)
  EXPECT_TRUE((same_call<decltype(hip::Comgr::get_version), decltype(&amd_comgr_get_version)>));
  EXPECT_EQ(AMD_COMGR_DATA_KIND_EXECUTABLE, hip::comgr_executable);
#else
  GTEST_SKIP() << "comgr's header is not installed";
#endif
}

TEST(VendorHeaders, Cuda) {
#ifdef DYNREDUCE_HAS_CUDA_HEADERS
  DYNREDUCE_GPU_CALLS(EXPECT_CUDA_CALL)
  DYNREDUCE_RTC_CALLS(EXPECT_CUDA_CALL)
  DYNREDUCE_CUDA_CALLS(EXPECT_CALL_OF)
  DYNREDUCE_NVRTC_CALLS(EXPECT_CALL_OF)
  DYNREDUCE_CUDA_CONSTANTS(EXPECT_CONSTANT)
  EXPECT_EQ(CUDA_ERROR_OUT_OF_MEMORY, gpu::out_of_memory);
  EXPECT_EQ(CU_STREAM_NON_BLOCKING, gpu::non_blocking_stream);
  EXPECT_EQ(CU_STREAM_CAPTURE_MODE_THREAD_LOCAL, gpu::thread_local_capture);
  EXPECT_EQ(CU_STREAM_CAPTURE_MODE_RELAXED, gpu::relaxed_capture);
  EXPECT_EQ(CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, gpu::pool_release_threshold);

  CUmemPoolProps pool{};
  pool.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
  pool.location = {CU_MEM_LOCATION_TYPE_DEVICE, 3};
  EXPECT_TRUE(same_bytes(gpu::PoolProperties{.device = 3}, pool));

  EXPECT_EQ(offsetof(cuda::LaunchConfig, block), offsetof(CUlaunchConfig, blockDimX));
  EXPECT_EQ(offsetof(cuda::LaunchConfig, shared_bytes), offsetof(CUlaunchConfig, sharedMemBytes));
  EXPECT_EQ(offsetof(cuda::LaunchConfig, stream), offsetof(CUlaunchConfig, hStream));
  EXPECT_EQ(offsetof(cuda::LaunchConfig, attributes), offsetof(CUlaunchConfig, attrs));
  EXPECT_EQ(offsetof(cuda::LaunchConfig, attribute_count), offsetof(CUlaunchConfig, numAttrs));
  EXPECT_EQ(offsetof(cuda::LaunchAttribute, value), offsetof(CUlaunchAttribute, value));
  EXPECT_EQ(sizeof(cuda::LaunchAttribute), sizeof(CUlaunchAttribute));
#else
  GTEST_SKIP() << "CUDA's headers are not installed";
#endif
}

}  // namespace
}  // namespace dynreduce
