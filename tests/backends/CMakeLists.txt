dynreduce_add_gtest(backends_test
  SOURCES amd_disassembly.cpp amd_machine_code.cpp compile_test.cpp device_test.cpp
          inspection.cpp inspection_test.cpp kernel_cover.cpp mock_hip_test.cpp
          own_process.cpp selection_test.cpp vendor_headers_test.cpp
  LIBRARIES dynreduce_tooling)

# The vendors' macros must not reach the other files.
set_source_files_properties(vendor_headers_test.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# Tests that need a vendor's headers skip without them.
find_path(DYNREDUCE_HIP_INCLUDE hip/hip_runtime_api.h HINTS ENV ROCM_PATH PATHS /opt/rocm
          PATH_SUFFIXES include)
find_path(DYNREDUCE_CUDA_INCLUDE nvrtc.h HINTS ENV CUDA_PATH PATHS /usr/local/cuda
          PATH_SUFFIXES include)
foreach(folder IN ITEMS ${DYNREDUCE_HIP_INCLUDE} ${DYNREDUCE_CUDA_INCLUDE})
  if(folder)
    target_include_directories(backends_test SYSTEM PRIVATE ${folder})
  endif()
endforeach()

add_library(mock_cuda MODULE mock_cuda.cpp mock_cuda_stubs.cpp)
target_include_directories(mock_cuda PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include)
target_compile_options(mock_cuda PRIVATE -O0)
set_target_properties(mock_cuda PROPERTIES CXX_VISIBILITY_PRESET default UNITY_BUILD OFF)
target_sources(backends_test PRIVATE mock_cuda_test.cpp)
add_dependencies(backends_test mock_cuda)

if(DYNREDUCE_HIP_INCLUDE)
  add_library(mock_hip MODULE mock_hip.cpp)
  target_include_directories(mock_hip SYSTEM PRIVATE ${DYNREDUCE_HIP_INCLUDE})
  target_compile_options(mock_hip PRIVATE -O0)
  target_link_options(mock_hip PRIVATE LINKER:-soname,libamdhip64.so.7)
  set_target_properties(mock_hip PROPERTIES CXX_VISIBILITY_PRESET default)
  add_dependencies(backends_test mock_hip)
endif()
