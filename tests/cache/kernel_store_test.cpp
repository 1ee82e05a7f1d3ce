// Which binary a store takes, and how threads share it.
#include <future>
#include <latch>
#include <thread>

#include "cache/files.hpp"
#include "core/interruption.hpp"
#include "dynreduce/error.hpp"
#include "tests/cache/fixture.hpp"

namespace dynreduce::test {
namespace {

class KernelStoreTest : public CacheTest {
 protected:
  /// Stores kernel 1 with the target's real options, made by a compiler that has the target's name.
  static void store_for_target(const std::string& target) {
    FakeEngine engine(target);
    engine.compiler.flags = make_compiler(Backend::cpu, target)->options();
    engine.maker_of(numbered_signature(1, target));
  }

  static std::string maker_on_best_processor(const std::string& compiler) {
    FakeEngine engine(compiler);
    engine.compiler.flags = make_compiler(Backend::cpu, "x86-64-v4")->options();
    engine.device.fallbacks = {"x86-64-v3", "x86-64-v2"};
    return engine.maker_of(1);
  }
};

TEST_F(KernelStoreTest, CompilesOnceAndThenFindsInMemoryOrInTheDatabase) {
  FakeEngine first;
  EXPECT_EQ(first.store.kernel(numbered_signature(1)), first.store.kernel(numbered_signature(1)));
  EXPECT_EQ(first.store.statistics().compiled, 1);
  EXPECT_EQ(first.store.statistics().loaded_from_database, 0);

  const std::string stored = user_bytes();
  FakeEngine second;
  EXPECT_EQ(second.maker_of(1), "cc 1");
  EXPECT_EQ(second.compiler.compiles, 0);
  EXPECT_EQ(second.store.statistics().loaded_from_database, 1);
  EXPECT_TRUE(user_bytes() == stored);
  EXPECT_TRUE(warnings.empty());
}

TEST_F(KernelStoreTest, KeepsNothingWhenTheCacheIsOff) {
  set_variable("DYNREDUCE_CACHE", "off");
  FakeEngine("cc 1").maker_of(1);
  EXPECT_THROW(FakeEngine("").maker_of(1), Error);
  EXPECT_FALSE(cache::status_of("off"));
  EXPECT_TRUE(warnings.empty());
}

TEST_F(KernelStoreTest, AnotherCompilerCompilesAgain) {
  FakeEngine("cc 1").maker_of(1);
  EXPECT_EQ(FakeEngine("cc 2").maker_of(1), "cc 2");
  EXPECT_EQ(verified_entries(user).size(), 2U);
}

TEST_F(KernelStoreTest, OtherOptionsOrAnotherTargetGetNoOldBinary) {
  FakeEngine().maker_of(1);
  ship();
  FakeEngine engine("cc 2");
  EXPECT_EQ(engine.maker_of(numbered_signature(1, "x86-64-v3")), "cc 2");
  engine.compiler.flags = {"-O", "2"};
  EXPECT_EQ(engine.maker_of(1), "cc 2");
}

TEST_F(KernelStoreTest, AnotherSourceGetsNoOldBinary) {
  Signature signature = numbered_signature(1);
  FakeEngine().maker_of(signature);
  ship();
  Family edited = *signature.variant.family;
  edited.kernel = "Edited";
  signature.variant.family = &edited;
  ASSERT_EQ(text_of(signature), text_of(numbered_signature(1)));
  EXPECT_EQ(FakeEngine("cc 2").maker_of(signature), "cc 2");
}

TEST_F(KernelStoreTest, TheSystemDatabaseComesFirstAndNeedsNoCompiler) {
  FakeEngine("shipped").maker_of(1);
  const std::string shipped = user_bytes();
  set_variable("DYNREDUCE_CACHE", folder.path_of("own.db"));
  FakeEngine("cc 2").maker_of(1);
  set_variable("DYNREDUCE_SYSTEM_CACHE", user);

  FakeEngine engine("cc 2");
  EXPECT_EQ(engine.maker_of(1), "shipped");
  EXPECT_EQ(engine.compiler.version_calls, 0);
  EXPECT_EQ(engine.maker_of(2), "cc 2");
  EXPECT_TRUE(user_bytes() == shipped);
}

TEST_F(KernelStoreTest, WithoutACompilerTheNewestBinaryServes) {
  FakeEngine("cc 1").maker_of(1);
  FakeEngine("cc 2").maker_of(1);
  EXPECT_EQ(FakeEngine("").maker_of(1), "cc 2");

  FakeEngine too_old("cc 0");
  too_old.compiler.while_compiling = [] {
    throw Error(Error::Kind::unavailable, "no such target");
  };
  EXPECT_EQ(too_old.maker_of(1), "cc 2");
}

TEST_F(KernelStoreTest, WithNeitherBinaryNorCompilerTheErrorNamesBothRemedies) {
  const std::string message = message_of([] { FakeEngine("").maker_of(1); });
  for (const char* part : {"f32:sum", "fakecc was not found", "Install the compiler",
                           "DYNREDUCE_SYSTEM_CACHE", "dynreduce-cache build"}) {
    EXPECT_NE(message.find(part), std::string::npos) << message;
  }
}

TEST_F(KernelStoreTest, AProcessorTakesTheBestTargetThatItCanRun) {
  store_for_target("x86-64-v3");
  store_for_target("x86-64-v2");
  EXPECT_EQ(maker_on_best_processor(""), "x86-64-v3");
  ship();
  EXPECT_EQ(maker_on_best_processor(""), "x86-64-v3");

  set_variable("DYNREDUCE_SYSTEM_CACHE", "");
  set_variable("DYNREDUCE_CACHE", user);
  EXPECT_EQ(maker_on_best_processor("x86-64-v3"), "x86-64-v3");
  EXPECT_EQ(verified_entries(user).back().key.target, "x86-64-v4");
}

TEST_F(KernelStoreTest, AnOlderInstructionSetServesOnlyWhereNoCompilerWorks) {
  store_for_target("x86-64-v3");
  ship();
  EXPECT_EQ(maker_on_best_processor("cc"), "cc");
  EXPECT_TRUE(warnings.empty());

  FakeEngine broken;
  broken.device.fallbacks = {"x86-64-v3"};
  broken.compiler.while_compiling = [] { throw Error(Error::Kind::compile_failed, "no linker"); };
  EXPECT_EQ(broken.maker_of(1), "x86-64-v3");
  expect_one_warning("older instruction set serve, since no linker");
}

TEST_F(KernelStoreTest, AGpuTakesTheShippedBinaryOfItsGenerationsFirstChip) {
  FakeEngine builder("shipped");
  builder.compiler.flags = make_compiler(Backend::cuda, "sm_80")->options();
  builder.maker_of(numbered_signature(1, "sm_80"));
  ship();
  FakeEngine engine;
  engine.device.description = describe_target("sm_89");
  engine.device.fallbacks = {"sm_86", "sm_80"};
  EXPECT_EQ(engine.maker_of(numbered_signature(1, "sm_89")), "shipped");
}

TEST_F(KernelStoreTest, AShippedBinaryThatWillNotLoadIsCompiledAgain) {
  FakeEngine("shipped").maker_of(1);
  ship();
  FakeEngine engine("cc 2");
  engine.device.rejected = "shipped";
  EXPECT_EQ(engine.maker_of(1), "cc 2");
  expect_one_warning("will not load (invalid image)");
}

TEST_F(KernelStoreTest, AFreshBinaryThatWillNotLoadIsNotStored) {
  FakeEngine engine;
  engine.device.rejected = "cc 1";
  EXPECT_EQ(message_of([&] { engine.maker_of(1); }), "invalid image");
  EXPECT_FALSE(cache::status_of(user));
}

TEST_F(KernelStoreTest, AFailedCompileIsReportedAndTriedAgain) {
  FakeEngine("cc 0").maker_of(1);
  FakeEngine engine;
  engine.compiler.while_compiling = [] { throw Error(Error::Kind::compile_failed, "the log"); };
  EXPECT_EQ(message_of([&] { engine.maker_of(1); }), "the log");
  engine.compiler.while_compiling = [] {};
  EXPECT_EQ(engine.maker_of(1), "cc 1");
}

TEST_F(KernelStoreTest, TheOldestEntriesGoBeyondTheLimit) {
  set_variable("DYNREDUCE_CACHE_LIMIT", "100K");
  FakeEngine engine;
  for (int number = 1; number <= 20; ++number) {
    engine.maker_of(number);
    EXPECT_LE(user_bytes().size(), 100'000U);
  }
  FakeEngine later("cc 1");
  later.maker_of(20);
  later.maker_of(17);
  EXPECT_EQ(later.compiler.compiles, 0);
  later.maker_of(1);
  EXPECT_EQ(later.compiler.compiles, 1);
}

TEST_F(KernelStoreTest, ThreadsCompileAKernelOnceAndHoldUpNoOther) {
  FakeEngine().maker_of(2);
  FakeEngine engine;
  engine.maker_of(1);
  std::latch compiling(1);
  std::latch released(1);
  engine.compiler.while_compiling = [&] {
    if (engine.compiler.compiles != 2) return;
    compiling.count_down();
    released.wait();
  };
  std::vector<std::future<std::shared_ptr<const Kernel>>> kernels(8);
  for (auto& kernel : kernels) {
    kernel =
        std::async(std::launch::async, [&] { return engine.store.kernel(numbered_signature(3)); });
  }
  compiling.wait();
  // One from memory, one from the database and one from the compiler.
  auto others = std::async(std::launch::async, [&] {
    for (const int number : {1, 2, 4}) engine.maker_of(number);
  });
  EXPECT_EQ(others.wait_for(std::chrono::minutes(1)), std::future_status::ready);
  released.count_down();
  for (auto& kernel : kernels) EXPECT_EQ(kernel.get(), engine.store.kernel(numbered_signature(3)));
  others.get();
  EXPECT_EQ(engine.compiler.compiles, 3);
}

struct CtrlC {};

void press_ctrl_c() { throw CtrlC(); }

TEST_F(KernelStoreTest, AThreadThatWaitsForAnothersCompileCanBeInterrupted) {
  FakeEngine engine;
  std::latch compiling(1);
  std::latch released(1);
  engine.compiler.while_compiling = [&] {
    compiling.count_down();
    released.wait();
  };
  auto other = std::async(std::launch::async, [&] { return engine.maker_of(1); });
  compiling.wait();
  const Interruptible interruptible(press_ctrl_c);
  EXPECT_THROW(engine.maker_of(1), CtrlC);
  released.count_down();
  EXPECT_EQ(other.get(), "cc 1");
}

TEST_F(KernelStoreTest, AThreadThatWaitsTakesOverAnInterruptedCompile) {
  FakeEngine engine;
  static std::atomic<bool> waiting;
  waiting = false;
  std::future<std::string> other;
  engine.compiler.while_compiling = [&] {
    if (engine.compiler.compiles > 1) return;
    other = std::async(std::launch::async, [&] {
      const Interruptible interruptible([] { waiting = true; });
      return engine.maker_of(1);
    });
    while (!waiting) std::this_thread::sleep_for(std::chrono::milliseconds(1));
    press_ctrl_c();
  };
  EXPECT_THROW(engine.maker_of(1), CtrlC);
  EXPECT_EQ(other.get(), "cc 1");
}

TEST_F(KernelStoreTest, ASignalHandlerMayAskForTheKernelThatItsThreadIsCompiling) {
  FakeEngine engine;
  engine.compiler.while_compiling = [&] {
    if (engine.compiler.compiles > 1) return;
    EXPECT_EQ(engine.maker_of(1), "cc 1");
  };
  EXPECT_EQ(engine.maker_of(1), "cc 1");
  EXPECT_EQ(engine.compiler.compiles, 2);
}

TEST_F(KernelStoreTest, AWaitForALockedDatabaseCanBeInterrupted) {
  FakeEngine engine;
  engine.maker_of(1);
  cache::Connection holder(user, cache::Access::write, no_patience());
  holder.execute("BEGIN IMMEDIATE");
  // In a child, since a process has only so much patience.
  EXPECT_TRUE(child_succeeded(start_child([&] {
    const Interruptible interruptible(press_ctrl_c);
    try {
      engine.maker_of(2);
    } catch (const CtrlC&) {
      return warnings.empty();
    }
    return false;
  })));
}

}  // namespace
}  // namespace dynreduce::test
