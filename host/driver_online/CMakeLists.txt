find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

# What any driver program needs: flags, data, files, running, timing and verifying.
add_library(dynreduce_driver STATIC
  command_line.cpp
  host_memory.cpp
  npy_header.cpp
  npy_reader.cpp
  output_files.cpp
  program.cpp
  provisional_paths.cpp
  sources.cpp
  workload.cpp)
target_link_libraries(dynreduce_driver PUBLIC dynreduce_tooling dynreduce_reference PRIVATE CLI11::CLI11)

add_executable(reduce_driver_online
  online/main.cpp
  online/problem_flags.cpp
  online/report.cpp
  online/request.cpp
  online/result_files.cpp)
target_link_libraries(reduce_driver_online PRIVATE dynreduce_driver dynreduce_engine
                      nlohmann_json::nlohmann_json)

add_subdirectory(miopen)
