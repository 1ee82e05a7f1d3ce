# Unlike the other tests, these link the shared library, as an application does.
add_executable(embedding_tests
  application.cpp cuda_context_test.cpp memory_test.cpp threads_test.cpp)
target_link_libraries(embedding_tests PRIVATE dynreduce::dynreduce GTest::gtest_main ${CMAKE_DL_LIBS})
target_compile_options(embedding_tests PRIVATE -O0)
set_target_properties(embedding_tests PROPERTIES BUILD_RPATH_USE_ORIGIN ON)
gtest_discover_tests(embedding_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES
                     PROPERTIES ENVIRONMENT DYNREDUCE_CACHE=${DYNREDUCE_TEST_CACHE})

# For clang-tidy and test_mpi.py. test_installed.py builds them all against an installed copy.
add_subdirectory(${PROJECT_SOURCE_DIR}/examples examples EXCLUDE_FROM_ALL)

# MPI's libraries do not free all that they allocate, which the sanitizers would report.
if(NOT DYNREDUCE_SANITIZERS)
  if(TARGET mpi_columns)
    add_dependencies(embedding_tests mpi_columns)
  endif()
  dynreduce_add_pytest(embedding_mpi test_mpi.py)
endif()

# These build programs of their own, which could not load a sanitized library.
if(DYNREDUCE_INSTALL AND NOT DYNREDUCE_SANITIZERS)
  dynreduce_add_pytest(embedding_installed test_installed.py)
  dynreduce_add_pytest(embedding_subproject test_subproject.py)
endif()
