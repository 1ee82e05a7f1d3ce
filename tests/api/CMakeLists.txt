dynreduce_add_gtest(api_tests
  SOURCES allocation_test.cpp buffer_refusals_test.cpp c_api_test.cpp c_growth_test.cpp
          operands_test.cpp overlap_test.cpp problem_refusals_test.cpp range_test.cpp
          segments_test.cpp states_test.cpp transform_refusals_test.cpp transforms_test.cpp
          typed_buffers_test.cpp user_operations_test.cpp)
# C structs are written with only the members that matter.
target_compile_options(api_tests PRIVATE -Wno-missing-field-initializers)
# Their buffers are on the stack, which has guards only in instrumented code. They also run the
# inline code of the public headers.
set_target_properties(api_tests PROPERTIES UNSANITIZED OFF)
