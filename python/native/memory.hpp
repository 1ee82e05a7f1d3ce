// Questions about an array's memory that DLPack leaves open.
#pragma once

#include <nanobind/nanobind.h>

#include <cstdint>
#include <vector>

#include "python/native/dlpack.hpp"
#include "tooling/vocabulary.hpp"

namespace dynreduce::python {

/// The bytes that an array touches. They are never read, so the address may be a made-up one.
class Memory {
 public:
  /// The strides are in bytes, and need not be multiples of an element's size.
  Memory(std::uintptr_t address, std::int64_t element_bytes,
         const std::vector<std::int64_t>& lengths, const std::vector<std::int64_t>& strides);

  /// By the engine's rule: arrays that merely interleave do not.
  [[nodiscard]] bool may_overlap(const Memory& other) const;
  [[nodiscard]] bool may_overlap_itself() const;

 private:
  const void* data_;
  Footprint bytes_;
};

/// How far an array with no negative strides reaches from its first element.
struct Reach {
  static Reach of(const dlpack::Tensor& tensor);

  const void* data;
  std::int64_t element_bytes;
  /// Up to the last element, both included.
  std::int64_t elements;
};

/// Whether the storage of a PyTorch tensor holds all its elements. It does not once it has been
/// freed or shrunk, as FSDP does with parameters, nor if it is autograd's stand-in for zeros.
bool lies_in_storage(nanobind::handle tensor, const Reach& reach);

}  // namespace dynreduce::python
