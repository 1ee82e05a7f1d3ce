find_path(DYNREDUCE_CSV_INCLUDE csv.h)
find_library(DYNREDUCE_CSV_LIBRARY csv)
if(NOT DYNREDUCE_CSV_INCLUDE OR NOT DYNREDUCE_CSV_LIBRARY)
  message(NOTICE "libcsv is missing, so dynreduce-bench is not built. scripts/bench.sh installs it.")
  return()
endif()

# The program carries its cases and its kernels' text, so it runs from anywhere.
foreach(file IN ITEMS cases.csv kernels/arguments.h kernels/fill.h kernels/floor.h kernels/neighbour.h)
  cmake_path(GET file STEM name)
  file(READ ${file} text)
  string(REGEX REPLACE "#pragma once\n|#include \"host/[^\n]*\n" "" ${name} "${text}")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
endforeach()
configure_file(embedded.cpp.in embedded.cpp @ONLY)

add_library(dynreduce_bench STATIC
  ${CMAKE_CURRENT_BINARY_DIR}/embedded.cpp
  calibration/calibrate.cpp
  calibration/fit.cpp
  cases/cases.cpp
  cases/csv_reader.cpp
  cases/operands.cpp
  cases/ragged.cpp
  cases/random_cases.cpp
  cases/random_ragged.cpp
  cases/random_shapes.cpp
  cases/transforms.cpp
  csv.cpp
  modes/choices.cpp
  modes/host_costs.cpp
  modes/measure.cpp
  modes/tune.cpp
  timing/floor.cpp
  timing/kernel_set.cpp
  timing/random_data.cpp
  timing/rig.cpp
  timing/runs.cpp
  timing/verification.cpp)
target_link_libraries(dynreduce_bench PUBLIC dynreduce_reference dynreduce_tooling
                      PRIVATE ${DYNREDUCE_CSV_LIBRARY})
target_include_directories(dynreduce_bench SYSTEM PRIVATE ${DYNREDUCE_CSV_INCLUDE})

find_package(CLI11 REQUIRED)
add_executable(dynreduce-bench main.cpp)
target_link_libraries(dynreduce-bench PRIVATE dynreduce_bench dynreduce_engine CLI11::CLI11)
# It only reads the command line, and CLI11 takes long to optimise or instrument.
target_compile_options(dynreduce-bench PRIVATE -O0)
set_target_properties(dynreduce-bench PROPERTIES UNSANITIZED ON)
