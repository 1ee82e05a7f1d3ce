#include "python/native/repeats.hpp"

#include <algorithm>
#include <array>
#include <span>
#include <utility>
#include <vector>

#include "python/native/memory.hpp"

namespace dynreduce::python {
namespace {

/// The layouts of a call's arrays, and a hash of those and of its arguments.
class CallKey {
 public:
  CallKey(const Exchange& exchange, nb::handle x, nb::handle arguments, nb::handle out) {
    valid_ = exchange.describe(x, input_) && add_layout(input_) &&
             (out.is_none() || (exchange.describe(out, output_) && add_layout(output_))) &&
             add_argument(arguments.ptr());
    // The long way through Python meets the fault again, and explains it.
    if (!valid_) PyErr_Clear();
  }

  [[nodiscard]] bool valid() const { return valid_; }
  [[nodiscard]] std::uint64_t hash() const { return hash_; }
  [[nodiscard]] const dlpack::Tensor& input() const { return input_; }
  [[nodiscard]] const dlpack::Tensor& output() const { return output_; }
  [[nodiscard]] std::span<const std::int64_t> layouts() const { return {words_.data(), size_}; }

 private:
  void mix(std::uint64_t word) {
    hash_ = (hash_ ^ word) * 0x9e3779b97f4a7c15;
    hash_ ^= hash_ >> 32;
  }

  void add_word(std::int64_t word) {
    words_[size_++] = word;
    mix(word);
  }

  bool add_layout(const dlpack::Tensor& tensor) {
    if (tensor.ndim > max_rank || (tensor.ndim > 0 && tensor.strides == nullptr)) return false;
    add_word(std::int64_t{tensor.device.device_type} << 32 | tensor.device.device_id);
    add_word(std::int64_t{tensor.ndim} << 32 | std::int64_t{tensor.dtype.lanes} << 16 |
             tensor.dtype.code << 8 | tensor.dtype.bits);
    for (int axis = 0; axis < tensor.ndim; ++axis) {
      add_word(tensor.shape[axis]);
      add_word(tensor.strides[axis]);
    }
    return true;
  }

  bool add_argument(PyObject* argument) {
    if (PyTuple_CheckExact(argument)) {
      mix(PyTuple_GET_SIZE(argument));
      for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(argument); ++i) {
        if (!add_argument(PyTuple_GET_ITEM(argument, i))) return false;
      }
      return true;
    }
    // Python gives the axes -1 and -2 one hash.
    const auto hash =
        PyLong_CheckExact(argument) ? PyLong_AsLong(argument) : PyObject_Hash(argument);
    mix(hash);
    return hash != -1 || PyErr_Occurred() == nullptr;
  }

  dlpack::Tensor input_;
  dlpack::Tensor output_;
  std::array<std::int64_t, 2 * (2 + 2 * max_rank)> words_;
  std::size_t size_ = 0;
  std::uint64_t hash_ = 1;
  bool valid_;
};

/// Stricter than ==, for which 1.0 and True would pass for the axis 1.
bool same_argument(nb::handle a, nb::handle b) {
  if (a.is(b)) return true;
  if (!a.type().is(b.type())) return false;
  if (!PyTuple_CheckExact(a.ptr())) return a.equal(b);
  if (PyTuple_GET_SIZE(a.ptr()) != PyTuple_GET_SIZE(b.ptr())) return false;
  for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(a.ptr()); ++i) {
    if (!same_argument(PyTuple_GET_ITEM(a.ptr(), i), PyTuple_GET_ITEM(b.ptr(), i))) return false;
  }
  return true;
}

}  // namespace

struct Repeats::Entry {
  std::vector<std::int64_t> layouts;
  nb::object arguments;
  BoundPlan plan;
  nb::object allocate_workspace;
  nb::list allocators;
  nb::object nested;
};

Repeats::Repeats(const Exchange& exchange, std::size_t capacity)
    : exchange_(exchange), capacity_(capacity) {}

void Repeats::remember(nb::handle x, nb::handle arguments, nb::handle out, nb::handle call) {
  const CallKey key(exchange_, x, arguments, out);
  if (!key.valid()) return;
  auto entry =
      std::make_shared<const Entry>(Entry{.layouts = {key.layouts().begin(), key.layouts().end()},
                                          .arguments = nb::borrow(arguments),
                                          .plan = nb::cast<const BoundPlan&>(call.attr("plan")),
                                          .allocate_workspace = call.attr("allocate_workspace"),
                                          .allocators = nb::cast<nb::list>(call.attr("allocators")),
                                          .nested = call.attr("nested")});
  // Releasing objects may let other threads run, so it waits until the table is whole again.
  decltype(entries_) forgotten;
  if (entries_.size() >= capacity_) forgotten.swap(entries_);
  entries_[key.hash()].swap(entry);
}

nb::object Repeats::run(nb::handle x, nb::handle arguments, nb::handle out) const {
  const CallKey key(exchange_, x, arguments, out);
  const auto found = key.valid() ? entries_.find(key.hash()) : entries_.end();
  if (found == entries_.end()) return nb::none();
  // Another thread may forget it while this one is without the GIL.
  const std::shared_ptr<const Entry> entry = found->second;
  if (!std::ranges::equal(entry->layouts, key.layouts()) ||
      !same_argument(entry->arguments, arguments)) {
    return nb::none();
  }
  // A layout says nothing of the memory behind it, which may have gone since the last call.
  if (!lies_in_storage(x, Reach::of(key.input())) ||
      (!out.is_none() && !lies_in_storage(out, Reach::of(key.output())))) {
    return nb::none();
  }

  nb::list results;
  if (!out.is_none()) results.append(out);
  for (const nb::handle allocate : entry->allocators) results.append(allocate());
  // The allocator is ordered on the stream, so the workspace may go back before the kernels end.
  const nb::object workspace =
      entry->allocate_workspace.is_none() ? nb::none() : entry->allocate_workspace();
  const ConstBuffer input = dlpack::data_of(key.input());
  exchange_.run(entry->plan, {&input, 1}, key.input().device, results, workspace);
  return entry->nested.is_none() ? nb::object(results[0]) : entry->nested(results);
}

}  // namespace dynreduce::python
