dynreduce_add_gtest(property_tests
  SOURCES general_path_test.cpp large_test.cpp operands_test.cpp planning_test.cpp
          property_test.cpp random_test.cpp range_test.cpp reference_test.cpp
          reproducible_test.cpp sharding.cpp states_decoder.cpp states_format_test.cpp
          states_test.cpp user_operations_test.cpp ../simulation/simulation_test.cpp
  LIBRARIES dynreduce_test_support dynreduce_simulation)

dynreduce_add_gtest(transform_tests
  SOURCES property_test.cpp transform_backward_test.cpp transform_cases.cpp
          transform_planning_test.cpp transform_random_test.cpp
          transform_reference_test.cpp transform_reproducible_test.cpp
  LIBRARIES dynreduce_test_support dynreduce_simulation)

dynreduce_add_gtest(ragged_tests
  SOURCES property_test.cpp ragged_faults_test.cpp ragged_lengths_test.cpp
          ragged_plain_sums_test.cpp ragged_random_test.cpp ragged_range_test.cpp
          ragged_variance_test.cpp
  LIBRARIES dynreduce_test_support dynreduce_simulation)
