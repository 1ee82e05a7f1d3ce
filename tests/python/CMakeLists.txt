# The script makes builds of its own, so it would test nothing new in a tree with sanitizers.
if(DYNREDUCE_SANITIZERS)
  return()
endif()

add_test(NAME python_package COMMAND ${PROJECT_SOURCE_DIR}/scripts/test-python.sh)
set(settings PYTHON=${Python3_EXECUTABLE}
    CMAKE_ARGS=-DDYNREDUCE_WARNINGS_AS_ERRORS=${DYNREDUCE_WARNINGS_AS_ERRORS})
# The cost makes this long test start first.
set_tests_properties(python_package PROPERTIES ENVIRONMENT "${test_environment};${settings}" COST 1000)
