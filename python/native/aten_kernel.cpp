#include "python/native/aten_kernel.hpp"

#include <algorithm>
#include <functional>
#include <utility>

namespace dynreduce::python {
namespace {

thread_local bool within_pytorchs_kernel = false;

bool meet(const TensorFacts& a, const TensorFacts& b) {
  const std::less<> before;
  return before(a.data, b.data + b.bytes) && before(b.data, a.data + a.bytes);
}

}  // namespace

AtenKernel::AtenKernel(const Exchange& exchange, const Tensors& reader, std::size_t capacity,
                       std::vector<std::size_t> updated, nb::object decide)
    : exchange_(exchange),
      reader_(reader),
      updated_(std::move(updated)),
      decide_(std::move(decide)),
      decisions_(capacity) {}

nb::object AtenKernel::call(const nb::tuple& args, const nb::dict& kwargs) {
  if (within_pytorchs_kernel) return pass_on(args, kwargs);
  CallKey key(reader_, nb::handle());
  if (const char* const reason = obstacle(key, args, kwargs)) {
    return decide_(nb::find(this), args, kwargs, reason);
  }
  const auto decision = decisions_.find(key);
  if (!decision) return decide_(nb::find(this), args, kwargs, nb::none());
  if (const auto* const reason = std::get_if<nb::str>(decision.get())) {
    count_declined(*reason);
    return pass_on(args, kwargs);
  }
  if (const auto* const function = std::get_if<nb::callable>(decision.get())) {
    return (*function)(nb::find(this), args, kwargs);
  }
  ++served;
  // PyTorch's threads spin for a while after each operator, and would take the cores from ours.
  const BorrowedThreads borrowed(reader_.parallel_for());
  return std::get<Recipe>(*decision).run(&exchange_, reader_, key);
}

nb::object AtenKernel::pass_on(const nb::tuple& args, const nb::dict& kwargs) const {
  const bool outer = std::exchange(within_pytorchs_kernel, true);
  PyObject* const result = PyObject_Call(original.ptr(), args.ptr(), kwargs.ptr());
  within_pytorchs_kernel = outer;
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

void AtenKernel::remember(const nb::tuple& args, const nb::dict& kwargs, Decision decision) {
  CallKey key(reader_, nb::handle());
  if (obstacle(key, args, kwargs) == nullptr) decisions_.remember(key, std::move(decision));
}

void AtenKernel::count_declined(nb::handle reason) {
  const nb::handle count = PyDict_GetItem(declined.ptr(), reason.ptr());
  declined[reason] = count.is_valid() ? nb::cast<std::uint64_t>(count) + 1 : 1;
}

const char* AtenKernel::obstacle(CallKey& key, const nb::tuple& args,
                                 const nb::dict& kwargs) const {
  // A bit for each of the key's tensors.
  unsigned written = 0;
  const auto add = [&](nb::handle argument, bool is_written) {
    const std::size_t number = key.tensors().size();
    key.add(argument);
    if (is_written && key.tensors().size() > number) written |= 1U << number;
  };
  std::size_t position = 0;
  for (const nb::handle argument : args) {
    add(argument, std::ranges::find(updated_, position++) != updated_.end());
  }
  for (const auto [name, value] : kwargs) {
    key.add(name);
    add(value, true);
  }
  // PyTorch keeps the setting's object alive.
  if (!setting.is_none()) key.add(setting());

  if (!key.valid() || key.tensors().empty()) return "a tensor with no strides or too many axes";
  if (!key.all_usable()) return "memory that is missing or misaligned";
  const std::size_t count = key.tensors().size();
  for (std::size_t i = 0; i < count; ++i) {
    for (std::size_t other = 0; (written >> i & 1) != 0 && other < count; ++other) {
      if (other != i && meet(key.facts(i), key.facts(other))) return "out overlaps another tensor";
    }
  }
  return nullptr;
}

}  // namespace dynreduce::python
