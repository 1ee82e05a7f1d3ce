dynreduce_add_gtest(cpu_tests
  SOURCES cpu_compiler_test.cpp cpu_kernels_test.cpp cpu_sieve_test.cpp cpu_solvers_test.cpp
          cpu_transforms_test.cpp interruption_test.cpp no_compiler_test.cpp thread_limit_test.cpp
          thread_pool_test.cpp
  LIBRARIES dynreduce_test_support)
