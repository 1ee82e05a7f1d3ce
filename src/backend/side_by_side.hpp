#pragma once

#include <cstddef>
#include <functional>

namespace dynreduce {

/// Calls `work` for each number below `count`, on the calling thread and on as many others as there
/// are further usable processors. It is for slow work such as compiling, since it starts threads.
///
/// No further item starts once one has thrown, and the first exception is passed on. If the calling
/// thread is Interruptible, so are the items that other threads run.
void side_by_side(std::size_t count, const std::function<void(std::size_t)>& work);

}  // namespace dynreduce
