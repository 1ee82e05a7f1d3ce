find_package(GTest)
if(NOT GTest_FOUND)
  message(WARNING "GoogleTest is missing, so no test is built. scripts/test.sh installs it.")
  return()
endif()
find_package(Python3 COMPONENTS Interpreter)

# Tests share one kernel database in the build tree, and never touch the user's.
set(DYNREDUCE_TEST_CACHE ${PROJECT_BINARY_DIR}/test-kernels/kernels.db CACHE FILEPATH
    "The kernel database that the tests share")
set(test_environment DYNREDUCE_CACHE=${DYNREDUCE_TEST_CACHE} DYNREDUCE_BUILD_DIR=${PROJECT_BINARY_DIR})

include(GoogleTest)

function(dynreduce_add_gtest name)
  cmake_parse_arguments(PARSE_ARGV 1 test "" "" "SOURCES;LIBRARIES")
  add_executable(${name} ${test_SOURCES})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(${name} PRIVATE dynreduce_engine ${test_LIBRARIES} GTest::gtest_main)
  # Optimising the test bodies would only lengthen the build.
  target_compile_options(${name} PRIVATE -O0)
  # So would instrumenting them. The engine's objects are linked first, so its instrumented copy of
  # an inline function is the one that runs.
  set_target_properties(${name} PROPERTIES UNSANITIZED ON)
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
                       PROPERTIES ENVIRONMENT DYNREDUCE_CACHE=${DYNREDUCE_TEST_CACHE})
endfunction()

function(dynreduce_add_pytest name path)
  add_test(NAME ${name} COMMAND ${Python3_EXECUTABLE} -m pytest -q -rs -p no:cacheprovider ${path}
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${test_environment}")
endfunction()

file(GLOB test_lists CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(test_list IN LISTS test_lists)
  cmake_path(GET test_list PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
