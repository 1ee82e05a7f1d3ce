# Kernels include no file, so the platform's text is embedded.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS platform.h intrinsics.h)
file(READ platform.h platform)
file(READ intrinsics.h intrinsics)
string(REPLACE "#include \"simulation/intrinsics.h\"" "${intrinsics}" platform "${platform}")
file(CONFIGURE OUTPUT simulation_platform.inc CONTENT "R\"platform(@platform@)platform\"" @ONLY)

add_library(dynreduce_simulation OBJECT
  cluster.cpp compiler.cpp device.cpp fiber.cpp intrinsics.cpp shared_memory.cpp)
target_include_directories(dynreduce_simulation PUBLIC .. PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(dynreduce_simulation PUBLIC dynreduce_engine)
# The sanitizers' run time cannot follow a switch of stacks, and each kernel's access comes here.
target_compile_options(dynreduce_simulation PRIVATE -O2 -fno-sanitize=all -fcf-protection=none)
set_target_properties(dynreduce_simulation PROPERTIES UNSANITIZED ON)
# Kernels find the simulation's functions in the program that loads them.
target_link_options(dynreduce_simulation INTERFACE -rdynamic)
