dynreduce_add_gtest(cache_tests
  SOURCES built_database_test.cpp database_test.cpp fixture.cpp kernel_store_test.cpp
          process_test.cpp stored_calibration_test.cpp trouble_test.cpp unloading_test.cpp warm_test.cpp
  LIBRARIES dynreduce_cache_commands dynreduce_test_support)
dynreduce_add_pytest(cache_jobs test_cache_jobs.py)
dynreduce_add_pytest(cache_tool test_cache_tool.py)
