#include "backend/cpu/thread_pool.hpp"

#include <sched.h>

#include <algorithm>
#include <chrono>
#include <latch>
#include <memory>
#include <thread>
#include <vector>

#include "cpu/cpu_test.hpp"

namespace dynreduce::test {
namespace {

bool does_each_task_once(ThreadPool& pool, std::uint32_t tasks) {
  std::vector<int> visits(tasks);
  pool.run(tasks, [&](std::uint32_t first, std::uint32_t last) {
    for (std::uint32_t task = first; task < last; ++task) ++visits[task];
  });
  return std::ranges::count(visits, 1) == tasks;
}

/// Each task waits for all the others, so it returns only if so many threads take part.
void meet_in_pool(ThreadPool& pool, int threads) {
  std::latch everyone(threads);
  pool.run(threads, [&](std::uint32_t, std::uint32_t) { everyone.arrive_and_wait(); });
}

bool works_on_the_caller(ThreadPool& pool, std::uint32_t tasks) {
  std::uint32_t own = 0;
  pool.run(tasks,
           [&, caller = std::this_thread::get_id()](std::uint32_t first, std::uint32_t last) {
             if (std::this_thread::get_id() == caller) own += last - first;
           });
  return own == tasks;
}

TEST(ThreadPool, DoesEachTaskOnce) {
  for (const int threads : {1, 2, 7}) {
    ThreadPool pool(threads);
    for (std::uint32_t tasks = 0; tasks < 300; ++tasks) {
      ASSERT_TRUE(does_each_task_once(pool, tasks)) << threads << " threads, " << tasks << " tasks";
    }
  }
}

TEST(ThreadPool, WakesWorkersThatHaveGoneToSleep) {
  ThreadPool pool(3);
  meet_in_pool(pool, 3);
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  meet_in_pool(pool, 3);
  EXPECT_TRUE(does_each_task_once(pool, 100));
}

TEST(ThreadPool, LeavesASingleTaskToTheCaller) {
  ThreadPool pool(3);
  meet_in_pool(pool, 3);
  for (int round = 0; round < 100; ++round) ASSERT_TRUE(works_on_the_caller(pool, 1));
}

TEST(ThreadPool, LetsSeveralCallersShareIt) {
  ThreadPool pool(3);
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
  ThreadPool pool_{2};
  std::latch entered_{2};
  std::latch released_{1};
  std::jthread holder_{[this] {
    pool_.run(2, [this](std::uint32_t, std::uint32_t) {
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
  auto pool = std::make_unique<ThreadPool>(2);
  meet_in_pool(*pool, 2);
  EXPECT_TRUE(holds_in_forked_child([&] {
    pool.reset();
    return true;
  }));
}

TEST(ThreadCount, ComesFromTheVariableOrElseTheAffinity) {
  const WithVariable five("DYNREDUCE_THREADS", "5");
  EXPECT_EQ(configured_thread_count(), 5);
  const WithVariable unset("DYNREDUCE_THREADS", "");
  EXPECT_TRUE(holds_in_forked_child([] {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    return sched_setaffinity(0, sizeof one, &one) == 0 && configured_thread_count() == 1;
  }));
}

TEST(ThreadCount, RefusesWhatIsNotAWholeNumberInRange) {
  for (const std::string text : {"0", "-2", "1025", "99999999999", "two", "2x", "1.5", " 2"}) {
    const WithVariable threads("DYNREDUCE_THREADS", text);
    EXPECT_TRUE(throws(Error::Kind::invalid_argument,
                       "'" + text + "'; it must be a whole number from 1 to 1024",
                       configured_thread_count));
  }
}

}  // namespace
}  // namespace dynreduce::test
