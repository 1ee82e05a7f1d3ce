#pragma once

#include "tooling/process.hpp"

namespace dynreduce::python {

/// For direct calls on PyTorch's tensors. With LLVM's or Intel's OpenMP, PyTorch's threads spin for
/// 200 ms after each operator, on the cores that ours would need, so launches use them instead.
[[nodiscard]] BorrowedThreads borrow_spinning_threads();

}  // namespace dynreduce::python
