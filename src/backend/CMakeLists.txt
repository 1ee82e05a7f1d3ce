target_sources(dynreduce_engine PRIVATE
  backend.cpp
  vendor_library.cpp
  cuda/cuda_api.cpp
  cuda/cuda_compiler.cpp
  cuda/cuda_device.cpp
  gpu/elf.cpp
  gpu/gpu_device.cpp
  gpu/rtc.cpp
  gpu/runtime.cpp
  gpu/targets.cpp
  hip/amd_platform.cpp
  hip/comgr.cpp
  hip/hip_compiler.cpp
  hip/hip_device.cpp
  hip/rocm.cpp)
