#include "python/native/repeats.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <span>
#include <utility>
#include <vector>

#include "python/native/memory.hpp"

namespace dynreduce::python {
namespace {

constexpr std::size_t max_inputs = 1 + max_operands;

/// The places in a dynreduce._operands.Operand.
enum class Field : std::uint8_t { role, name, array };

nb::handle field_of(nb::handle operand, Field field) {
  PyObject* const item = PyTuple_GetItem(operand.ptr(), static_cast<Py_ssize_t>(field));
  if (item == nullptr) throw nb::python_error();
  return item;
}

/// They tell a parameter of -0.0 from one of 0.0.
std::uint64_t bits_of(nb::handle real) {
  return std::bit_cast<std::uint64_t>(PyFloat_AS_DOUBLE(real.ptr()));
}

/// A dynreduce.Operation has no hash, so its code and its parameters' values stand for it.
nb::object contents_of(nb::handle operation) {
  return nb::make_tuple(operation.attr("_code"), operation.attr("_values"));
}

/// The layouts of a call's arrays, and a hash of those, of its arguments and of the operands'
/// roles.
class CallKey {
 public:
  CallKey(const Exchange& exchange, nb::handle operation_type, nb::handle x, nb::handle arguments,
          nb::handle out, const nb::tuple& operands)
      : operation_type_(operation_type) {
    valid_ = operands.size() < max_inputs && add_array(exchange, x);
    for (const nb::handle operand : operands) {
      valid_ = valid_ && add_array(exchange, field_of(operand, Field::array)) &&
               add_argument(field_of(operand, Field::role).ptr()) &&
               add_argument(field_of(operand, Field::name).ptr());
    }
    valid_ = valid_ && (out.is_none() || add_array(exchange, out)) && add_argument(arguments.ptr());
    // The long way through Python meets the fault again, and explains it.
    if (!valid_) PyErr_Clear();
  }

  [[nodiscard]] bool valid() const { return valid_; }
  [[nodiscard]] std::uint64_t hash() const { return hash_; }
  /// x is 0. The operands follow, and then any `out`.
  [[nodiscard]] const dlpack::Tensor& tensor(std::size_t number) const { return tensors_[number]; }
  [[nodiscard]] std::span<const std::int64_t> layouts() const { return {words_.data(), size_}; }

  /// A layout says nothing of the memory behind it, which may have gone since the last call.
  [[nodiscard]] bool all_have_memory() const {
    for (std::size_t i = 0; i < count_; ++i) {
      if (!lies_in_storage(arrays_[i], Reach::of(tensors_[i]))) return false;
    }
    return true;
  }

 private:
  void mix(std::uint64_t word) {
    hash_ = (hash_ ^ word) * 0x9e3779b97f4a7c15;
    hash_ ^= hash_ >> 32;
  }

  void add_word(std::int64_t word) {
    words_[size_++] = word;
    mix(word);
  }

  bool add_array(const Exchange& exchange, nb::handle array) {
    arrays_[count_] = array;
    dlpack::Tensor& tensor = tensors_[count_++];
    return exchange.describe(array, tensor) && add_layout(tensor);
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
    if (nb::handle(argument).type().is(operation_type_)) {
      return add_argument(contents_of(argument).ptr());
    }
    if (PyFloat_CheckExact(argument)) {
      mix(bits_of(argument));
      return true;
    }
    // Python gives the axes -1 and -2 one hash.
    const auto hash =
        PyLong_CheckExact(argument) ? PyLong_AsLong(argument) : PyObject_Hash(argument);
    mix(hash);
    return hash != -1 || PyErr_Occurred() == nullptr;
  }

  static constexpr std::size_t max_tensors = max_inputs + 1;

  nb::handle operation_type_;
  std::array<nb::handle, max_tensors> arrays_;
  std::array<dlpack::Tensor, max_tensors> tensors_;
  std::size_t count_ = 0;
  std::array<std::int64_t, max_tensors * (2 + 2 * max_rank)> words_;
  std::size_t size_ = 0;
  std::uint64_t hash_ = 1;
  bool valid_;
};

/// Stricter than ==, for which 1.0 and True would pass for the axis 1.
bool same_argument(nb::handle a, nb::handle b, nb::handle operation_type) {
  if (a.is(b)) return true;
  if (!a.type().is(b.type())) return false;
  if (a.type().is(operation_type)) {
    return same_argument(contents_of(a), contents_of(b), operation_type);
  }
  if (PyFloat_CheckExact(a.ptr())) return bits_of(a) == bits_of(b);
  if (!PyTuple_CheckExact(a.ptr())) return a.equal(b);
  if (PyTuple_GET_SIZE(a.ptr()) != PyTuple_GET_SIZE(b.ptr())) return false;
  for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(a.ptr()); ++i) {
    if (!same_argument(PyTuple_GET_ITEM(a.ptr(), i), PyTuple_GET_ITEM(b.ptr(), i),
                       operation_type)) {
      return false;
    }
  }
  return true;
}

/// An operand without its tensor, which a remembered call must not keep alive.
struct Purpose {
  nb::object role;
  nb::object name;
};

std::vector<Purpose> purposes_of(const nb::tuple& operands) {
  std::vector<Purpose> purposes;
  purposes.reserve(operands.size());
  for (const nb::handle operand : operands) {
    purposes.push_back(
        {nb::borrow(field_of(operand, Field::role)), nb::borrow(field_of(operand, Field::name))});
  }
  return purposes;
}

bool same_purposes(std::span<const Purpose> purposes, const nb::tuple& operands) {
  if (purposes.size() != operands.size()) return false;
  for (std::size_t i = 0; i < purposes.size(); ++i) {
    if (!purposes[i].role.equal(field_of(operands[i], Field::role)) ||
        !purposes[i].name.equal(field_of(operands[i], Field::name))) {
      return false;
    }
  }
  return true;
}

}  // namespace

struct Repeats::Entry {
  std::vector<std::int64_t> layouts;
  nb::object arguments;
  std::vector<Purpose> purposes;
  BoundPlan plan;
  nb::object allocate_workspace;
  nb::list allocators;
  nb::object nested;
};

Repeats::Repeats(const Exchange& exchange, std::size_t capacity, nb::handle operation_type)
    : exchange_(exchange), capacity_(capacity), operation_type_(nb::borrow(operation_type)) {}

void Repeats::remember(nb::handle x, nb::handle arguments, nb::handle out,
                       const nb::tuple& operands, nb::handle call) {
  const CallKey key(exchange_, operation_type_, x, arguments, out, operands);
  if (!key.valid()) return;
  auto entry =
      std::make_shared<const Entry>(Entry{.layouts = {key.layouts().begin(), key.layouts().end()},
                                          .arguments = nb::borrow(arguments),
                                          .purposes = purposes_of(operands),
                                          .plan = nb::cast<const BoundPlan&>(call.attr("plan")),
                                          .allocate_workspace = call.attr("allocate_workspace"),
                                          .allocators = nb::cast<nb::list>(call.attr("allocators")),
                                          .nested = call.attr("nested")});
  // Releasing objects may let other threads run, so it waits until the table is whole again.
  decltype(entries_) forgotten;
  if (entries_.size() >= capacity_) forgotten.swap(entries_);
  entries_[key.hash()].swap(entry);
}

nb::object Repeats::run(nb::handle x, nb::handle arguments, nb::handle out,
                        const nb::tuple& operands) const {
  const CallKey key(exchange_, operation_type_, x, arguments, out, operands);
  const auto found = key.valid() ? entries_.find(key.hash()) : entries_.end();
  if (found == entries_.end()) return nb::none();
  // Another thread may forget it while this one is without the GIL.
  const std::shared_ptr<const Entry> entry = found->second;
  if (!std::ranges::equal(entry->layouts, key.layouts()) ||
      !same_argument(entry->arguments, arguments, operation_type_) ||
      !same_purposes(entry->purposes, operands) || !key.all_have_memory()) {
    return nb::none();
  }

  nb::list results;
  if (!out.is_none()) results.append(out);
  for (const nb::handle allocate : entry->allocators) results.append(allocate());
  // The allocator is ordered on the stream, so the workspace may go back before the kernels end.
  const nb::object workspace =
      entry->allocate_workspace.is_none() ? nb::none() : entry->allocate_workspace();
  std::array<ConstBuffer, max_inputs> buffers;
  const auto inputs = std::span(buffers).first(1 + operands.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) inputs[i] = dlpack::data_of(key.tensor(i));
  exchange_.run(entry->plan, inputs, key.tensor(0).device, results, workspace);
  return entry->nested.is_none() ? nb::object(results[0]) : entry->nested(results);
}

}  // namespace dynreduce::python
