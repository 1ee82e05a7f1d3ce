// Compiling ahead, compiling side by side, and what a process says about its compiles.
#include <dynreduce/dynreduce.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <set>
#include <thread>

#include "backend/abandonable_compiler.hpp"
#include "backend/cpu/thread_limit.hpp"
#include "core/interruption.hpp"
#include "dynreduce/error.hpp"
#include "jit/source.hpp"
#include "plan/ahead.hpp"
#include "plan/planner.hpp"
#include "support/random.hpp"
#include "tests/cache/fixture.hpp"
#include "tooling/coverage.hpp"

namespace dynreduce::test {
namespace {

using namespace std::chrono_literals;

class Warming : public CacheTest {
 protected:
  static std::vector<Signature> numbered_signatures(int count) {
    std::vector<Signature> signatures;
    for (int number = 1; number <= count; ++number)
      signatures.push_back(numbered_signature(number));
    return signatures;
  }

  static bool holds_within_a_minute(const std::function<bool()>& condition) {
    for (int turn = 0; turn < 60'000 && !condition(); ++turn) std::this_thread::sleep_for(1ms);
    return condition();
  }
};

TEST_F(Warming, APlansKernelsCompileSideBySide) {
  if (usable_processors() < 2) GTEST_SKIP() << "there is only one processor";
  FakeEngine engine;
  engine.compiler.while_compiling = [&] {
    EXPECT_TRUE(holds_within_a_minute([&] { return engine.compiler.compiles == 2; }));
  };
  const std::vector signatures{numbered_signature(1), numbered_signature(2), numbered_signature(1)};
  const auto kernels = engine.store.kernels(signatures);
  ASSERT_EQ(kernels.size(), 3U);
  for (std::size_t i = 0; i < kernels.size(); ++i)
    EXPECT_EQ(kernels[i], engine.store.kernel(signatures[i]));
  EXPECT_EQ(engine.compiler.compiles, 2);
}

TEST_F(Warming, AnInterruptionWaitsForNoneOfAVendorsCompiles) {
  struct Stop {};
  static std::atomic<int> started;
  static std::atomic<int> ended;
  std::atomic<bool> released = false;
  started = ended = 0;
  auto slow = std::make_unique<FakeCompiler>();
  slow->release = "cc 1";
  slow->while_compiling = [&] {
    ++started;
    holds_within_a_minute([&] { return released.load(); });
    ++ended;
  };
  const std::unique_ptr<Compiler> compiler = abandonable(std::move(slow));
  FakeDevice device;
  KernelStore store(device, *compiler);
  std::thread([&] {
    const Interruptible interruptible([] {
      if (started == std::min(2, usable_processors())) throw Stop();
    });
    EXPECT_THROW(store.kernels(numbered_signatures(2)), Stop);
    EXPECT_EQ(ended, 0);
    released = true;
  }).join();
  // The interrupted thread has waited for all of them at its end.
  EXPECT_EQ(ended, started);
}

TEST_F(Warming, StoresEveryKernelAndReportsOnTheCallingThread) {
  std::vector<std::size_t> reports;
  FakeEngine().store.warm(numbered_signatures(40),
                          [&, caller = gettid()](std::size_t ready, std::size_t total) {
                            EXPECT_EQ(gettid(), caller);
                            EXPECT_EQ(total, 40U);
                            reports.push_back(ready);
                          });
  EXPECT_TRUE(std::ranges::is_sorted(reports));
  EXPECT_EQ(reports.front(), 0U);
  EXPECT_EQ(reports.back(), 40U);
  EXPECT_EQ(verified_entries(user).size(), 40U);
  EXPECT_TRUE(warnings.empty());
}

TEST_F(Warming, StopsAtAFailure) {
  FakeEngine engine;
  engine.compiler.while_compiling = [] { throw Error(Error::Kind::compile_failed, "no luck"); };
  EXPECT_EQ(message_of([&] { engine.store.warm(numbered_signatures(2000), {}); }), "no luck");
  EXPECT_LE(engine.compiler.compiles, usable_processors());
}

TEST_F(Warming, ASettingLogsEachCompileAndNoHit) {
  set_variable("DYNREDUCE_LOG_COMPILES", "0");
  FakeEngine().maker_of(1);
  set_variable("DYNREDUCE_LOG_COMPILES", "1");
  FakeEngine().store.kernels(numbered_signatures(2));
  expect_one_warning("compiled " + text_of(numbered_signature(2)) + " in ");
}

TEST_F(Warming, InCTakesAnArrayOfProblemsAndRefusesStaticMode) {
  // The kernels are those of other tests, and so mostly in the database that all share.
  set_variable("DYNREDUCE_CACHE", saved_variable("DYNREDUCE_CACHE").value_or(user));
  dynreduce_engine_options cpu{};
  cpu.struct_size = sizeof cpu;
  cpu.backend = DYNREDUCE_BACKEND_CPU;
  dynreduce_engine* engine = nullptr;
  ASSERT_EQ(dynreduce_engine_create(&cpu, &engine), 0);
  dynreduce_operation sum{};
  sum.struct_size = sizeof sum;
  sum.op = DYNREDUCE_OP_SUM;
  dynreduce_problem problem{};
  problem.struct_size = sizeof problem;
  problem.type = DYNREDUCE_TYPE_F32;
  problem.operations = &sum;
  problem.operation_count = 1;
  std::array problems{problem, problem};
  std::size_t last = 0;
  const auto note = [](std::size_t ready, std::size_t /*total*/, void* context) {
    *static_cast<std::size_t*>(context) = ready;
  };
  EXPECT_EQ(dynreduce_warm(engine, problems.data(), 2, note, &last), 0) << dynreduce_last_error();
  EXPECT_EQ(
      last,
      kernels_in({.ops = {"sum"}, .types = {"f32"}}, open_device(Backend::cpu, 0)->info()).size());
  problems[1].static_geometry = 1;
  EXPECT_NE(dynreduce_warm(engine, problems.data(), 2, nullptr, nullptr), 0);
  EXPECT_TRUE(std::string_view(dynreduce_last_error()).starts_with("static mode"));
  dynreduce_engine_destroy(engine);
}

/// A layer of any size, of the kinds that the wheel promises, with the gradients of its parameters.
Problem random_layer(Random& random, bool is_batch_norm) {
  const i64 outer = random.between(2, i64{2} << random.between(0, 8));
  const i64 channels = random.between(2, i64{2} << random.between(2, 10));
  const i64 inner = random.between(0, 1) == 0 ? 1 : random.between(16, 2000);
  const std::vector<i64> shape{outer, channels, inner};
  const std::vector<i64> parameter{channels, 1};
  const std::vector statistic = is_batch_norm ? parameter : std::vector<i64>{outer, 1, inner};
  const Type type = is_batch_norm ? Type::bf16 : Type::f32;
  return {.type = type,
          .lengths = shape,
          .axes = is_batch_norm ? Axes{0, 2} : Axes{1},
          .operands = {{.type = type, .lengths = shape, .name = "x"},
                       {.lengths = statistic, .name = "mean"},
                       {.lengths = statistic, .name = "rstd"},
                       {.lengths = parameter, .name = "weight"}},
          .transform = Transform{.function = Function::layer_norm_backward,
                                 .weight_gradient = parameter,
                                 .bias_gradient = parameter}};
}

TEST(UsualKernels, ThoseOfTheExamplesServeLayersOfOtherSizes) {
  Random random(20);
  for (const auto& [target, is_batch_norm] :
       {std::pair{"sm_90", false}, {"gfx942", true}, {"x86-64-v3", true}}) {
    const DeviceInfo device = describe_target(target);
    const auto listed =
        kernels_ahead(std::array{random_layer(random, is_batch_norm)}, device, Reach::usual);
    std::set<std::string> missing;
    for (int round = 0; round < 300; ++round) {
      for (const Launch& launch :
           plan(checked(random_layer(random, is_batch_norm)), device).launches) {
        if (std::ranges::count(listed, launch.signature) == 0)
          missing.insert(text_of(launch.signature));
      }
    }
    EXPECT_EQ(missing, std::set<std::string>());
  }
}

TEST(UsualKernels, ServeEveryShapeOfLessThanAGigabyte) {
  Random random(21);
  for (const char* target : {"sm_90", "gfx942", "x86-64-v3"}) {
    const DeviceInfo device = describe_target(target);
    std::set<std::string> missing;
    for (const Op op : {Op::sum, Op::max, Op::argmax, Op::any, Op::var}) {
      const Problem computation{.operations = {{op}}};
      const auto listed = kernels_ahead({&computation, 1}, device, Reach::usual);
      for (int round = 0; round < 200; ++round) {
        Problem problem = computation;
        problem.lengths = {random.between(1, i64{1} << random.between(0, 17)),
                           random.between(1, i64{1} << random.between(0, 10))};
        problem.axes =
            random.between(0, 2) == 0 ? Axes::all() : Axes{static_cast<int>(random.between(0, 1))};
        for (const Launch& launch : plan(checked(problem), device).launches) {
          if (std::ranges::count(listed, launch.signature) == 0)
            missing.insert(text_of(launch.signature));
        }
      }
    }
    EXPECT_EQ(missing, std::set<std::string>());
  }
}

TEST(ShippedKernels, ThoseOfSm80HaveTheSourcesThatItsLaterChipsAskFor) {
  const auto sources_for = [](const char* target) {
    std::set<std::size_t> hashes;
    for (const Signature& signature : kernels_in(
             {.ops = {"var", "softmax", "rms_norm"}, .types = {"bf16"}}, describe_target(target)))
      hashes.insert(std::hash<std::string>()(source_of(signature)));
    return hashes;
  };
  EXPECT_EQ(sources_for("sm_89"), sources_for("sm_80"));
}

}  // namespace
}  // namespace dynreduce::test
