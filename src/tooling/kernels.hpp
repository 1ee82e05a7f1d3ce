// Compiling, storing and loading single kernels.
#pragma once

#include <memory>
#include <string_view>

#include "backend/backend.hpp"
#include "core/signature.hpp"
#include "dynreduce/engine.hpp"
#include "jit/kernel_source.hpp"
#include "jit/kernel_store.hpp"

namespace dynreduce {

KernelStore& store_of(const Engine& engine);

/// A store for the engine's device that has nothing in memory. It must not outlive the engine.
std::unique_ptr<KernelStore> fresh_store(const Engine& engine);

/// Whether a compiler is there, and takes the options of our kernels. It runs that once.
bool can_compile(const Engine& engine);

/// A kernel that is no reduction. Its text may include the headers of kernel_templates/.
std::unique_ptr<Kernel> load_own_kernel(const Engine& engine, std::string_view text);

}  // namespace dynreduce
