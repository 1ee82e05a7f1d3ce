#pragma once

#include <cstdint>
#include <memory>
#include <unordered_map>

#include "python/native/exchange.hpp"

namespace dynreduce::python {

/// Repeats calls on PyTorch's tensors that Python has checked and prepared once, in less time than
/// Python needs to find them. The GIL guards it.
class Repeats {
 public:
  /// At `capacity` calls it forgets them all, and Python offers again those that come back.
  /// `operation_type` is dynreduce.Operation.
  Repeats(const Exchange& exchange, std::size_t capacity, nb::handle operation_type);

  /// `call` is a dynreduce._library.Call. `out` is None or one array. Each of `operands` is a
  /// dynreduce._operands.Operand: a role, a name and a tensor.
  void remember(nb::handle x, nb::handle arguments, nb::handle out, const nb::tuple& operands,
                nb::handle call);

  /// The result, or None for a call that is not remembered or whose tensors lack their memory.
  nb::object run(nb::handle x, nb::handle arguments, nb::handle out,
                 const nb::tuple& operands) const;

 private:
  struct Entry;

  Exchange exchange_;
  std::size_t capacity_;
  nb::object operation_type_;
  std::unordered_map<std::uint64_t, std::shared_ptr<const Entry>> entries_;
};

}  // namespace dynreduce::python
