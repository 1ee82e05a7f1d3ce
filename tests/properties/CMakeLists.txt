dynreduce_add_gtest(property_tests
  SOURCES kernel_count_test.cpp large_test.cpp property_test.cpp random_test.cpp reference_test.cpp
          reproducible_test.cpp ../simulation/simulation_test.cpp
  LIBRARIES dynreduce_test_support dynreduce_simulation)
