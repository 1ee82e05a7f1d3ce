#include "support/placed_trial.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <new>
#include <stdexcept>

#include "simulation/simulation.hpp"

namespace dynreduce::test {

PlacedTrial::PlacedTrial(const Engine& engine, const Trial& trial)
    : device_(device_of(engine)), trial_(trial) {
  const auto place_input = [&](const HostTensor& tensor) {
    return device_.info().is_gpu() ? place_on_gpu(tensor) : place_between_guard_pages(tensor);
  };
  input_ = place_input(trial.input);
  for (const HostTensor& operand : trial.operands) operands_.push_back(place_input(operand));
  const auto place = [&](const HostTensor& tensor) {
    const DeviceBuffer& memory = output_memory_.emplace_back(device_, tensor.bytes.size());
    return tensor.bytes.empty() ? Buffer() : Buffer(memory.data() + tensor.origin, tensor.extent);
  };
  for (const HostOutput& output : trial.outputs) {
    outputs_.push_back({place(output.values), place(output.indices), output.alpha, output.beta,
                        output.parameters, output.whole_parameters});
  }
  if (trial.in_place) input_ = {outputs_[0].values.data, trial.input.extent};
}

ConstBuffer PlacedTrial::place_on_gpu(const HostTensor& input) {
  const auto memory = std::make_shared<DeviceBuffer>(device_, input.bytes.size());
  memory->upload(input.bytes);
  simulation::confine_to_reading(device_, {memory->data() + input.lowest, input.extent});
  input_memory_.push_back(memory);
  return {memory->data() + input.origin, input.extent};
}

/// An aligned input starts at one guard page, and any other ends at the other.
ConstBuffer PlacedTrial::place_between_guard_pages(const HostTensor& input) {
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  const std::size_t open = (input.bytes.size() / page + 1) * page;
  const std::size_t mapped = open + 2 * page;
  void* const memory = mmap(nullptr, mapped, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw std::bad_alloc();
  input_memory_.emplace_back(memory, [mapped](void* start) { munmap(start, mapped); });
  std::byte* const pages = static_cast<std::byte*>(memory) + page;
  if (mprotect(pages, open, PROT_READ | PROT_WRITE) != 0) throw std::bad_alloc();
  std::fill_n(pages, open, std::byte{0x7b});
  std::byte* const start = input.lowest == 0 ? pages : pages + open - input.bytes.size();
  std::ranges::copy(input.bytes, start);
  return {start + input.origin, input.extent};
}

std::vector<HostOutput> PlacedTrial::results_of(
    const std::function<void(const DeviceStream&)>& queue) {
  std::vector<HostOutput> results = trial_.outputs;
  for (std::size_t i = 0; i < results.size(); ++i) {
    output_memory_[2 * i].upload(results[i].values.bytes);
    output_memory_[2 * i + 1].upload(results[i].indices.bytes);
  }
  const DeviceStream stream(device_);
  queue(stream);
  stream.synchronize();
  for (std::size_t i = 0; i < results.size(); ++i) {
    output_memory_[2 * i].download(results[i].values.bytes);
    output_memory_[2 * i + 1].download(results[i].indices.bytes);
  }
  return results;
}

std::vector<HostOutput> PlacedTrial::run(const Plan& plan) {
  // The workspace is aligned no better than it has to be.
  constexpr std::size_t guard_bytes = 15 * Plan::workspace_alignment;
  const std::size_t bytes = plan.workspace_bytes();
  const auto results_with = [&](Buffer workspace) {
    return results_of([&](const DeviceStream& stream) {
      if (trial_.problem.list) {
        plan.run_list(operands_, outputs_, workspace, stream.get());
      } else {
        plan.run(input_, outputs_, workspace, stream.get(), operands_);
      }
    });
  };
  if (bytes == 0) return results_with({});
  DeviceBuffer memory(device_, bytes + 2 * guard_bytes);
  workspace_poison_ ^= std::byte{0x84};
  memory.fill(workspace_poison_);
  auto results = results_with({memory.data() + guard_bytes, bytes});
  std::vector<std::byte> guard(guard_bytes);
  for (const std::size_t offset : {std::size_t{0}, guard_bytes + bytes}) {
    memory.download(guard, offset);
    if (std::ranges::count(guard, workspace_poison_) != guard_bytes) {
      throw std::runtime_error("a byte beside the workspace has changed");
    }
  }
  return results;
}

}  // namespace dynreduce::test
