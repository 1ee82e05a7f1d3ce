// The parts of DLPack's ABI, major version 1, that nanobind does not declare.
#pragma once

#include <nanobind/ndarray.h>

#include <cstdint>

namespace dynreduce::python::dlpack {

using Tensor = nanobind::dlpack::dltensor;

inline constexpr std::uint32_t major_version = 1;
inline constexpr std::uint64_t read_only_flag = 1;
inline constexpr std::uint64_t copied_flag = 2;

enum DeviceType : std::int32_t {
  cpu = 1,
  cuda = 2,
  cuda_host = 3,
  rocm = 10,
  rocm_host = 11,
  cuda_managed = 13,
};

struct Version {
  std::uint32_t major;
  std::uint32_t minor;
};

struct ManagedTensor {
  Version version;
  void* context;
  void (*release)(ManagedTensor* self);
  std::uint64_t flags;
  Tensor tensor;
};

/// A library's table of C functions, which return 0 or set a Python exception.
struct ExchangeApi {
  Version version;
  const ExchangeApi* older;
  void (*allocate)();
  void (*export_array)();
  void (*import_array)();
  /// May be null.
  int (*describe)(void* array, Tensor* description);
  int (*current_stream)(std::int32_t device_type, std::int32_t device, void** stream);
};

inline void* data_of(const Tensor& tensor) {
  return static_cast<char*>(tensor.data) + tensor.byte_offset;
}

}  // namespace dynreduce::python::dlpack
