// What NVRTC declares by itself, so that clang-tidy can read the templates with no CUDA toolkit.
#pragma once
#pragma clang system_header

#define __CUDACC__
#define CUDA_VERSION 12000
#define __device__ __attribute__((device))
#define __host__ __attribute__((host))
#define __global__ __attribute__((global))
#define __shared__ __attribute__((shared))
#define __grid_constant__
#define __forceinline__ __attribute__((always_inline)) inline
#define __launch_bounds__(...) __attribute__((launch_bounds(__VA_ARGS__)))

#include <limits.h>
#include <math.h>
#include <stddef.h>

struct alignas(16) uint4 {
  unsigned x, y, z, w;
};

#include <__clang_cuda_builtin_vars.h>
#include <__clang_cuda_libdevice_declares.h>

#include <__clang_cuda_device_functions.h>
#include <__clang_cuda_math.h>

__device__ unsigned __shfl_xor_sync(unsigned, unsigned, int);
__device__ unsigned __ballot_sync(unsigned, int);
__device__ unsigned atomicAdd(unsigned*, unsigned);
__device__ int __popc(unsigned);
__device__ void __syncwarp();
__device__ unsigned __isGlobal(const void*);
__device__ size_t __cvta_generic_to_shared(const void*);
__device__ void* __cvta_shared_to_generic(size_t);
