cmake_minimum_required(VERSION 3.22)
project(dynreduce VERSION 0.2.0 LANGUAGES C CXX)

include(cmake/settings.cmake)

find_package(Threads REQUIRED)
find_package(fmt REQUIRED)

# The whole engine. Our programs and tests link it directly; users get the shared library.
add_library(dynreduce_engine OBJECT)
target_include_directories(dynreduce_engine PUBLIC include src .)
target_link_libraries(dynreduce_engine PUBLIC fmt::fmt Threads::Threads ${CMAKE_DL_LIBS})

file(GLOB_RECURSE kernel_templates CONFIGURE_DEPENDS kernel_templates/*.h)
add_custom_command(
  OUTPUT template_files.cpp
  COMMAND ${CMAKE_COMMAND} -DFOLDER=${PROJECT_SOURCE_DIR}/kernel_templates
          -DOUTPUT=template_files.cpp -P ${PROJECT_SOURCE_DIR}/cmake/embed_templates.cmake
  DEPENDS ${kernel_templates} cmake/embed_templates.cmake
  VERBATIM)
target_sources(dynreduce_engine PRIVATE template_files.cpp)

add_subdirectory(cache)
add_subdirectory(src)
include(cmake/library.cmake)

if(DYNREDUCE_BUILD_PROGRAMS)
  add_subdirectory(src/tooling)
  add_subdirectory(host/reference)
  add_subdirectory(host/driver_online)
  add_subdirectory(host/bench)
  add_subdirectory(host/cache_tool)
  add_subdirectory(compat)
endif()
if(DYNREDUCE_BUILD_PYTHON)
  add_subdirectory(python)
endif()
if(DYNREDUCE_INSTALL)
  include(cmake/install.cmake)
endif()

# The tests need the programs.
if(DYNREDUCE_BUILD_TESTS AND DYNREDUCE_BUILD_PROGRAMS)
  enable_testing()
  add_subdirectory(tests)
endif()
