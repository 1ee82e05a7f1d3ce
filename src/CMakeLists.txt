target_sources(dynreduce_engine PRIVATE
  api/argument_block.cpp
  api/buffer_checks.cpp
  api/engine.cpp
  api/plan.cpp
  core/computation.cpp
  core/footprint.cpp
  core/reduction.cpp
  core/signature.cpp
  core/type_info.cpp
  core/warn.cpp
  plan/layout.cpp
  plan/planner.cpp)
add_subdirectory(tooling)
add_subdirectory(backend/cpu)
