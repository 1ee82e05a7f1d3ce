#pragma once

#include "backend/backend.hpp"

namespace dynreduce {

/// Throws Kind::unavailable, naming what is missing, instead of returning 0.
int cuda_device_count();

std::unique_ptr<Device> open_cuda_device(int ordinal);

std::unique_ptr<Compiler> make_cuda_compiler(const std::string& target);

/// NVRTC's options for an architecture such as sm_90 or compute_90.
std::vector<std::string> nvrtc_options(const std::string& architecture);

}  // namespace dynreduce
