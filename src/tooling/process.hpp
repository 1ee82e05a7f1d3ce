// What only the owner of a process may decide, and the public API therefore lacks.
#pragma once

#include "backend/cpu/thread_limit.hpp"  // usable_processors, follow_thread_limit
#include "backend/cpu/thread_pool.hpp"   // BorrowedThreads
#include "backend/side_by_side.hpp"
#include "backend/vendor_library.hpp"  // add_library_folder
#include "backend/vendor_scratch.hpp"  // VendorScratch::allow
#include "core/blocked_signals.hpp"
#include "core/control_groups.hpp"
#include "core/interruption.hpp"
