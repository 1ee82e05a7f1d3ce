// Turns exceptions into a status and this thread's last error.
#pragma once

#include "dynreduce/dynreduce.h"

namespace dynreduce::c {

/// Only while an exception is being handled.
dynreduce_status record_current_exception() noexcept;

template <class Action>
dynreduce_status status_of(const Action& action) noexcept {
  try {
    action();
    return DYNREDUCE_SUCCESS;
  } catch (...) {
    return record_current_exception();
  }
}

}  // namespace dynreduce::c
