# Another project, which takes dynreduce in and checks that it behaves as a guest.
cmake_minimum_required(VERSION 3.22)
project(parent LANGUAGES CXX)

get_cmake_property(cached_before CACHE_VARIABLES)
foreach(name IN LISTS cached_before)
  set(before_${name} "${${name}}")
endforeach()

if(FETCH)
  include(FetchContent)
  FetchContent_Declare(dynreduce SOURCE_DIR ${CHECKOUT})
  FetchContent_MakeAvailable(dynreduce)
else()
  # Where FetchContent puts it, so that one build serves both.
  add_subdirectory(${CHECKOUT} _deps/dynreduce-build)
endif()

foreach(name IN LISTS cached_before)
  if(NOT "${${name}}" STREQUAL "${before_${name}}")
    message(SEND_ERROR "${name} was changed to '${${name}}'")
  endif()
endforeach()
foreach(name IN ITEMS BUILD_SHARED_LIBS BUILD_TESTING CMAKE_CXX_STANDARD CMAKE_INSTALL_LIBDIR
                      CMAKE_POSITION_INDEPENDENT_CODE CMAKE_CXX_VISIBILITY_PRESET)
  if(DEFINED ${name})
    message(SEND_ERROR "${name} was set")
  endif()
endforeach()

find_package(GTest REQUIRED)
add_executable(threads ../application.cpp ../threads_test.cpp)
target_link_libraries(threads PRIVATE dynreduce::dynreduce GTest::gtest_main ${CMAKE_DL_LIBS})
