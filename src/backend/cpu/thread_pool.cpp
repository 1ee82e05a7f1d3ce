#include "backend/cpu/thread_pool.hpp"

#include <pthread.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "core/blocked_signals.hpp"
#include "core/errors.hpp"
#include "core/interruption.hpp"
#include "core/warn.hpp"

namespace dynreduce {
namespace {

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

/// Shares shrink as a job nears its end: long ones stream well, and short ones finish together.
std::uint32_t share_of(std::uint32_t unclaimed, std::uint32_t threads) {
  return std::max(1U, unclaimed / (4 * threads));
}

/// Waking a thread can outlast a small reduction, so a waiter spins for about that long first.
class Event {
 public:
  /// Returns whether the condition holds.
  template <class Condition>
  bool await(Condition holds, std::chrono::milliseconds timeout) {
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::microseconds(100);
    while (std::chrono::steady_clock::now() < deadline) {
      if (holds()) return true;
      relax_processor();
    }
    std::unique_lock lock(mutex_);
    ++sleepers_;
    const bool held = changed_.wait_for(lock, timeout, holds);
    --sleepers_;
    return held;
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

thread_local BorrowedThreads::ParallelFor borrowed_threads = nullptr;

/// Each thread starts on a stretch of the tasks of its own, as it does in the lender's kernels. So
/// it finds in its cache what the kernel before has written. Then it helps the others.
class BorrowedJob {
 public:
  BorrowedJob(std::uint32_t threads, std::uint32_t tasks, const ThreadPool::Work& work)
      : work_(work), stretches_(std::min(threads, tasks)), unfinished_(tasks) {
    for (std::size_t i = 0; i < stretches_.size(); ++i) {
      stretches_[i].next = static_cast<std::uint32_t>(i * tasks / stretches_.size());
      stretches_[i].end = static_cast<std::uint32_t>((i + 1) * tasks / stretches_.size());
    }
  }

  /// False if the lender declines.
  bool try_run() {
    const auto body = [](std::int64_t first, std::int64_t /*last*/, void* job) {
      static_cast<BorrowedJob*>(job)->serve(first);
    };
    borrowed_threads(0, std::ssize(stretches_), 1, body, this);
    return unfinished_ == 0;
  }

 private:
  struct alignas(64) Stretch {
    std::atomic<std::uint32_t> next;
    std::uint32_t end;
  };

  void serve(std::size_t own) {
    for (std::size_t i = 0; i < stretches_.size() && unfinished_ > 0; ++i) {
      do_unclaimed_tasks(stretches_[(own + i) % stretches_.size()]);
    }
    // Nothing could interrupt the caller while it waits in the lender's code.
    if (std::this_thread::get_id() != caller_) return;
    while (!finished_.await([this] { return unfinished_ == 0; }, interruption_interval)) {
      work_(0, 0);
    }
  }

  void do_unclaimed_tasks(Stretch& stretch) {
    std::uint32_t done = 0;
    std::uint32_t first = stretch.next;
    while (first < stretch.end) {
      const std::uint32_t share = share_of(stretch.end - first, 1);
      if (!stretch.next.compare_exchange_weak(first, first + share)) continue;
      work_(first, first + share);
      done += share;
      first = stretch.next;
    }
    if (done > 0 && unfinished_.fetch_sub(done) == done) finished_.announce();
  }

  const ThreadPool::Work& work_;
  const std::thread::id caller_ = std::this_thread::get_id();
  std::vector<Stretch> stretches_;
  std::atomic<std::uint32_t> unfinished_;
  Event finished_;
};

}  // namespace

BorrowedThreads::BorrowedThreads(ParallelFor parallel_for)
    : outer_(std::exchange(borrowed_threads, parallel_for)) {}

BorrowedThreads::~BorrowedThreads() { borrowed_threads = outer_; }

/// The workers of one process, and the job that they share.
class ThreadPool::Crew {
 public:
  Crew() = default;
  Crew(const Crew&) = delete;
  Crew& operator=(const Crew&) = delete;
  ~Crew() {
    stopping_ = true;
    posted_.announce();
    for (std::thread& worker : workers_) worker.join();
  }

  /// An inherited crew has no threads, and its locks may be held for good.
  [[nodiscard]] bool inherited() const { return generation_ != fork_generation(); }

  bool try_run(std::uint32_t threads, std::uint32_t tasks, const Work& work) {
    // Not a mutex, since a signal handler may bring the thread that has the crew back here.
    if (busy_.exchange(true, std::memory_order_acquire)) return false;
    hire(std::min(threads, tasks) - 1);
    work_ = &work;
    tasks_ = tasks;
    unfinished_ = tasks;
    offer_ = {.unclaimed = tasks, .threads = threads};
    posted_.announce();
    do_unclaimed_tasks(0);
    while (!finished_.await([this] { return unfinished_ == 0; }, interruption_interval)) {
      work(0, 0);
    }
    busy_.store(false, std::memory_order_release);
    return true;
  }

 private:
  /// The two change as one, so that no thread claims a task under an earlier job's limit.
  struct alignas(8) Offer {
    std::uint32_t unclaimed;
    /// The caller has the number 0, and workers count from 1. Those below this take part.
    std::uint32_t threads;

    [[nodiscard]] bool is_open_to(std::uint32_t number) const {
      return unclaimed > 0 && number < threads;
    }
  };

  void hire(std::size_t workers) {
    if (workers_.size() >= workers || refused_) return;
    try {
      const BlockedSignals blocked;
      while (workers_.size() < workers) {
        workers_.emplace_back([this, number = workers_.size() + 1] { serve(number); });
      }
    } catch (const std::exception&) {
      refused_ = true;
      warn(fmt::format("the system allows only {} of {} CPU threads", workers_.size() + 1,
                       workers + 1));
    }
  }

  void serve(std::uint32_t number) {
    pthread_setname_np(pthread_self(), "dynreduce");
    while (!stopping_) {
      do_unclaimed_tasks(number);
      posted_.await([&] { return offer_.load().is_open_to(number) || stopping_; },
                    std::chrono::hours(24));
    }
  }

  /// The job is read only after a claim, which keeps it from ending.
  void do_unclaimed_tasks(std::uint32_t number) {
    std::uint32_t done = 0;
    Offer offer = offer_;
    while (offer.is_open_to(number)) {
      const std::uint32_t share = share_of(offer.unclaimed, offer.threads);
      if (!offer_.compare_exchange_weak(offer, {offer.unclaimed - share, offer.threads})) continue;
      const std::uint32_t first = tasks_ - offer.unclaimed;
      (*work_)(first, first + share);
      done += share;
      offer = offer_;
    }
    // Once for all its claims, since the threads contend for this count.
    if (done > 0 && unfinished_.fetch_sub(done) == done) finished_.announce();
  }

  const unsigned generation_ = fork_generation();
  std::atomic<bool> busy_ = false;
  std::vector<std::thread> workers_;
  bool refused_ = false;

  const Work* work_ = nullptr;
  std::uint32_t tasks_ = 0;
  std::atomic<Offer> offer_{Offer{0, 0}};
  std::atomic<std::uint32_t> unfinished_ = 0;
  std::atomic<bool> stopping_ = false;
  Event posted_;
  Event finished_;
};

ThreadPool::~ThreadPool() {
  const Crew* const crew = crew_;
  if (crew != nullptr && !crew->inherited()) delete crew;
}

void ThreadPool::run(int threads, std::uint32_t tasks, const Work& work) {
  const bool shared = tasks > 1 && threads > 1;
  if (shared && borrowed_threads != nullptr && BorrowedJob(threads, tasks, work).try_run()) return;
  if (!shared || !crew_of_this_process().try_run(threads, tasks, work)) work(0, tasks);
}

ThreadPool::Crew& ThreadPool::crew_of_this_process() {
  Crew* crew = crew_;
  if (crew != nullptr && !crew->inherited()) return *crew;
  // An inherited crew cannot be destroyed, so it is abandoned.
  auto fresh = std::make_unique<Crew>();
  return crew_.compare_exchange_strong(crew, fresh.get()) ? *fresh.release() : *crew;
}

}  // namespace dynreduce
