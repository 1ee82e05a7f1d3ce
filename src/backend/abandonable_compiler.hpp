// NVRTC and hipRTC run inside this process, and nothing stops them once they have begun.
#pragma once

#include <memory>

#include "backend/backend.hpp"

namespace dynreduce {

/// The same compiler, which an Interruptible thread can walk away from. The compile then runs to
/// its end on a thread of its own, and its result is dropped.
std::unique_ptr<Compiler> abandonable(std::unique_ptr<Compiler> compiler);

}  // namespace dynreduce
