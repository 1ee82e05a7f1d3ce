target_sources(dynreduce_engine PRIVATE
  cpu_compiler.cpp
  cpu_device.cpp
  cpu_kernel.cpp
  cpu_targets.cpp
  host_compiler.cpp
  janitor.cpp
  private_folder.cpp
  shared_object.cpp
  spawn.cpp
  thread_limit.cpp
  thread_pool.cpp)
