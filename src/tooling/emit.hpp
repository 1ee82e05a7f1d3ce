// A plan as files, for a program that loads and launches the kernels itself. It needs no device.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "backend/backend.hpp"
#include "core/reduction.hpp"

namespace dynreduce {

struct EmittedFile {
  std::string name;
  std::vector<std::byte> content;
};

/// The device to plan for, so that a grid, a block and a shared size describe each launch in full.
DeviceInfo with_plain_launches(DeviceInfo device);

/// Each launch's .src and .bin, and launches.json, in whose arguments every pointer is null.
/// Of the outputs, one for each operation, only the scales matter.
std::vector<EmittedFile> emit(const Reduction& reduction, const Schedule& schedule,
                              std::span<const Output> outputs, const Compiler& compiler);

}  // namespace dynreduce
