# The Python package. pip installs the component "python", and copies the .py files itself.

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

# The stable ABI takes effect only where pip asks for it, which is from Python 3.12 on.
nanobind_add_module(dynreduce_python STABLE_ABI NOMINSIZE NB_SUPPRESS_WARNINGS NB_DOMAIN dynreduce
  native/aten_kernel.cpp
  native/call_key.cpp
  native/exchange.cpp
  native/list_view.cpp
  native/memory.cpp
  native/module.cpp
  native/ndarrays.cpp
  native/pytorch_threads.cpp
  native/recipe.cpp
  native/repeats.cpp
  native/tensors.cpp
  native/torch_bindings.cpp
  native/unlocked.cpp
  native/view.cpp
  native/warm_bindings.cpp)
target_link_libraries(dynreduce_python PRIVATE dynreduce_tooling dynreduce_engine)
target_compile_definitions(dynreduce_python PRIVATE DYNREDUCE_VERSION="${PROJECT_VERSION}")
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/native/exports.map)
target_link_options(dynreduce_python PRIVATE LINKER:--version-script=${exports})
set_target_properties(dynreduce_python PROPERTIES OUTPUT_NAME _native LINK_DEPENDS ${exports})

install(TARGETS dynreduce_python DESTINATION dynreduce COMPONENT python EXCLUDE_FROM_ALL)
install(TARGETS reduce_driver_online dynreduce-cache
        DESTINATION dynreduce/bin COMPONENT python EXCLUDE_FROM_ALL)
