// What dynreduce's API leaves to the vendor's runtime: which device is current, and timing.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "dynreduce/engine.hpp"

namespace dynreduce::compat {

struct CurrentDevice {
  int ordinal = 0;
  /// Tells apart CUDA's contexts on one device, each of which loads kernels for itself.
  std::uint64_t context = 0;
};

class CallersRuntime {
 public:
  /// Null unless the process has loaded that back end's runtime, and it has a device.
  static std::unique_ptr<CallersRuntime> find(Backend backend);

  virtual ~CallersRuntime() = default;

  /// That of the calling thread.
  [[nodiscard]] virtual CurrentDevice current() const = 0;

  /// The device's time for what `work` queues on the stream, which has finished on return.
  [[nodiscard]] float time_ms(Stream stream, const std::function<void()>& work) const;

 protected:
  struct Events {
    int (*create)(void**, unsigned);
    int (*destroy)(void*);
    int (*record)(void*, Stream);
    int (*synchronize)(void*);
    int (*elapsed_ms)(float*, void*, void*);
  };
  explicit CallersRuntime(const Events& events) : events_(events) {}

 private:
  Events events_;
};

}  // namespace dynreduce::compat
