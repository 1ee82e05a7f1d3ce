#include "backend/cpu/thread_pool.hpp"

#include <algorithm>
#include <chrono>
#include <latch>
#include <memory>
#include <mutex>
#include <set>
#include <thread>
#include <vector>

#include "cpu/cpu_test.hpp"

namespace dynreduce::test {
namespace {

bool does_each_task_once(ThreadPool& pool, std::uint32_t tasks, int threads = 3) {
  std::vector<int> visits(tasks);
  pool.run(threads, tasks, [&](std::uint32_t first, std::uint32_t last) {
    for (std::uint32_t task = first; task < last; ++task) ++visits[task];
  });
  return std::ranges::count(visits, 1) == tasks;
}

/// Each task waits for all the others, so it returns only if so many threads take part.
void meet_in_pool(ThreadPool& pool, int threads) {
  std::latch everyone(threads);
  pool.run(threads, threads, [&](std::uint32_t first, std::uint32_t last) {
    if (first < last) everyone.arrive_and_wait();
  });
}

bool works_on_the_caller(ThreadPool& pool, std::uint32_t tasks) {
  std::uint32_t own = 0;
  pool.run(3, tasks,
           [&, caller = std::this_thread::get_id()](std::uint32_t first, std::uint32_t last) {
             if (std::this_thread::get_id() == caller) own += last - first;
           });
  return own == tasks;
}

using Body = void (*)(std::int64_t, std::int64_t, void*);

/// The caller takes the first number, as in OpenMP.
std::int32_t lend_new_threads(std::int64_t first, std::int64_t last, std::int64_t /*grain*/,
                              Body body, void* context) {
  std::vector<std::jthread> others;
  for (std::int64_t i = first + 1; i < last; ++i) others.emplace_back(body, i, i + 1, context);
  body(first, first + 1, context);
  return 0;
}

TEST(ThreadPool, BorrowedThreadsDoEachTaskOnceHoweverFewAreLent) {
  const BorrowedThreads::ParallelFor lend_none = [](std::int64_t first, std::int64_t last,
                                                    std::int64_t, Body body, void* context) {
    body(first, last, context);
    return 0;
  };
  ThreadPool pool;
  for (const auto lender : {lend_new_threads, lend_none}) {
    const BorrowedThreads borrowed(lender);
    for (std::uint32_t tasks = 0; tasks < 100; ++tasks)
      ASSERT_TRUE(does_each_task_once(pool, tasks)) << tasks;
  }
}

TEST(ThreadPool, ItsOwnThreadsServeWhereTheLenderDeclines) {
  ThreadPool pool;
  const BorrowedThreads borrowed(
      [](std::int64_t, std::int64_t, std::int64_t, Body, void*) { return 1; });
  meet_in_pool(pool, 3);
  EXPECT_TRUE(does_each_task_once(pool, 100));
}

TEST(ThreadPool, TheCallerCanBeInterruptedWhileItWaitsForBorrowedThreads) {
  ThreadPool pool;
  const BorrowedThreads borrowed(lend_new_threads);
  std::latch both(2);
  std::atomic<bool> was_asked = false;
  pool.run(2, 2, [&, caller = std::this_thread::get_id()](std::uint32_t first, std::uint32_t last) {
    if (first == last) {
      was_asked = true;
      return was_asked.notify_all();
    }
    both.arrive_and_wait();
    if (std::this_thread::get_id() != caller) was_asked.wait(false);
  });
  EXPECT_TRUE(was_asked);
}

TEST(ThreadPool, DoesEachTaskOnce) {
  for (const int threads : {1, 2, 7}) {
    ThreadPool pool;
    for (std::uint32_t tasks = 0; tasks < 300; ++tasks) {
      ASSERT_TRUE(does_each_task_once(pool, tasks, threads))
          << threads << " threads, " << tasks << " tasks";
    }
  }
}

TEST(ThreadPool, WakesWorkersThatHaveGoneToSleep) {
  ThreadPool pool;
  meet_in_pool(pool, 3);
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  meet_in_pool(pool, 3);
  EXPECT_TRUE(does_each_task_once(pool, 100));
}

TEST(ThreadPool, LeavesASingleTaskToTheCaller) {
  ThreadPool pool;
  meet_in_pool(pool, 3);
  for (int round = 0; round < 100; ++round) ASSERT_TRUE(works_on_the_caller(pool, 1));
}

TEST(ThreadPool, KeepsToALimitThatFallsAndRisesAgain) {
  ThreadPool pool;
  for (const int threads : {1, 2, 3}) {
    meet_in_pool(pool, 6);
    std::mutex mutex;
    std::set<std::thread::id> seen;
    pool.run(threads, 200, [&](std::uint32_t, std::uint32_t) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
      const std::lock_guard lock(mutex);
      seen.insert(std::this_thread::get_id());
    });
    EXPECT_LE(std::ssize(seen), threads);
  }
}

TEST(ThreadPool, CallsBackWhileTheCallerWaitsForAWorker) {
  ThreadPool pool;
  std::latch both(2);
  std::atomic<bool> called_back = false;
  pool.run(2, 2, [&, caller = std::this_thread::get_id()](std::uint32_t first, std::uint32_t last) {
    if (first == last) {
      called_back = true;
      called_back.notify_all();
      return;
    }
    both.arrive_and_wait();
    if (std::this_thread::get_id() != caller) called_back.wait(false);
  });
  EXPECT_TRUE(called_back);
}

TEST(ThreadPool, LetsSeveralCallersShareIt) {
  ThreadPool pool;
  std::vector<std::jthread> callers(4);
  for (std::jthread& caller : callers) {
    caller = std::jthread([&] {
      for (int round = 0; round < 200; ++round) EXPECT_TRUE(does_each_task_once(pool, 50));
    });
  }
}

/// While it lives, another thread's job holds both threads of the pool.
class OccupiedPool {
 public:
  OccupiedPool() { entered_.wait(); }
  OccupiedPool(const OccupiedPool&) = delete;
  OccupiedPool& operator=(const OccupiedPool&) = delete;
  ~OccupiedPool() { released_.count_down(); }

  ThreadPool& pool() { return pool_; }

 private:
  ThreadPool pool_;
  std::latch entered_{2};
  std::latch released_{1};
  std::jthread holder_{[this] {
    pool_.run(2, 2, [this](std::uint32_t first, std::uint32_t last) {
      if (first == last) return;
      entered_.count_down();
      released_.wait();
    });
  }};
};

TEST(ThreadPool, LetsACallerThatFindsItBusyWorkAlone) {
  OccupiedPool occupied;
  EXPECT_TRUE(works_on_the_caller(occupied.pool(), 100));
}

TEST(ThreadPool, HasWorkersAgainAfterAForkInTheMiddleOfAJob) {
  OccupiedPool occupied;
  EXPECT_TRUE(holds_in_forked_child([&] {
    meet_in_pool(occupied.pool(), 2);
    return does_each_task_once(occupied.pool(), 100);
  }));
}

TEST(ThreadPool, CanBeDestroyedAfterAFork) {
  auto pool = std::make_unique<ThreadPool>();
  meet_in_pool(*pool, 2);
  EXPECT_TRUE(holds_in_forked_child([&] {
    pool.reset();
    return true;
  }));
}

}  // namespace
}  // namespace dynreduce::test
