// How a case file names a transform, and how its result is laid out.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "dynreduce/problem.hpp"

namespace dynreduce::bench {

/// Whether the text of the column op starts with the name of a function.
bool names_transform(std::string_view text);

/// Takes such texts as "softmax", "quantize(i8)" and "transform(x/max(n,1e-12),n=norm2)". The
/// problem must have its strides already, since the result is dense in their order.
void set_transform(Problem& problem, std::string_view text);

/// That text, of a problem with a transform.
std::string transform_text(const Problem& problem);

/// The transform's expression as a function of `x` and `n`, or nothing if it has none.
std::function<double(double x, double n)> host_map(const Transform& transform);

}  // namespace dynreduce::bench
