# Whoever links this also links the engine or the library, for the functions of the public API.
add_library(dynreduce_reference STATIC
  backward_rules.cpp elements.cpp expectation.cpp expression_rule.cpp function_rules.cpp judge.cpp
  ledger.cpp ragged.cpp real_tallies.cpp rows.cpp tiles.cpp transforms.cpp verify.cpp
  weighted_tallies.cpp whole_tallies.cpp)
target_include_directories(dynreduce_reference PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(dynreduce_reference PRIVATE fmt::fmt Threads::Threads)
set(optimisation -O2)
if(DYNREDUCE_SANITIZERS)
  # Instrumented, -O2 takes twice as long to compile, and runs little quicker.
  set(optimisation -O1)
endif()
target_compile_options(dynreduce_reference PRIVATE ${optimisation} -ffp-contract=off -fno-math-errno)
