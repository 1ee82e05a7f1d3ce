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
