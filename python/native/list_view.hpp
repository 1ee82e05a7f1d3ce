// A list of arrays as one View. Its layout has one axis, the type whose results the mixture gives,
// and in `items` the layouts of the arrays, as few bytes that are quick to hash and compare.
#pragma once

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
  TensorLists(const Exchange& exchange, const Tensors& reader, nb::handle tensor_type,
              nb::handle parameter_type);

  /// None unless all are plain tensors that have their memory, on one device.
  [[nodiscard]] std::optional<View> view(nb::handle tensors, bool refuses_gradients) const;

 private:
  Exchange exchange_;
  Tensors reader_;
  nb::object tensor_type_;
  nb::object parameter_type_;
};

}  // namespace dynreduce::python
