find_package(SQLite3 REQUIRED)

target_sources(dynreduce_engine PRIVATE
  database.cpp
  files.cpp
  patience.cpp
  settings.cpp
  sha256.cpp
  sqlite.cpp)
# CMake 4.3 renamed the target, and warns about the earlier name.
if(TARGET SQLite3::SQLite3)
  target_link_libraries(dynreduce_engine PRIVATE SQLite3::SQLite3)
else()
  target_link_libraries(dynreduce_engine PRIVATE SQLite::SQLite3)
endif()
if(DYNREDUCE_SANITIZERS)
  # Unoptimised, hashing the kernels' text would take most of the tests' time.
  set_source_files_properties(sha256.cpp TARGET_DIRECTORY dynreduce_engine
                              PROPERTIES COMPILE_OPTIONS -O2 SKIP_UNITY_BUILD_INCLUSION ON)
endif()

if(NOT DYNREDUCE_BUILD_PROGRAMS)
  return()
endif()
find_package(CLI11 REQUIRED)

add_library(dynreduce_cache_commands STATIC
  tool/build.cpp
  tool/coverage.cpp
  tool/maintain.cpp
  tool/named_file.cpp)
target_link_libraries(dynreduce_cache_commands PUBLIC dynreduce_engine)

add_executable(dynreduce-cache tool/main.cpp)
target_link_libraries(dynreduce-cache PRIVATE dynreduce_cache_commands dynreduce_engine CLI11::CLI11)
# Nearly all of this file is CLI11, which is slow to optimise and runs once.
set_source_files_properties(tool/main.cpp PROPERTIES COMPILE_OPTIONS -O0)
