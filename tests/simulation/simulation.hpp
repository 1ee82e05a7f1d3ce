// GPU kernels on the host: the same source, with each thread as a fiber.
//
// Kernels are compiled with the address sanitizer's instrumentation, in the form that calls a
// function for every load and store. The simulation answers those calls itself, since it knows each
// buffer to the byte and each thread's barriers. So one binary serves plain and sanitized builds.
//
// A launch throws Kind::device_failed for whatever a GPU forbids, even if a GPU would hide it.
#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "backend/backend.hpp"

namespace dynreduce::simulation {

std::unique_ptr<Device> open_simulated_device(const DeviceInfo& info);
std::unique_ptr<Compiler> make_simulation_compiler(const DeviceInfo& info);

/// An engine of those two.
Engine simulated_engine(const DeviceInfo& info);

/// Throws Kind::device_failed if the GPU would refuse the launch.
void check_launch_shape(const LaunchShape& shape, const DeviceInfo& device);

/// Lets kernels read these bytes of an allocation and touch it in no other way. It does nothing
/// unless the device is simulated.
void confine_to_reading(Device& device, std::span<const std::byte> bytes);

}  // namespace dynreduce::simulation
