find_package(nlohmann_json REQUIRED)

# The one door from our programs and the Python module into the engine. It is neither installed nor promised.
add_library(dynreduce_tooling STATIC
  candidates.cpp
  coverage.cpp
  device_resources.cpp
  emit.cpp
  explain.cpp
  kernels.cpp
  plans.cpp
  record_plan.cpp
  survey.cpp)
target_link_libraries(dynreduce_tooling PUBLIC dynreduce_engine PRIVATE nlohmann_json::nlohmann_json)
