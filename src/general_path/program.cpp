#include <algorithm>

#include "general_path/general_path.hpp"
#include "general_path/pass.hpp"

namespace dynreduce::general_path {

Program::Program(Device& device, std::string_view target, const Reduction& reduction)
    : passes_(passes_of(reduction, target == "x86-64-v3" || target == "x86-64-v4")),
      kernel_(device.load_function(run_task)) {}

Program::~Program() = default;

std::size_t Program::workspace_bytes() const {
  i64 bytes = 0;
  for (const Pass& pass : passes_) bytes = std::max(bytes, pass.workspace_bytes());
  return bytes;
}

i64 Program::unfinished_bytes(std::size_t operation) const {
  return general_path::unfinished_bytes(passes_.at(operation).operations.front());
}

void Program::run(const Reduction& reduction, const PerArray<const void*>& arrays,
                  std::span<const Output> outputs, void* workspace,
                  const RaggedInputs& ragged) const {
  for (const Pass& pass : passes_) {
    for (const bool leaves_shares : {true, false}) {
      if (leaves_shares && pass.splits == 1) continue;
      const Launched launched{reduction, pass, arrays, outputs, workspace, ragged, leaves_shares};
      kernel_->launch({.grid = {launch_size(pass.tasks()), 1, 1}},
                      std::as_bytes(std::span(&launched, 1)), {});
    }
  }
}

}  // namespace dynreduce::general_path
