#pragma once

#include "python/native/bound_plan.hpp"
#include "python/native/view.hpp"

namespace dynreduce::python {

/// Reaches a library's arrays and stream through DLPack's C functions, with no Python.
class Exchange {
 public:
  /// Takes an array type's `__dlpack_c_exchange_api__`. Throws BufferError if it cannot serve.
  explicit Exchange(nb::handle capsule);

  [[nodiscard]] dlpack::Tensor described(nb::handle array) const;
  [[nodiscard]] View view(nb::handle array) const;
  /// The current one.
  [[nodiscard]] Stream stream_of(nb::dlpack::device device) const;

  /// Runs on the current stream. All handles are the library's arrays; `workspace` may be None.
  void run(const BoundPlan& plan, std::span<const ConstBuffer> inputs, nb::dlpack::device device,
           const nb::list& results, nb::handle workspace) const;

 private:
  const dlpack::ExchangeApi* api_ = nullptr;
};

}  // namespace dynreduce::python
