# The library's users need none of its dependencies' headers, so there is nothing else to find.
include("${CMAKE_CURRENT_LIST_DIR}/dynreduce-targets.cmake")
