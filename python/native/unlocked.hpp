#pragma once

#include <nanobind/nanobind.h>

#include "tooling/process.hpp"

namespace dynreduce::python {

/// Releases the GIL while it lives. Meanwhile the engine runs Python's signal handlers now and
/// then, stops if one raises, and keeps to PyTorch's number of threads.
class Unlocked {
 public:
  Unlocked();
  Unlocked(const Unlocked&) = delete;
  Unlocked& operator=(const Unlocked&) = delete;
  ~Unlocked();

 private:
  PyThreadState* state_;
  Interruptible interruptible_;
};

}  // namespace dynreduce::python
