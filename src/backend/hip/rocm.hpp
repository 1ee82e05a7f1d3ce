// Where ROCm's libraries are.
#pragma once

#include "backend/vendor_library.hpp"

namespace dynreduce::hip {

/// Each throws Kind::unavailable for as long as the library is not found.
const VendorLibrary& runtime_library();
const VendorLibrary& hiprtc_library();
const VendorLibrary& comgr_library();

}  // namespace dynreduce::hip
