// What differs between HIP on AMD's platform and on NVIDIA's. A build has one of the two.
#pragma once

#include "backend/backend.hpp"
#include "backend/hip/hip_api.hpp"

namespace dynreduce::hip {

/// False where loading the runtime would only waste time.
bool may_have_device();

/// Fills the table's calls.
Runtime load_runtime();

/// The bare name of a device's target.
std::string target_of(int ordinal);

/// Null unless the platform has this target and it is not one of AMD's.
std::unique_ptr<Compiler> make_foreign_compiler(const std::string& target);

}  // namespace dynreduce::hip
