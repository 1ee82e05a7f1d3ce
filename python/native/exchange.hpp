#pragma once

#include "python/native/bound_plan.hpp"
#include "python/native/view.hpp"

namespace dynreduce::python {

/// Reaches a library's arrays, stream and allocator through DLPack's C functions, with no Python.
class Exchange {
 public:
  /// Takes an array type's `__dlpack_c_exchange_api__`. Throws BufferError if it cannot serve.
  explicit Exchange(nb::handle capsule);

  [[nodiscard]] View view(nb::handle array) const;

  /// Runs on the current stream. `results` are arrays of the library.
  void run(const BoundPlan& plan, const View& input, const nb::list& results) const;

 private:
  [[nodiscard]] dlpack::Tensor describe(nb::handle array) const;

  const dlpack::ExchangeApi* api_ = nullptr;
};

}  // namespace dynreduce::python
