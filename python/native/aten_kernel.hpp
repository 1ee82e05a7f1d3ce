#pragma once

#include <cstdint>
#include <variant>
#include <vector>

#include "python/native/call_table.hpp"
#include "python/native/recipe.hpp"
#include "python/native/tensors.hpp"

namespace dynreduce::python {

/// Takes the place of PyTorch's kernel for one operator on one kind of device. A kind of call that
/// it has met is served or declined here, with no Python.
class AtenKernel {
 public:
  /// A recipe, the reason to decline, or a function of (kernel, args, kwargs) that makes the call.
  using Decision = std::variant<Recipe, nb::str, nb::callable>;

  /// `updated` has the positions of the arguments that the operator writes to, as it does to all
  /// keyword tensors. Any call that is not remembered goes to
  /// `decide(kernel, args, kwargs, obstacle)`, where the last is None or a reason to decline it.
  AtenKernel(const Exchange& exchange, const Tensors& reader, std::size_t capacity,
             std::vector<std::size_t> updated, nb::object decide);

  nb::object call(const nb::tuple& args, const nb::dict& kwargs);

  /// Calls PyTorch's kernel. Operators that this calls in turn go to PyTorch too, uncounted.
  [[nodiscard]] nb::object pass_on(const nb::tuple& args, const nb::dict& kwargs) const;

  /// For this kind of call, which met no obstacle.
  void remember(const nb::tuple& args, const nb::dict& kwargs, Decision decision);

  void count_declined(nb::handle reason);

  /// Calls PyTorch's kernel.
  nb::object original = nb::none();
  /// None, or a function that gives a setting of PyTorch's on which the results' types depend.
  nb::object setting = nb::none();

  std::uint64_t served = 0;
  /// A count for each reason.
  nb::dict declined;

 private:
  /// Fills the key, and gives any reason to decline that the kind of call does not show.
  const char* obstacle(CallKey& key, const nb::tuple& args, const nb::dict& kwargs) const;

  Exchange exchange_;
  Tensors reader_;
  std::vector<std::size_t> updated_;
  nb::object decide_;
  CallTable<Decision> decisions_;
};

}  // namespace dynreduce::python
