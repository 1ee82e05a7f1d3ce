find_package(nlohmann_json REQUIRED)

# What only our programs and tests need. It is neither installed nor promised.
add_library(dynreduce_tooling STATIC
  candidates.cpp
  device_resources.cpp
  emit.cpp
  explain.cpp)
target_link_libraries(dynreduce_tooling PUBLIC dynreduce_engine PRIVATE nlohmann_json::nlohmann_json)
