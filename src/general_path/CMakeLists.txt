target_sources(dynreduce_engine PRIVATE
  pass.cpp
  program.cpp
  reader.cpp
  record_steps.cpp
  tally.cpp
  task.cpp)

# The kernels' templates set the compiler's options for the rest of their file, so the loops never
# share one with the engine.
add_library(dynreduce_general_loops STATIC
  loops/extremes.cpp
  loops/lines.cpp
  loops/logic.cpp
  loops/routines.cpp
  loops/sums.cpp
  loops/variances.cpp
  loops/products.cpp
  loops/results.cpp
  loops/backward.cpp
  loops/logsumexp.cpp
  loops/weighted.cpp)
set_target_properties(dynreduce_general_loops PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 4
                                                         UNSANITIZED ON)
target_include_directories(dynreduce_general_loops PRIVATE
  ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
# As for kernels that are compiled at run time, whatever the build's type and flags. With
# contraction or fast maths, reproducible mode would lose its bits.
target_compile_options(dynreduce_general_loops PRIVATE
  -O2 -g0 -ftree-vectorize -fno-fast-math -ffp-contract=off -fno-math-errno -fno-trapping-math
  -fno-strict-aliasing -fno-delete-null-pointer-checks -fno-lto -fno-sanitize=all
  -Wno-missing-field-initializers
  "$<$<CXX_COMPILER_ID:Clang>:-Wno-pass-failed;-Wno-bitwise-instead-of-logical>")
target_link_libraries(dynreduce_general_loops PRIVATE fmt::fmt)
target_link_libraries(dynreduce_engine PUBLIC dynreduce_general_loops)
