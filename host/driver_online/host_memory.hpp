#pragma once

#include <cstdint>
#include <string>

namespace dynreduce::driver {

/// The bytes that this process can still fill, by the system's count and within its control groups.
/// Linux grants larger allocations, and kills the process when it touches them.
/// `root` is the folder that holds proc/ and sys/.
std::uint64_t available_host_bytes(const std::string& root = "");

}  // namespace dynreduce::driver
