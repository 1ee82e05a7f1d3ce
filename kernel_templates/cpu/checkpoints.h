// One task of a huge reduction can take hours, so a kernel lets the host stop it on the way.
#pragma once

#include "kernel_templates/platform/platform.h"

extern "C" {
/// The host sets it when it loads the kernel. To stop the task it leaves by longjmp, so nothing
/// with a destructor may be alive at a call.
__attribute__((visibility("default"))) void (*dynreduce_checkpoint)() = nullptr;
}

namespace dynreduce::kernels::cpu {

/// Calls the host seldom enough to cost a plain sum nothing, and often enough for an expression
/// that takes a microsecond for each element.
class Checkpoints {
 public:
  /// Announces work on at most so many elements.
  DR_FUNCTION void before(i64 elements) {
    elements_left_ -= elements;
    if (elements_left_ >= 0) return;
    elements_left_ = elements_between;
    if (dynreduce_checkpoint != nullptr) dynreduce_checkpoint();
  }

 private:
  static constexpr i64 elements_between = 1 << 18;
  i64 elements_left_ = elements_between;
};

}  // namespace dynreduce::kernels::cpu
