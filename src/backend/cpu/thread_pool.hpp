#pragma once

#include <atomic>
#include <cstdint>
#include <functional>

namespace dynreduce {

/// While it lives, this thread's launches use another library's threads in place of a pool's own.
class BorrowedThreads {
 public:
  /// Cuts the numbers from `first` up to `last` into ranges of at least `grain`, calls `body` for
  /// each on one of its threads, and returns 0 when all are done. If it returns anything else
  /// without calling `body`, the pool's own threads serve.
  using ParallelFor = std::int32_t (*)(std::int64_t first, std::int64_t last, std::int64_t grain,
                                       void (*body)(std::int64_t, std::int64_t, void* context),
                                       void* context);

  explicit BorrowedThreads(ParallelFor parallel_for);
  BorrowedThreads(const BorrowedThreads&) = delete;
  BorrowedThreads& operator=(const BorrowedThreads&) = delete;
  ~BorrowedThreads();

 private:
  ParallelFor outer_;
};

/// Shares numbered tasks between the caller and workers, which start when they are first needed.
/// An idle worker spins briefly and then sleeps. Threads may share the pool, and it works in the
/// child of a fork.
class ThreadPool {
 public:
  /// Does the tasks from `first` up to `last`. It must not throw.
  using Work = std::function<void(std::uint32_t first, std::uint32_t last)>;

  ThreadPool() = default;
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  /// Returns when all are done. The caller counts as one of the `threads`, and works alone if it
  /// has one task or finds the pool busy. While it waits for workers, it calls `work` with no tasks
  /// once in each interruption_interval.
  void run(int threads, std::uint32_t tasks, const Work& work);

 private:
  class Crew;
  Crew& crew_of_this_process();

  std::atomic<Crew*> crew_ = nullptr;
};

}  // namespace dynreduce
