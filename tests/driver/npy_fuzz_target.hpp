#pragma once

#include <string>

namespace dynreduce::driver {

/// Reads a .npy file's bytes to the end, and says whether they were accepted. It throws only if the
/// reader breaks one of its promises.
bool npy_is_accepted(std::string bytes);

}  // namespace dynreduce::driver
