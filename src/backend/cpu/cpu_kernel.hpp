#pragma once

#include <optional>

#include "backend/backend.hpp"
#include "backend/cpu/shared_object.hpp"
#include "backend/cpu/thread_limit.hpp"
#include "backend/cpu/thread_pool.hpp"

namespace dynreduce {

class CpuKernel final : public Kernel {
 public:
  /// The last two must outlive it.
  CpuKernel(const Binary& binary, ThreadPool& pool, const ThreadLimit& limit);
  CpuKernel(KernelFunction entry, ThreadPool& pool, const ThreadLimit& limit)
      : entry_(entry), pool_(pool), limit_(limit) {}

  /// For a long task to call. To stop the task it leaves by longjmp.
  static void checkpoint();

  /// If the calling thread is interrupted, every thread stops before this throws. The outputs are
  /// then partly written.
  void launch(const LaunchShape& shape, std::span<const std::byte> arguments,
              Stream stream) const override;

 private:
  std::optional<SharedObject> object_;
  KernelFunction entry_;
  ThreadPool& pool_;
  const ThreadLimit& limit_;
};

}  // namespace dynreduce
