target_sources(dynreduce_engine PRIVATE
  abandonable_compiler.cpp
  backend.cpp
  side_by_side.cpp
  vendor_library.cpp
  vendor_scratch.cpp
  cuda/cuda_api.cpp
  cuda/cuda_compiler.cpp
  cuda/cuda_device.cpp
  gpu/elf.cpp
  gpu/gpu_device.cpp
  gpu/rtc.cpp
  gpu/runtime.cpp
  gpu/targets.cpp
  hip/comgr.cpp
  hip/hip_compiler.cpp
  hip/hip_device.cpp
  hip/kept_workspaces.cpp
  hip/rocm.cpp)

option(DYNREDUCE_HIP_ON_NVIDIA "For testing: run the hip back end on HIP's NVIDIA platform" OFF)
if(DYNREDUCE_HIP_ON_NVIDIA)
  include(${PROJECT_SOURCE_DIR}/tests/hip_on_nvidia/platform.cmake)
else()
  target_sources(dynreduce_engine PRIVATE hip/amd_platform.cpp)
endif()
