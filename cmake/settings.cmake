# Options, and the compiler flags of everything in this project.

option(DYNREDUCE_BUILD_PROGRAMS "Build the programs beside the library" ${PROJECT_IS_TOP_LEVEL})
option(DYNREDUCE_INSTALL "Give `cmake --install` our files" ${PROJECT_IS_TOP_LEVEL})
option(DYNREDUCE_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(DYNREDUCE_BUILD_PYTHON "Build the Python package, which needs nanobind" OFF)
option(DYNREDUCE_WARNINGS_AS_ERRORS "Treat compiler warnings as errors" OFF)
set(DYNREDUCE_SANITIZERS "" CACHE STRING "Sanitizers to build with, such as address,undefined")
set(DYNREDUCE_SANITIZER_FLAGS "" CACHE STRING "Further flags for the code that they instrument")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The build type" FORCE)
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
if(PROJECT_IS_TOP_LEVEL)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
endif()

# -O3 takes longer to compile and gains nothing here: the hot loops are in the kernels.
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")

add_compile_options(-Wall -Wextra)
if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  # There every processor can fuse a multiplication with an addition, and the compilers then do. The
  # planner's estimates and the tests' data must round as they do on x86.
  add_compile_options(-ffp-contract=off)
endif()
if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  # GCC would note each argument that it has passed otherwise since release 10.
  add_compile_options(-Wno-psabi)
endif()
if(CMAKE_UNITY_BUILD AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # GCC takes the included sources for headers.
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-Wno-subobject-linkage>)
endif()
if(DYNREDUCE_WARNINGS_AS_ERRORS)
  add_compile_options(-Werror)
endif()
if(DYNREDUCE_SANITIZERS)
  # A target with the property UNSANITIZED is compiled as in a plain build, so ccache may have it.
  set(flags -fsanitize=${DYNREDUCE_SANITIZERS} -fno-sanitize-recover=all -fno-omit-frame-pointer
      ${DYNREDUCE_SANITIZER_FLAGS})
  add_compile_options("$<$<NOT:$<BOOL:$<TARGET_PROPERTY:UNSANITIZED>>>:${flags}>")
  add_link_options(-fsanitize=${DYNREDUCE_SANITIZERS})
endif()
