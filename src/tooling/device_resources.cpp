#include "tooling/device_resources.hpp"

#include <algorithm>
#include <stdexcept>

#include "api/access.hpp"
#include "core/errors.hpp"

namespace dynreduce {

Device& device_of(const Engine& engine) { return *detail::Access::state_of(engine).device; }

DeviceBuffer::DeviceBuffer(Device& device, std::size_t bytes)
    : memory_(bytes == 0 ? nullptr : static_cast<std::byte*>(device.services().allocate(bytes)),
              Release{&device.services()}),
      bytes_(bytes),
      on_host_(!device.info().is_gpu()) {}

void DeviceBuffer::check_range(std::size_t offset, std::size_t bytes) const {
  if (offset > bytes_ || bytes > bytes_ - offset) {
    refuse("{} bytes at offset {} do not fit in a buffer of {}", bytes, offset, bytes_);
  }
}

void DeviceBuffer::fill(std::byte value) {
  if (bytes_ != 0) services().fill(data(), value, bytes_);
}

void DeviceBuffer::upload(std::span<const std::byte> from, std::size_t offset) {
  check_range(offset, from.size());
  if (!from.empty()) services().copy_to_device(data() + offset, from.data(), from.size());
}

void DeviceBuffer::download(std::span<std::byte> to, std::size_t offset) const {
  check_range(offset, to.size());
  if (!to.empty()) services().copy_to_host(to.data(), data() + offset, to.size());
}

void DeviceBuffer::write(const std::function<void(std::span<std::byte>)>& produce) {
  if (on_host_) {
    produce({data(), bytes_});
    return;
  }
  std::vector<std::byte> staging(bytes_);
  produce(staging);
  upload(staging);
}

std::span<const std::byte> DeviceBuffer::read(std::vector<std::byte>& staging) const {
  if (on_host_) return {data(), bytes_};
  staging.resize(bytes_);
  download(staging);
  return staging;
}

DeviceStream::DeviceStream(Device& device)
    : services_(device.services()), stream_(services_.create_stream()) {}

DeviceStream::~DeviceStream() { services_.destroy_stream(stream_); }

double DeviceStream::time_us(const std::function<void()>& work) const {
  return services_.time_us(stream_, work);
}

double DeviceStream::median_us(int repeats, const std::function<void()>& work) const {
  std::vector<double> times(static_cast<std::size_t>(repeats));
  for (double& time : times) time = time_us(work);
  return median(std::move(times));
}

std::function<void()> DeviceStream::capture(const std::function<void()>& work) const {
  return services_.capture(stream_, work);
}

double median(std::vector<double> values) {
  if (values.empty()) throw std::logic_error("the median of no values");
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

}  // namespace dynreduce
