# scripts/test-aarch64.sh runs it.
add_executable(result_digests digests.cpp)
target_link_libraries(result_digests PRIVATE dynreduce)
target_compile_options(result_digests PRIVATE -O0)
set_target_properties(result_digests PROPERTIES UNSANITIZED ON)
