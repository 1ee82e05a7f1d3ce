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
