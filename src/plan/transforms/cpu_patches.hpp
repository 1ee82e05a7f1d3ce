// Lays out the patches of kernel_templates/cpu/transforms/geometry.h.
#pragma once

#include <cstdint>
#include <vector>

#include "kernel_templates/cpu/transforms/geometry.h"
#include "plan/transforms/map_geometry.hpp"

namespace dynreduce::transforms {

struct Patches {
  explicit Patches(const Request& request);

  /// Appends a SpanMapGeometry.
  void append_to(std::vector<std::uint64_t>& words, const Request& request) const;

  /// Their items leave out the inner axis.
  Walks walks;
  kernels::cpu::PatchGeometry geometry{};
};

/// For one core, on elements that are in its cache.
double mapping_us(const Request& request);

/// Of the input, counting a broadcast element each time that it is met.
i64 input_bytes(const Reduction& reduction);

}  // namespace dynreduce::transforms
