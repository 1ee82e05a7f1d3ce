#pragma once

#include <atomic>
#include <cstdint>
#include <functional>

namespace dynreduce {

/// $DYNREDUCE_THREADS, or else the processors that this thread may run on. Refuses a bad value.
int configured_thread_count();

/// Shares numbered tasks between the caller and workers, which start when they are first needed.
/// An idle worker spins briefly and then sleeps. Threads may share the pool, and it works in the
/// child of a fork.
class ThreadPool {
 public:
  /// Does the tasks from `first` up to `last`. It must not throw.
  using Work = std::function<void(std::uint32_t first, std::uint32_t last)>;

  /// The caller counts as one of the threads.
  explicit ThreadPool(int threads);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  /// Returns when all are done. A caller that has one task, or finds the pool busy, works alone.
  void run(std::uint32_t tasks, const Work& work);

 private:
  class Crew;
  Crew& crew_of_this_process();

  int threads_;
  std::atomic<Crew*> crew_ = nullptr;
};

}  // namespace dynreduce
