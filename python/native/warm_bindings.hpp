#pragma once

#include <nanobind/nanobind.h>

namespace dynreduce::python {

/// What `dynreduce.warm` and `python -m dynreduce` need, and the package's own database.
void bind_warming(nanobind::module_& module);

}  // namespace dynreduce::python
