// HIP's headers for NVIDIA's platform. Those of ROCm 5 wrap parts of CUDA that its later releases
// dropped or changed. We call none of those parts, so they only have to compile.
#pragma once

#include <cuda.h>
#include <cuda_fp16.h>
#include <cuda_runtime_api.h>
#include <hip/hip_version.h>

// NOLINTBEGIN(readability-identifier-naming): these are the vendors' names.
#if HIP_VERSION_MAJOR < 6 && CUDA_VERSION >= 12000
#define cudaBindTexture(...) cudaErrorNotSupported
#define cudaBindTexture2D(...) cudaErrorNotSupported
#define cudaGetTextureAlignmentOffset(...) cudaErrorNotSupported
#endif

#if HIP_VERSION_MAJOR < 7 && CUDA_VERSION >= 13000
#undef cuCtxCreate
#undef cudaMemPrefetchAsync
#define cuCtxCreate(...) CUDA_ERROR_NOT_SUPPORTED
#define cudaMemAdvise(...) cudaErrorNotSupported
#define cudaMemPrefetchAsync(...) cudaErrorNotSupported
#define cudaLaunchCooperativeKernelMultiDevice(...) cudaErrorNotSupported
#define cudaDevAttrCooperativeMultiDeviceLaunch cudaDevAttrCooperativeLaunch

struct PropertiesBeforeCuda13 : cudaDeviceProp {
  int clockRate, memoryClockRate, computeMode, cooperativeMultiDeviceLaunch,
      kernelExecTimeoutEnabled;
};
#define cudaDeviceProp PropertiesBeforeCuda13
#endif

#include <hip/hip_runtime_api.h>
#include <hip/hiprtc.h>

// ROCm 5 shows its wrappers for graphs to nvcc alone.
#if HIP_VERSION_MAJOR < 6
#define hipThreadExchangeStreamCaptureMode cudaThreadExchangeStreamCaptureMode
#define hipStreamBeginCapture cudaStreamBeginCapture
#define hipStreamIsCapturing cudaStreamIsCapturing
#define hipStreamEndCapture cudaStreamEndCapture
#define hipGraphDestroy cudaGraphDestroy
#define hipGraphInstantiateWithFlags cudaGraphInstantiateWithFlags
#define hipGraphExecDestroy cudaGraphExecDestroy
#define hipGraphLaunch cudaGraphLaunch
inline cudaError_t hipStreamGetCaptureInfo(cudaStream_t stream, cudaStreamCaptureStatus* status,
                                           unsigned long long* id) {
  return cudaStreamGetCaptureInfo(stream, status, id);
}
#endif
// NOLINTEND(readability-identifier-naming)
