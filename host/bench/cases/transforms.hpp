// How a case file names a transform, and how its result is laid out.
#pragma once

#include <string>
#include <string_view>

#include "dynreduce/problem.hpp"
#include "host/reference/transforms.hpp"

namespace dynreduce::bench {

/// Whether the text of the column op names a transform, and not operations. It refuses a name that
/// is neither.
bool names_transform(std::string_view text);

/// Takes such texts as "softmax", "quantize(i8)" and "transform(x/max(n,1e-12),n=norm2)". The
/// problem must have its strides already, since the result is dense in their order.
void set_transform(Problem& problem, std::string_view text);

/// Makes a norm's backward function give the gradient of any weight that it has, and of a like
/// bias.
void want_parameter_gradients(Problem& problem);

/// That text, of a problem with a transform.
std::string transform_text(const Problem& problem);

/// The transform's expression as the reference takes it, or nothing if it has none.
reference::MapExpression host_map(const Transform& transform);

}  // namespace dynreduce::bench
