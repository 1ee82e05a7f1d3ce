// Checks what a transform asks for, and parts its reduction from its map.
#pragma once

#include <cstdint>

#include "core/computation.hpp"
#include "core/function_table.hpp"

namespace dynreduce {

/// computation_of, for a problem that has a transform.
Computation computation_of_transform(const Problem& problem);

/// Whether a transform's array is needed before the map. Inputs are not, unless an operation has a
/// text or sums a backward function's products.
bool reduction_reads(const Computation& computation, std::size_t array);

/// The computation without its map, and without the arrays that only the map reads.
Computation reducing_part(const Computation& computation);

inline bool takes_targets(const Problem& problem) {
  return problem.transform && !row_of(problem.transform->function).maps_elements;
}
inline bool takes_targets(const Computation& computation) {
  return computation.map && !row_of(computation.map->function).maps_elements;
}

/// The bits of a built-in function's one parameter: the root of eps, or the index to ignore.
std::uint64_t setting_of(const Transform& transform, const Computation& computation);

}  // namespace dynreduce
