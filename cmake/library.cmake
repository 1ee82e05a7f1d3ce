# The shared library that users link.

add_library(dynreduce SHARED)
add_library(dynreduce::dynreduce ALIAS dynreduce)
target_link_libraries(dynreduce PRIVATE dynreduce_engine)
target_include_directories(dynreduce PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_features(dynreduce PUBLIC cxx_std_20)

configure_file(cmake/exports.map.in exports.map @ONLY)
target_link_options(dynreduce PRIVATE LINKER:--version-script=${PROJECT_BINARY_DIR}/exports.map)
set_target_properties(dynreduce PROPERTIES
  LINK_DEPENDS ${PROJECT_BINARY_DIR}/exports.map
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR})
