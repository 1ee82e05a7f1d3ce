dynreduce_add_gtest(driver_tests SOURCES driver_parts_test.cpp npy_fuzz_target.cpp
                    LIBRARIES dynreduce_driver)

file(GLOB test_files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} test_*.py)
foreach(test_file IN LISTS test_files)
  string(REGEX REPLACE "^test_(.*)\\.py$" "\\1" name ${test_file})
  dynreduce_add_pytest(${name} ${test_file})
endforeach()
