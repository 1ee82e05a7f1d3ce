# MIOpen's and cuDNN's reduction calls, over the public API alone.

add_library(dynreduce_compat STATIC
  common/devices.cpp
  common/gpu_runtime.cpp
  common/loaded_library.cpp
  common/plan_cache.cpp
  common/reduce_tensor.cpp
  common/status.cpp)
target_include_directories(dynreduce_compat PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(dynreduce_compat PUBLIC fmt::fmt ${CMAKE_DL_LIBS})

add_library(dynreduce_miopen_calls OBJECT miopen/objects.cpp miopen/reductions.cpp)
target_include_directories(dynreduce_miopen_calls PUBLIC include)
target_link_libraries(dynreduce_miopen_calls PUBLIC dynreduce_compat)

function(dynreduce_add_replacement name)
  set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
  add_library(${name} SHARED ${ARGN})
  target_link_libraries(${name} PRIVATE dynreduce_compat dynreduce)
  target_link_options(${name} PRIVATE LINKER:--version-script=${exports})
  # They lie beside libdynreduce.so, both in the build and once installed.
  set_target_properties(${name} PROPERTIES LINK_DEPENDS ${exports}
    SOVERSION ${PROJECT_VERSION_MAJOR}
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
    BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $ORIGIN INSTALL_RPATH_USE_LINK_PATH ON)
endfunction()

dynreduce_add_replacement(dynreduce_miopen miopen/own_descriptors.cpp miopen/own_handles.cpp)
target_link_libraries(dynreduce_miopen PRIVATE dynreduce_miopen_calls)
target_include_directories(dynreduce_miopen PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)

dynreduce_add_replacement(dynreduce_miopen_preload miopen/real_objects.cpp)
target_link_libraries(dynreduce_miopen_preload PRIVATE dynreduce_miopen_calls)

dynreduce_add_replacement(dynreduce_cudnn cudnn/reductions.cpp)

if(DYNREDUCE_INSTALL)
  include(GNUInstallDirs)
  install(TARGETS dynreduce_miopen dynreduce_miopen_preload dynreduce_cudnn)
  # Off the compiler's path, where it would hide AMD's header.
  install(DIRECTORY include/miopen DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/dynreduce/compat)
endif()
