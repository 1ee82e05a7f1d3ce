// The benchmark's own kernels take the same way to the device as the product's.
#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "api/state.hpp"
#include "host/bench/kernels/arguments.h"
#include "jit/templates.hpp"

namespace dynreduce::bench {

inline std::unique_ptr<Kernel> load_own_kernel(const Engine& engine, std::string_view text) {
  const detail::EngineState& state = detail::Access::state_of(engine);
  return state.device->load(state.compiler->compile(with_templates(text)));
}

template <class Arguments>
void launch_own_kernel(const Kernel& kernel, i64 blocks, const Arguments& arguments,
                       Stream stream) {
  const LaunchShape shape{.grid = {static_cast<std::uint32_t>(blocks), 1, 1},
                          .threads = kernels::bench::block_size};
  kernel.launch(shape, std::as_bytes(std::span(&arguments, 1)), stream);
}

}  // namespace dynreduce::bench
