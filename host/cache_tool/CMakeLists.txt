find_package(CLI11 REQUIRED)

add_library(dynreduce_cache_commands STATIC build.cpp maintain.cpp named_file.cpp)
target_link_libraries(dynreduce_cache_commands PUBLIC dynreduce_tooling)

add_executable(dynreduce-cache main.cpp)
target_link_libraries(dynreduce-cache PRIVATE dynreduce_cache_commands dynreduce_engine CLI11::CLI11)
set_target_properties(dynreduce-cache PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/cache)
# Nearly all of this file is CLI11, which is slow to optimise and runs once.
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O0)
