#include "python/native/recipe.hpp"

#include <array>
#include <optional>
#include <span>

namespace dynreduce::python {

nb::object Recipe::run(const Exchange* exchange, const ArrayReader& reader,
                       const CallKey& key) const {
  constexpr std::size_t max_new_tensors = BoundPlan::max_results + 1;
  const std::span given = key.tensors();
  std::array<char*, CallKey::max_tensors + max_new_tensors> addresses;
  for (std::size_t i = 0; i < given.size(); ++i) {
    addresses[i] = const_cast<char*>(key.facts(i).data);
  }
  // The allocator is ordered on the stream, so a workspace may go back before the kernels end.
  const ArrayReader::GpuMemory on_gpu =
      scratch_bytes > 0 && device.device_type == dlpack::cuda
          ? reader.allocate_on_gpu(device.device_id, scratch_bytes)
          : ArrayReader::GpuMemory(nullptr, nullptr);
  alignas(64) std::array<char, 8192> on_stack;
  const bool fits_stack =
      scratch_bytes > 0 && scratch_bytes <= on_stack.size() && device.device_type == dlpack::cpu;
  char* const scratch = fits_stack ? on_stack.data() : static_cast<char*>(on_gpu.get());
  const std::size_t new_tensors = allocators.size() - (scratch != nullptr ? 1 : 0);
  if (scratch != nullptr) addresses.at(given.size() + new_tensors) = scratch;
  std::uint64_t scalar = 0;
  const bool gives_scalar = !scalar_like.is_none();
  if (gives_scalar) addresses[given.size()] = reinterpret_cast<char*>(&scalar);
  std::array<nb::object, max_new_tensors> made;
  for (std::size_t i = gives_scalar ? 1 : 0; i < new_tensors; ++i) {
    made.at(i) = allocators[i]();
    addresses[given.size() + i] = reader.data_for_writing(made[i]);
  }
  const auto is_given = [&](int slot) { return slot >= 0 && slot < std::ssize(given); };
  for (const Step& step : steps) {
    for (const auto& [slot, offset] : step.outputs) {
      if (is_given(slot)) addresses[slot] = reader.data_for_writing(given[slot]);
    }
  }

  const auto address_of = [&](const Place& place) -> void* {
    return place.first == no_slot ? nullptr : addresses[place.first] + place.second;
  };
  const Stream stream = exchange != nullptr ? exchange->stream_of(device) : nullptr;
  {
    // A GPU's launch may block too, when its queue is full.
    std::optional<Unlocked> unlocked;
    if (!is_brief) unlocked.emplace();
    for (const Step& step : steps) {
      std::array<ConstBuffer, CallKey::max_tensors> inputs;
      std::array<void*, BoundPlan::max_results> outputs;
      for (std::size_t i = 0; i < step.inputs.size(); ++i)
        inputs.at(i) = address_of(step.inputs[i]);
      for (std::size_t i = 0; i < step.outputs.size(); ++i) {
        outputs.at(i) = address_of(step.outputs[i]);
      }
      step.plan.run({inputs.data(), step.inputs.size()}, {outputs.data(), step.outputs.size()},
                    address_of(step.workspace), stream);
    }
  }

  if (gives_scalar) return reader.scalar_like(scalar_like, &scalar);
  const auto tensor_in = [&](int slot) -> nb::handle {
    if (slot == no_slot) return Py_None;
    return is_given(slot) ? given[slot] : made[slot - given.size()];
  };
  if (nested.is_none() && results.size() == 1) return nb::borrow(tensor_in(results[0]));
  nb::object tuple = nb::steal(PyTuple_New(std::ssize(results)));
  if (!tuple.is_valid()) throw nb::python_error();
  for (std::size_t i = 0; i < results.size(); ++i) {
    PyTuple_SetItem(tuple.ptr(), i, tensor_in(results[i]).inc_ref().ptr());
  }
  return nested.is_none() ? tuple : nested(tuple);
}

}  // namespace dynreduce::python
