add_library(dynreduce_test_support STATIC
  backward_problems.cpp host_tensor.cpp placed_trial.cpp problems.cpp ragged_problems.cpp rig.cpp
  transform_problems.cpp transform_trial.cpp trial.cpp values.cpp)
target_link_libraries(dynreduce_test_support
  PUBLIC dynreduce_simulation dynreduce_tooling dynreduce_reference)
target_compile_options(dynreduce_test_support PRIVATE -O1)
set_target_properties(dynreduce_test_support PROPERTIES UNSANITIZED ON)
