target_sources(dynreduce_engine PRIVATE
  cpu_compiler.cpp
  cpu_device.cpp
  cpu_targets.cpp
  host_compiler.cpp
  private_folder.cpp
  shared_object.cpp
  thread_pool.cpp)
