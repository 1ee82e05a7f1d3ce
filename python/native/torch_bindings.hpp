#pragma once

#include <nanobind/nanobind.h>

namespace dynreduce::python {

/// The classes that remember calls on PyTorch's tensors, and repeat them.
void bind_torch(nanobind::module_& module);

}  // namespace dynreduce::python
