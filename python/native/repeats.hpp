#pragma once

#include <cstddef>
#include <memory>
#include <optional>

#include "python/native/call_table.hpp"
#include "python/native/recipe.hpp"

namespace dynreduce::python {

/// Repeats calls of our functions on one library's arrays that Python has checked and prepared
/// once, in less time than Python needs to find them.
class Repeats {
 public:
  /// `operation_type` is dynreduce.Operation. Without an exchange, all arrays are on the CPU.
  Repeats(std::optional<Exchange> exchange, std::shared_ptr<const ArrayReader> reader,
          std::size_t capacity, nb::handle operation_type);

  /// `call` is a dynreduce._library.Call. `out` is None or one array. Each of `operands` is a
  /// dynreduce._operands.Operand: a role, a name and a tensor.
  void remember(nb::handle x, nb::handle arguments, nb::handle out, const nb::tuple& operands,
                nb::handle call);

  /// The result, or None for a call that is not remembered or whose tensors lack their memory.
  [[nodiscard]] nb::object run(nb::handle x, nb::handle arguments, nb::handle out,
                               const nb::tuple& operands) const;

 private:
  std::optional<Exchange> exchange_;
  std::shared_ptr<const ArrayReader> reader_;
  nb::object operation_type_;
  CallTable<Recipe> recipes_;
};

}  // namespace dynreduce::python
