target_sources(dynreduce_engine PRIVATE
  abandonable_compiler.cpp
  backend.cpp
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
  find_package(CUDAToolkit REQUIRED)
  find_path(DYNREDUCE_HIP_INCLUDE hip/hip_runtime_api.h HINTS ENV ROCM_PATH PATHS /opt/rocm
            PATH_SUFFIXES include REQUIRED)
  # A library of its own keeps the SDKs' flags, and so any recompiling, from the other files.
  add_library(dynreduce_hip_on_nvidia STATIC hip/nvidia_platform.cpp)
  target_compile_definitions(dynreduce_hip_on_nvidia PRIVATE
                             __HIP_PLATFORM_NVIDIA__ __HIP_DISABLE_CPP_FUNCTIONS__)
  target_include_directories(dynreduce_hip_on_nvidia PRIVATE
                             ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
  target_include_directories(dynreduce_hip_on_nvidia SYSTEM PRIVATE ${DYNREDUCE_HIP_INCLUDE})
  target_link_libraries(dynreduce_hip_on_nvidia PRIVATE
                        fmt::fmt CUDA::cudart_static CUDA::cuda_driver CUDA::nvrtc)
  target_link_libraries(dynreduce_engine PUBLIC dynreduce_hip_on_nvidia)
else()
  target_sources(dynreduce_engine PRIVATE hip/amd_platform.cpp)
endif()
