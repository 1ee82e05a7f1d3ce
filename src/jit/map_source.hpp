#pragma once

#include <string>

#include "core/computation.hpp"

namespace dynreduce {

/// Declares `Mapping`, from which kernel_templates/maps/mapper.h makes a transform's Mapper.
std::string mapping_source(const Computation& computation);

/// Declares `Saved`, which has the numbers of a backward function's arrays.
std::string saved_arrays_source(const Computation& computation);

}  // namespace dynreduce
