#include "tooling/kernels.hpp"

#include "api/access.hpp"
#include "dynreduce/error.hpp"
#include "jit/templates.hpp"

namespace dynreduce {

KernelStore& store_of(const Engine& engine) { return detail::Access::state_of(engine).store; }

std::unique_ptr<KernelStore> fresh_store(const Engine& engine) {
  const detail::EngineState& state = detail::Access::state_of(engine);
  return std::make_unique<KernelStore>(*state.device, *state.compiler);
}

bool can_compile(const Engine& engine) {
  try {
    (void)detail::Access::state_of(engine).compiler->compile("");
    return true;
  } catch (const Error& error) {
    return error.kind() != Error::Kind::unavailable;
  }
}

std::unique_ptr<Kernel> load_own_kernel(const Engine& engine, std::string_view text) {
  const detail::EngineState& state = detail::Access::state_of(engine);
  return state.device->load(state.compiler->compile(with_templates(text)));
}

}  // namespace dynreduce
