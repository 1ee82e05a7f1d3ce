# Never installed: on the PATH it would hide AMD's program.
add_executable(MIOpenDriver commands.cpp lines.cpp main.cpp)
target_link_libraries(MIOpenDriver PRIVATE dynreduce_driver dynreduce_engine)
set_target_properties(MIOpenDriver PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/host/driver_online)
