#include "backend/gpu/runtime.hpp"

#include "core/errors.hpp"

namespace dynreduce {

void GpuRuntime::raise(VendorStatus status, std::string_view action) const {
  fail(status == gpu::out_of_memory ? Error::Kind::out_of_memory : Error::Kind::device_failed,
       "the {} back end could not {}: {}", backend, action, explain(status));
}

int GpuRuntime::device_count() const {
  int count = 0;
  const VendorStatus started = initialise(0);
  const VendorStatus status = started != 0 ? started : count_devices(&count);
  if (status != 0 || count <= 0) {
    fail(Error::Kind::unavailable, "the {} back end found no device: {}", backend,
         status != 0 ? explain(status) : "its runtime lists none");
  }
  return count;
}

int GpuRuntime::device(int ordinal) const {
  const int count = device_count();
  if (ordinal < 0 || ordinal >= count) {
    fail(Error::Kind::unavailable, "the {} back end has no device {}; it has {}, counted from 0",
         backend, ordinal, count);
  }
  int handle = 0;
  check(get_device(&handle, ordinal), "open the device");
  return handle;
}

std::string GpuRuntime::name_of(int device) const {
  std::array<char, 256> name{};
  check(get_name(name.data(), name.size() - 1, device), "read the device's name");
  return name.data();
}

int GpuRuntime::attribute(int device, int which, int otherwise) const {
  int value = 0;
  const VendorStatus status = get_attribute(&value, which, device);
  // Explaining an error also takes it off HIP's record, where the application would find it.
  if (status != 0) explain(status);
  return status == 0 && value > 0 ? value : otherwise;
}

}  // namespace dynreduce
