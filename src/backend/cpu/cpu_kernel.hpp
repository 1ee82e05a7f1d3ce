#pragma once

#include "backend/backend.hpp"
#include "backend/cpu/shared_object.hpp"
#include "backend/cpu/thread_limit.hpp"
#include "backend/cpu/thread_pool.hpp"

namespace dynreduce {

class CpuKernel final : public Kernel {
 public:
  /// The last two must outlive it.
  CpuKernel(const Binary& binary, ThreadPool& pool, const ThreadLimit& limit);

  /// If the calling thread is interrupted, every thread stops before this throws. The outputs are
  /// then partly written.
  void launch(const LaunchShape& shape, std::span<const std::byte> arguments,
              Stream stream) const override;

 private:
  SharedObject object_;
  void (*entry_)(const void* arguments, std::uint32_t task);
  ThreadPool& pool_;
  const ThreadLimit& limit_;
};

}  // namespace dynreduce
