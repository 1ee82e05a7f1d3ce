# The programs find our libraries and the stand-ins wherever the build is moved.
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)

add_library(compat_test_device STATIC device.c)
target_link_libraries(compat_test_device PUBLIC ${CMAKE_DL_LIBS})

function(dynreduce_add_c_program name sources)
  add_executable(${name} ${sources})
  target_link_libraries(${name} PRIVATE compat_test_device ${ARGN})
  set_target_properties(${name} PROPERTIES UNITY_BUILD OFF)
  # Else $LD_LIBRARY_PATH could put a real library in a stand-in's place.
  if(ARGN MATCHES stand_in)
    target_link_options(${name} PRIVATE LINKER:--disable-new-dtags)
  endif()
endfunction()

# A stand-in has the original's file name, and its symbols have that name as their version.
function(dynreduce_add_stand_in name source original version)
  add_library(${name} SHARED ${source} stand_ins/failing_reductions.c)
  target_link_options(${name} PRIVATE LINKER:--default-symver)
  set_target_properties(${name} PROPERTIES OUTPUT_NAME ${original} SOVERSION ${version}
                                           LIBRARY_OUTPUT_DIRECTORY stand_ins UNITY_BUILD OFF)
endfunction()

dynreduce_add_stand_in(miopen_stand_in stand_ins/miopen.c MIOpen 1)
target_include_directories(miopen_stand_in PUBLIC ${PROJECT_SOURCE_DIR}/compat/include)
dynreduce_add_c_program(miopen_objects "miopen_objects.c;miopen_checks.c" dynreduce_miopen)
dynreduce_add_c_program(miopen_reductions "miopen_reductions.c;miopen_checks.c" dynreduce_miopen)
dynreduce_add_c_program(miopen_reductions_on_stand_in "miopen_reductions.c;miopen_checks.c" miopen_stand_in)

dynreduce_add_stand_in(cudnn_stand_in stand_ins/cudnn.c cudnn 9)
target_include_directories(cudnn_stand_in PUBLIC stand_ins)
dynreduce_add_c_program(cudnn_program_on_stand_in cudnn_program.c cudnn_stand_in)
dynreduce_add_c_program(cudnn_program_linked_first cudnn_program.c dynreduce_cudnn cudnn_stand_in)

find_path(CUDA_RUNTIME_INCLUDE_DIR cuda_runtime.h HINTS ENV CUDA_PATH /usr/local/cuda PATH_SUFFIXES include)
find_path(CUDNN_INCLUDE_DIR cudnn_ops.h HINTS ${CUDA_RUNTIME_INCLUDE_DIR})
find_library(CUDNN_LIBRARY NAMES cudnn libcudnn.so.9 HINTS ${CUDNN_INCLUDE_DIR}/../lib64 ${CUDNN_INCLUDE_DIR}/../lib)
if(CUDA_RUNTIME_INCLUDE_DIR AND CUDNN_INCLUDE_DIR AND CUDNN_LIBRARY)
  dynreduce_add_c_program(cudnn_program cudnn_program.c ${CUDNN_LIBRARY})
  target_include_directories(cudnn_program SYSTEM PRIVATE ${CUDNN_INCLUDE_DIR} ${CUDA_RUNTIME_INCLUDE_DIR})
  target_compile_options(cudnn_program PRIVATE -Wno-deprecated-declarations)
endif()

dynreduce_add_gtest(compat_tests SOURCES plan_cache_test.cpp LIBRARIES dynreduce_compat)
foreach(name miopen miopen_driver cudnn real_cudnn)
  dynreduce_add_pytest(compat_${name} test_compat_${name}.py)
endforeach()
