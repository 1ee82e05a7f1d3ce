#include "backend/cpu/thread_pool.hpp"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <charconv>
#include <chrono>
#include <condition_variable>
#include <csignal>
#include <cstdlib>
#include <memory>
#include <mutex>
#include <string_view>
#include <system_error>
#include <thread>
#include <vector>

#include "core/errors.hpp"
#include "core/warn.hpp"

namespace dynreduce {
namespace {

constexpr int max_pool_threads = 1024;

/// How many forks lie between the first process that asked and this one.
unsigned fork_generation() {
  static std::atomic<unsigned> generation = 0;
  [[maybe_unused]] static const int registered =
      pthread_atfork(nullptr, nullptr, [] { ++generation; });
  return generation.load(std::memory_order_relaxed);
}

void relax_processor() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

}  // namespace

/// The workers of one process, and the job that they share.
class ThreadPool::Crew {
 public:
  explicit Crew(int threads) : threads_(threads) {}
  Crew(const Crew&) = delete;
  Crew& operator=(const Crew&) = delete;
  ~Crew() {
    stopping_ = true;
    posted_.announce();
    for (std::thread& worker : workers_) worker.join();
  }

  /// An inherited crew has no threads, and its locks may be held for good.
  [[nodiscard]] bool inherited() const { return generation_ != fork_generation(); }

  bool try_run(std::uint32_t tasks, const Work& work) {
    const std::unique_lock turn(busy_, std::try_to_lock);
    if (!turn) return false;
    hire(std::min<std::size_t>(threads_, tasks) - 1);
    work_ = &work;
    tasks_ = tasks;
    unfinished_ = tasks;
    unclaimed_ = tasks;
    posted_.announce();
    do_unclaimed_tasks();
    finished_.await([this] { return unfinished_ == 0; });
    return true;
  }

 private:
  /// Waking a thread can outlast a small reduction, so a waiter spins for about that long first.
  class Event {
   public:
    template <class Condition>
    void await(Condition holds) {
      const auto deadline = std::chrono::steady_clock::now() + std::chrono::microseconds(100);
      while (std::chrono::steady_clock::now() < deadline) {
        if (holds()) return;
        relax_processor();
      }
      std::unique_lock lock(mutex_);
      ++sleepers_;
      changed_.wait(lock, holds);
      --sleepers_;
    }

    /// The condition must have been made true by a sequentially consistent store.
    void announce() {
      if (sleepers_ == 0) return;
      const std::lock_guard lock(mutex_);
      changed_.notify_all();
    }

   private:
    std::mutex mutex_;
    std::condition_variable changed_;
    std::atomic<int> sleepers_ = 0;
  };

  void hire(std::size_t workers) {
    if (workers_.size() >= workers || refused_) return;
    workers_.reserve(workers);
    // Workers inherit this mask, so the application's signals reach only its own threads.
    sigset_t blocked;
    sigset_t before;
    sigfillset(&blocked);
    for (const int fault : {SIGSEGV, SIGBUS, SIGILL, SIGFPE}) sigdelset(&blocked, fault);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    try {
      while (workers_.size() < workers) workers_.emplace_back([this] { serve(); });
    } catch (const std::exception&) {
      refused_ = true;
    }
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    if (refused_) {
      warn(fmt::format("the system allows only {} of {} CPU threads", workers_.size() + 1,
                       threads_));
    }
  }

  void serve() {
    pthread_setname_np(pthread_self(), "dynreduce");
    while (!stopping_) {
      do_unclaimed_tasks();
      posted_.await([this] { return unclaimed_ > 0 || stopping_; });
    }
  }

  /// Shares shrink as the job nears its end: long ones stream well, and short ones finish together.
  /// The job is read only after a claim, which keeps it from ending.
  void do_unclaimed_tasks() {
    std::uint32_t left = unclaimed_;
    while (left > 0) {
      const std::uint32_t share = std::max(1U, left / (4 * threads_));
      if (!unclaimed_.compare_exchange_weak(left, left - share)) continue;
      const std::uint32_t first = tasks_ - left;
      (*work_)(first, first + share);
      if (unfinished_.fetch_sub(share) == share) finished_.announce();
      left = unclaimed_;
    }
  }

  const std::uint32_t threads_;
  const unsigned generation_ = fork_generation();
  std::mutex busy_;
  std::vector<std::thread> workers_;
  bool refused_ = false;

  const Work* work_ = nullptr;
  std::uint32_t tasks_ = 0;
  std::atomic<std::uint32_t> unclaimed_ = 0;
  std::atomic<std::uint32_t> unfinished_ = 0;
  std::atomic<bool> stopping_ = false;
  Event posted_;
  Event finished_;
};

int configured_thread_count() {
  const char* const variable = std::getenv("DYNREDUCE_THREADS");  // NOLINT(concurrency-mt-unsafe)
  const std::string_view text = variable != nullptr ? variable : "";
  if (text.empty()) {
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
    return std::clamp(static_cast<int>(std::thread::hardware_concurrency()), 1, max_pool_threads);
  }
  int threads = 0;
  const char* const end = text.data() + text.size();
  if (std::from_chars(text.data(), end, threads).ptr != end || threads < 1 ||
      threads > max_pool_threads) {
    refuse("DYNREDUCE_THREADS is '{}'; it must be a whole number from 1 to {}", text,
           max_pool_threads);
  }
  return threads;
}

ThreadPool::ThreadPool(int threads) : threads_(threads) {}

ThreadPool::~ThreadPool() {
  const Crew* const crew = crew_;
  if (crew != nullptr && !crew->inherited()) delete crew;
}

void ThreadPool::run(std::uint32_t tasks, const Work& work) {
  if (tasks > 1 && threads_ > 1 && crew_of_this_process().try_run(tasks, work)) return;
  work(0, tasks);
}

ThreadPool::Crew& ThreadPool::crew_of_this_process() {
  Crew* crew = crew_;
  if (crew != nullptr && !crew->inherited()) return *crew;
  // An inherited crew cannot be destroyed, so it is abandoned.
  auto fresh = std::make_unique<Crew>(threads_);
  return crew_.compare_exchange_strong(crew, fresh.get()) ? *fresh.release() : *crew;
}

}  // namespace dynreduce
