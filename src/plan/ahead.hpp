// Which kernels to compile before any shape is known.
#pragma once

#include <span>
#include <vector>

#include "core/device_info.hpp"
#include "core/signature.hpp"
#include "dynreduce/problem.hpp"

namespace dynreduce {

enum class Reach {
  every_size,
  /// May leave out arrays of about 2^31 elements or more, and the rarer kinds of layer.
  usual,
};

/// Every kernel that the problems can need at any shape, and none twice. Their own shapes are not
/// looked at.
///
/// A backward function reads up to five arrays, each in one of four ways, which makes tens of
/// thousands of kernels. So it gets those for the layouts that a network's layers have.
std::vector<Signature> kernels_ahead(std::span<const Problem> problems, const DeviceInfo& device,
                                     Reach reach = Reach::every_size);

/// Every kernel of the families that these problems' plans launch, for arrays that are read as
/// theirs are. That also serves the sizes between and around the examples.
std::vector<Signature> kernels_like(std::span<const Problem> examples, const DeviceInfo& device);

}  // namespace dynreduce
