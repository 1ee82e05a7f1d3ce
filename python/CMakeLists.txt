# The Python package. pip installs the component "python", and copies the .py files itself.

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(dynreduce_python NOMINSIZE NB_SUPPRESS_WARNINGS NB_DOMAIN dynreduce
  native/aten_kernel.cpp
  native/call_key.cpp
  native/exchange.cpp
  native/list_view.cpp
  native/memory.cpp
  native/module.cpp
  native/recipe.cpp
  native/repeats.cpp
  native/tensors.cpp
  native/torch_bindings.cpp
  native/unlocked.cpp
  native/view.cpp)
target_link_libraries(dynreduce_python PRIVATE dynreduce_tooling dynreduce_engine)
target_compile_definitions(dynreduce_python PRIVATE DYNREDUCE_VERSION="${PROJECT_VERSION}")
set_target_properties(dynreduce_python PROPERTIES OUTPUT_NAME _native)

install(TARGETS dynreduce_python DESTINATION dynreduce COMPONENT python EXCLUDE_FROM_ALL)
install(TARGETS reduce_driver_online dynreduce-cache
        DESTINATION dynreduce/bin COMPONENT python EXCLUDE_FROM_ALL)
