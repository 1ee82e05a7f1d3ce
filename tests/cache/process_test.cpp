// Stores in several processes: racing, killed, locked out and forked.
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstdio>
#include <latch>
#include <thread>

#include "support/random.hpp"
#include "support/sanitizer.hpp"
#include "tests/cache/fixture.hpp"

namespace dynreduce::test {
namespace {

/// A clock that stops while this thread runs or queues for a core, so that a loaded machine does
/// not move it.
double seconds_asleep() {
  const std::chrono::duration<double> now = std::chrono::steady_clock::now().time_since_epoch();
  double running_ns = 0;
  double queueing_ns = 0;
  if (std::FILE* const file = std::fopen("/proc/thread-self/schedstat", "re")) {
    // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion): the kernel wrote them.
    if (std::fscanf(file, "%lf %lf", &running_ns, &queueing_ns) != 2) running_ns = 0;
    std::fclose(file);
  }
  return now.count() - (running_ns + queueing_ns) * 1e-9;
}

class CacheProcesses : public CacheTest {
 protected:
  /// Each takes a kernel that all need, and one of its own.
  void race_32_jobs(std::size_t most_warnings) {
    std::vector<pid_t> children(32);
    for (int job = 0; job < 32; ++job) {
      children[job] = start_child([&] {
        FakeEngine engine;
        return engine.maker_of(100) == "cc 1" && engine.maker_of(job + 1) == "cc 1" &&
               warnings.size() <= most_warnings;
      });
    }
    for (const pid_t child : children) EXPECT_TRUE(child_succeeded(child));
  }

  /// Runs `job` in a child while this process holds the database's exclusive lock.
  bool succeeds_locked_out(const std::function<bool()>& job) {
    FakeEngine engine;
    for (int number = 1; number <= 20; ++number) engine.maker_of(number);
    cache::Connection holder(user, cache::Access::write, no_patience());
    holder.execute("BEGIN EXCLUSIVE");
    return child_succeeded(start_child(job));
  }
};

TEST_F(CacheProcesses, ManyThatStartAtOnceLoseNoEntry) {
  race_32_jobs(0);
  EXPECT_EQ(verified_entries(user).size(), 33U);
}

TEST_F(CacheProcesses, ManyThatMeetDamageAtOnceLeaveASoundDatabase) {
  FakeEngine().maker_of(1);
  write_user_bytes(user_bytes().substr(0, 5000));
  race_32_jobs(1);
  FakeEngine().maker_of(1);
  EXPECT_FALSE(verified_entries(user).empty());
}

TEST_F(CacheProcesses, WritersKilledAtRandomLeaveASoundDatabase) {
  set_variable("DYNREDUCE_CACHE_LIMIT", "1M");
  Random random(1);
  int torn = 0;
  for (int round = 1; torn < 5 && round <= 1000; ++round) {
    const pid_t writer = start_child([&]() -> bool {
      FakeEngine engine;
      engine.compiler.binary_bytes = 100'000;
      for (int number = round * 10'000;; ++number) engine.maker_of(number);
    });
    // The journal exists only during a write.
    for (int look = 0; look < 1000 && access((user + "-journal").c_str(), F_OK) != 0; ++look)
      usleep(50);
    usleep(random.up_to(500));
    kill(writer, SIGKILL);
    ASSERT_FALSE(child_succeeded(writer));
    torn += folder.read("kernels.db-journal") ? 1 : 0;
    EXPECT_EQ(FakeEngine().maker_of(round), "cc 1");
    EXPECT_EQ(verified_entries(user).back().key.signature, text_of(numbered_signature(round)));
  }
  EXPECT_EQ(torn, 5);
  EXPECT_EQ(warnings, std::vector<std::string>());
}

TEST_F(CacheProcesses, HitsIgnoreAnExclusiveLock) {
  EXPECT_TRUE(succeeds_locked_out([&] {
    FakeEngine engine;
    for (int number = 1; number <= 20; ++number) engine.maker_of(number);
    return engine.compiler.compiles == 0 && warnings.empty();
  }));
}

TEST_F(CacheProcesses, AnExclusiveLockDelaysAllEnginesByTwoSecondsInAll) {
  const auto job = [&] {
    const double start = seconds_asleep();
    for (int engines = 0; engines < 3; ++engines) {
      FakeEngine engine;
      for (int number = 21; number <= 25; ++number) engine.maker_of(number);
    }
    return seconds_asleep() - start <= 2 && warnings.size() == 1 &&
           warnings[0].find("locked") != std::string::npos;
  };
  // A virtual machine may be paused unseen, which can only lengthen the time.
  EXPECT_TRUE(succeeds_locked_out(job) || succeeds_locked_out(job) || succeeds_locked_out(job));
}

class CacheAcrossFork : public CacheTest {
 protected:
  void SetUp() override {
    if (has_address_sanitizer())
      GTEST_SKIP() << "the sanitizer's own allocator can deadlock in a fork beside busy threads";
  }
};

TEST_F(CacheAcrossFork, AChildDoesNotWaitForItsParentsCompile) {
  FakeEngine engine;
  std::latch compiling(1);
  std::latch released(1);
  engine.compiler.while_compiling = [&, parent = getpid()] {
    if (getpid() != parent) return;
    compiling.count_down();
    released.wait();
  };
  const std::jthread compiler([&] { engine.maker_of(1); });
  compiling.wait();
  EXPECT_TRUE(child_succeeded(start_child([&] { return engine.maker_of(1) == "cc 1"; })));
  released.count_down();
}

TEST_F(CacheAcrossFork, AChildInheritsNoLockOfBusyThreads) {
  FakeEngine engine;
  engine.maker_of(1);
  const std::jthread reader([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) engine.maker_of(1);
  });
  const std::jthread writer([&](const std::stop_token& stop) {
    for (int number = 1000; !stop.stop_requested(); ++number) engine.maker_of(number);
  });
  for (int number = 2; number < 30; ++number) {
    ASSERT_TRUE(child_succeeded(start_child([&] {
      engine.maker_of(number);
      return FakeEngine("").maker_of(number) == "cc 1";
    })));
  }
}

class CpuAfterFork : public CacheTest {};

TEST_F(CpuAfterFork, RunsItsParentsKernelsAndCompilesItsOwn) {
  set_variable("DYNREDUCE_THREADS", "4");
  const Engine engine({.backend = Backend::cpu});
  const std::vector<float> twos(1 << 21, 2);
  const auto gives = [&](Op op, float expected) {
    std::vector<float> rows(2048);
    engine.reduce({.lengths = {2048, 1024}, .axes = {1}, .operations = {{op}}}, twos.data(),
                  {.values = rows.data()});
    return rows == std::vector<float>(2048, expected);
  };
  ASSERT_TRUE(gives(Op::sum, 2048));
  EXPECT_TRUE(
      child_succeeded(start_child([&] { return gives(Op::sum, 2048) && gives(Op::max, 2); })));
  EXPECT_TRUE(gives(Op::max, 2));
  EXPECT_EQ(verified_entries(user).size(), 2U);
}

}  // namespace
}  // namespace dynreduce::test
