if(NOT TARGET dynreduce_bench)
  add_test(NAME bench_tests COMMAND ${CMAKE_COMMAND} -E echo "libcsv is missing, so the benchmark is not built")
  set_tests_properties(bench_tests PROPERTIES SKIP_RETURN_CODE 0)
  return()
endif()

dynreduce_add_gtest(bench_tests SOURCES calibration_test.cpp cases_test.cpp rig_test.cpp
                    LIBRARIES dynreduce_bench dynreduce_simulation)
dynreduce_add_pytest(bench_programs .)
