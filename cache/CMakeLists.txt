find_package(SQLite3 REQUIRED)

target_sources(dynreduce_engine PRIVATE
  compression.cpp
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
# Only compressed databases, such as the wheel's, need Zstandard.
find_path(ZSTD_INCLUDE_DIR zdict.h)
find_library(ZSTD_LIBRARY zstd)
if(ZSTD_INCLUDE_DIR AND ZSTD_LIBRARY)
  target_link_libraries(dynreduce_engine PRIVATE ${ZSTD_LIBRARY})
  target_include_directories(dynreduce_engine PRIVATE ${ZSTD_INCLUDE_DIR})
  set_source_files_properties(compression.cpp TARGET_DIRECTORY dynreduce_engine
                              PROPERTIES COMPILE_DEFINITIONS DYNREDUCE_HAS_ZSTD=1)
endif()
if(DYNREDUCE_SANITIZERS)
  # Unoptimised, hashing the kernels' text would take most of the tests' time.
  set_source_files_properties(sha256.cpp TARGET_DIRECTORY dynreduce_engine
                              PROPERTIES COMPILE_OPTIONS -O2 SKIP_UNITY_BUILD_INCLUSION ON)
endif()
