# HIP's NVIDIA platform, which lets the hip back end run on an NVIDIA GPU.
find_package(CUDAToolkit REQUIRED)
find_path(DYNREDUCE_HIP_INCLUDE hip/hip_runtime_api.h HINTS ENV ROCM_PATH PATHS /opt/rocm
          PATH_SUFFIXES include REQUIRED)
# A library of its own keeps the SDKs' flags, and so any recompiling, from the other files.
add_library(dynreduce_hip_on_nvidia STATIC ${CMAKE_CURRENT_LIST_DIR}/nvidia_platform.cpp)
target_compile_definitions(dynreduce_hip_on_nvidia PRIVATE
                           __HIP_PLATFORM_NVIDIA__ __HIP_DISABLE_CPP_FUNCTIONS__)
target_include_directories(dynreduce_hip_on_nvidia PRIVATE
                           ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR})
target_include_directories(dynreduce_hip_on_nvidia SYSTEM PRIVATE ${DYNREDUCE_HIP_INCLUDE})
target_link_libraries(dynreduce_hip_on_nvidia PRIVATE
                      fmt::fmt CUDA::cudart_static CUDA::cuda_driver CUDA::nvrtc)
target_link_libraries(dynreduce_engine PUBLIC dynreduce_hip_on_nvidia)
