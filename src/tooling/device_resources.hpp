// Memory, streams and timing on an engine's device, for our own programs and tests.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "backend/backend.hpp"
#include "dynreduce/engine.hpp"

namespace dynreduce {

Device& device_of(const Engine& engine);

/// Uninitialised device memory, aligned to 256 bytes. It must not outlive its device.
/// Its methods have finished when they return, but do not wait for work queued on a stream.
class DeviceBuffer {
 public:
  DeviceBuffer(Device& device, std::size_t bytes);

  /// A device address. It is null if the size is 0.
  [[nodiscard]] std::byte* data() const { return memory_.get(); }
  [[nodiscard]] std::size_t size() const { return bytes_; }
  [[nodiscard]] Buffer buffer() const { return {data(), bytes_}; }

  /// Whether the host may read and write data() itself.
  [[nodiscard]] bool on_host() const { return on_host_; }

  void fill(std::byte value);
  void upload(std::span<const std::byte> from, std::size_t offset = 0);
  void download(std::span<std::byte> to, std::size_t offset = 0) const;

  /// Lets `produce` write the whole buffer: in place on the CPU, else through a host copy.
  void write(const std::function<void(std::span<std::byte>)>& produce);

  /// The contents as host memory: the buffer itself on the CPU, else a copy kept in `staging`.
  [[nodiscard]] std::span<const std::byte> read(std::vector<std::byte>& staging) const;

 private:
  struct Release {
    DeviceServices* services;
    void operator()(std::byte* memory) const noexcept { services->free(memory); }
  };

  [[nodiscard]] DeviceServices& services() const { return *memory_.get_deleter().services; }
  void check_range(std::size_t offset, std::size_t bytes) const;

  std::unique_ptr<std::byte, Release> memory_;
  std::size_t bytes_;
  bool on_host_;
};

/// A stream of its own, with timers. It must not outlive its device.
class DeviceStream {
 public:
  explicit DeviceStream(Device& device);
  DeviceStream(const DeviceStream&) = delete;
  DeviceStream& operator=(const DeviceStream&) = delete;
  ~DeviceStream();

  [[nodiscard]] Stream get() const { return stream_; }
  void synchronize() const { services_.synchronize(stream_); }

  /// The device's time for what `work` queues on this stream, which has finished on return.
  [[nodiscard]] double time_us(const std::function<void()>& work) const;

  /// The median of that many such times. The caller warms up first.
  [[nodiscard]] double median_us(int repeats, const std::function<void()>& work) const;

  /// Captures what `work` queues. The result queues it again, on a GPU as one graph.
  [[nodiscard]] std::function<void()> capture(const std::function<void()>& work) const;

 private:
  DeviceServices& services_;
  Stream stream_;
};

/// Of at least one value.
double median(std::vector<double> values);

}  // namespace dynreduce
