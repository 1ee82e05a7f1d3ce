#pragma once

#include "backend/backend.hpp"

namespace dynreduce {

/// Throws Kind::unavailable, naming what is missing, instead of returning 0.
int hip_device_count();

std::unique_ptr<Device> open_hip_device(int ordinal);

/// Throws Kind::unavailable if hipRTC is not installed.
std::vector<std::string> hiprtc_targets();

std::unique_ptr<Compiler> make_hip_compiler(const std::string& target);

}  // namespace dynreduce
