# A project of its own, built against an installed dynreduce:
#
#     cmake -S examples -B build-examples -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build-examples
cmake_minimum_required(VERSION 3.22)
project(dynreduce_examples LANGUAGES C CXX)

if(PROJECT_IS_TOP_LEVEL)
  find_package(dynreduce 0.2 REQUIRED)
endif()

add_executable(channel_statistics cpp/channel_statistics.cpp)
target_link_libraries(channel_statistics PRIVATE dynreduce::dynreduce)

add_executable(row_extremes c/row_extremes.c)
target_link_libraries(row_extremes PRIVATE dynreduce::dynreduce)

# The GPU examples have no kernel of their own, so the host compiler builds them.
find_path(HIP_INCLUDE hip/hip_runtime_api.h HINTS ENV ROCM_PATH PATHS /opt/rocm PATH_SUFFIXES include)
find_library(HIP_LIBRARY amdhip64 HINTS ENV ROCM_PATH PATHS /opt/rocm PATH_SUFFIXES lib)
if(HIP_INCLUDE AND HIP_LIBRARY)
  add_executable(hip_stream hip/hip_stream.cpp)
  target_compile_definitions(hip_stream PRIVATE __HIP_PLATFORM_AMD__)
  target_include_directories(hip_stream SYSTEM PRIVATE ${HIP_INCLUDE})
  target_link_libraries(hip_stream PRIVATE dynreduce::dynreduce ${HIP_LIBRARY})
endif()

find_package(CUDAToolkit QUIET)
if(CUDAToolkit_FOUND)
  add_executable(cuda_graph cuda/cuda_graph.cpp)
  target_link_libraries(cuda_graph PRIVATE dynreduce::dynreduce CUDA::cudart_static)
endif()

# Only this example needs MPI, and only its C interface.
find_package(MPI QUIET COMPONENTS C)
function(add_mpi_example name)
  add_executable(${name} mpi/mpi_columns.cpp)
  target_compile_definitions(${name} PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
  target_link_libraries(${name} PRIVATE dynreduce::dynreduce MPI::MPI_C)
endfunction()
if(MPI_C_FOUND)
  add_mpi_example(mpi_columns)
  if(CUDAToolkit_FOUND)
    target_compile_definitions(mpi_columns PRIVATE WITH_CUDA)
    target_link_libraries(mpi_columns PRIVATE CUDA::cudart_static)
  endif()
  # The two vendors' headers cannot share a source file.
  if(TARGET hip_stream)
    add_mpi_example(mpi_columns_hip)
    target_compile_definitions(mpi_columns_hip PRIVATE WITH_HIP __HIP_PLATFORM_AMD__)
    target_include_directories(mpi_columns_hip SYSTEM PRIVATE ${HIP_INCLUDE})
    target_link_libraries(mpi_columns_hip PRIVATE ${HIP_LIBRARY})
  endif()
endif()
