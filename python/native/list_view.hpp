// A list of arrays as one View. Its layout has one axis, the type whose results the mixture gives,
// and in `items` the layouts of the arrays, as few bytes that are quick to hash and compare.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "dynreduce/problem.hpp"
#include "python/native/exchange.hpp"
#include "python/native/tensors.hpp"
#include "python/native/view.hpp"

namespace dynreduce::python {

/// The views are on one device.
View view_of_list(const nb::sequence& views);

/// What a layout's `items` stand for.
std::vector<Tensor> tensors_in(const nb::bytes& items);

/// Views a list of PyTorch's tensors in a small part of the time that Python takes for each.
class TensorLists {
 public:
  /// `example` is a plain tensor, and `its_keys` are the bits of its dispatch keys.
  TensorLists(const Exchange& exchange, const Tensors& reader, nb::handle parameter_type,
              nb::handle example, std::uint64_t its_keys);

  /// None unless all are plain tensors that have their memory, on one device.
  [[nodiscard]] std::optional<View> view(nb::handle tensors, bool refuses_gradients) const;

 private:
  /// Tensors for which this is the same are all negated views, or none is.
  [[nodiscard]] std::uint64_t keys_of(nb::handle tensor) const;

  Exchange exchange_;
  Tensors reader_;
  nb::object tensor_type_;
  nb::object parameter_type_;
  /// Where a TensorImpl has its dispatch keys, in words. Without it, Python is asked.
  std::optional<std::size_t> keys_place_;
};

}  // namespace dynreduce::python
