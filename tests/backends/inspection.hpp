// What a reader of a kernel's machine code would look for, as checks.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "backend/backend.hpp"
#include "core/signature.hpp"

namespace dynreduce::test {

/// What the plan takes for granted of a kernel.
struct Assumptions {
  DeviceInfo device;
  /// Without the launch's sizes, which follow on AMD. Nothing if it is not known.
  std::optional<std::size_t> argument_bytes{};
  /// The registers by which the planner counts the threads that fit. 0 if it does not count them.
  int registers = 0;
  /// What a thread loads before it first waits, in loads of `load_bytes`. 0 there allows any size.
  int bytes_in_flight = 0;
  int load_bytes = 0;
};

/// `geometry_bytes` is what a launch of the kernel passes, if one is at hand.
Assumptions assumptions_about(const Signature& signature,
                              std::optional<std::size_t> geometry_bytes);

/// From the name of each check that fails to what it found.
using Faults = std::map<std::string, std::string>;

Faults faults_in(const Binary& binary, const Compiler& compiler, const Assumptions& assumed);

}  // namespace dynreduce::test
