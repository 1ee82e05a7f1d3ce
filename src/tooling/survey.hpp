#pragma once

#include <string>

namespace dynreduce {

/// Lines for people: the devices, compilers, databases and threads that this process finds, and why
/// it passes over any. It compiles one kernel for each kind of device, and stores nothing.
std::string survey();

}  // namespace dynreduce
