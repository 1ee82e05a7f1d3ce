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
  Repeats(const Exchange& exchange, std::size_t capacity);

  /// `call` is a dynreduce._library.Call. `out` is None or one array.
  void remember(nb::handle x, nb::handle arguments, nb::handle out, nb::handle call);

  /// The result, or None for a call that is not remembered or whose tensors lack their memory.
  nb::object run(nb::handle x, nb::handle arguments, nb::handle out) const;

 private:
  struct Entry;

  Exchange exchange_;
  std::size_t capacity_;
  std::unordered_map<std::uint64_t, std::shared_ptr<const Entry>> entries_;
};

}  // namespace dynreduce::python
