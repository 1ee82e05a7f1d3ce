#pragma once

#include <nanobind/nanobind.h>
#include <unistd.h>

namespace dynreduce::python {

/// Releases the GIL while it lives.
class Unlocked {
 public:
  Unlocked() : state_(PyEval_SaveThread()) {}
  Unlocked(const Unlocked&) = delete;
  Unlocked& operator=(const Unlocked&) = delete;
  ~Unlocked() {
    try {
      PyEval_RestoreThread(state_);
    } catch (...) {
      // While it exits, Python before 3.14 ends a daemon thread here by unwinding its stack, which
      // would abort the process. Like later releases, we let the thread sleep until the end.
      while (true) pause();
    }
  }

 private:
  PyThreadState* state_;
};

}  // namespace dynreduce::python
