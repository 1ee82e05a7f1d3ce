// What is particular to kernels on the CPU. tests/properties checks their results at large.
#include <algorithm>
#include <cfenv>
#include <memory>
#include <vector>

#include "api/access.hpp"
#include "backend/cpu/cpu_backend.hpp"
#include "backend/cpu/cpu_targets.hpp"
#include "backend/cpu/host_compiler.hpp"
#include "cpu/cpu_test.hpp"
#include "support/full_run.hpp"
#include "support/placed_trial.hpp"
#include "support/problems.hpp"
#include "tooling/candidates.hpp"

namespace dynreduce::test {
namespace {

Engine cpu_engine_with_threads(int threads) {
  const WithVariable count("DYNREDUCE_THREADS", std::to_string(threads));
  return Engine({.backend = Backend::cpu});
}

std::vector<float> float_sums(const Engine& engine, const std::vector<float>& input, i64 columns,
                              const Axes& axes) {
  const Problem problem{
      .lengths = {std::ssize(input) / columns, columns}, .axes = axes, .operations = {{Op::sum}}};
  const std::vector<i64> lengths = output_lengths(problem);
  std::vector<float> sums(lengths.empty() ? 1 : lengths[0]);
  engine.reduce(problem, input.data(), {.values = sums.data()});
  return sums;
}

TEST(CpuKernels, GiveTheSameBitsWithAnyNumberOfThreads) {
  Random random(1);
  std::vector<float> input(3'003'000);
  for (float& x : input) x = static_cast<float>(random.fraction() - 0.5);
  const Engine alone = cpu_engine_with_threads(1);
  for (const int threads : {2, 5, 16}) {
    const Engine shared = cpu_engine_with_threads(threads);
    for (const i64 columns : {3, 1001, 3000, 21'450}) {
      for (const Axes& axes : {Axes{}, Axes{0}, Axes{1}}) {
        EXPECT_TRUE(float_sums(shared, input, columns, axes) ==
                    float_sums(alone, input, columns, axes))
            << threads << " threads, " << columns << " columns";
      }
    }
  }
}

TEST(CpuKernels, GiveSegmentsTheSameBitsWithAnyNumberOfThreads) {
  Random random(1);
  std::vector<float> input(1'200'000);
  for (float& x : input) x = static_cast<float>(random.fraction() - 0.5);
  const Engine alone = cpu_engine_with_threads(1);
  const Engine shared = cpu_engine_with_threads(5);
  for (const i64 columns : {1, 3, 40}) {
    const i64 rows = std::ssize(input) / columns;
    std::vector<i64> offsets{0};
    while (offsets.back() < rows)
      offsets.push_back(std::min(offsets.back() + random.up_to(rows / 8) - 1, rows));
    const Problem problem{
        .lengths = {rows, columns},
        .axes = {0},
        .operations = {{Op::sum}},
        .segments = Segments{.offsets = Positions{.length = std::ssize(offsets)}}};
    const auto sums_on = [&](const Engine& engine) {
      std::vector<float> sums((offsets.size() - 1) * columns);
      const ConstBuffer positions = offsets;
      engine.reduce(problem, input, {.values = sums}, nullptr, {&positions, 1});
      return sums;
    };
    EXPECT_TRUE(sums_on(shared) == sums_on(alone)) << columns << " columns";
  }
}

TEST(CpuKernels, RunAndCompileAfterAFork) {
  const WithVariable uncached("DYNREDUCE_CACHE", "off");
  const Engine engine = cpu_engine_with_threads(3);
  const std::vector<float> ones(1'000'000, 1);
  const auto sums_are = [&](float sum, const Axes& axes) {
    return std::ranges::count(float_sums(engine, ones, 500'000, axes), sum) *
               static_cast<i64>(sum) ==
           std::ssize(ones);
  };
  ASSERT_TRUE(sums_are(2, {0}));
  EXPECT_TRUE(holds_in_forked_child([&] { return sums_are(2, {0}) && sums_are(1e6, {}); }));
  EXPECT_TRUE(sums_are(2, {0}));
}

TEST(CpuKernels, IgnoreAndKeepTheCallersFloatingPointModes) {
  const Engine engine = cpu_engine_with_threads(2);
  const std::vector<float> subnormals(1 << 16, 0x1p-149F);
  const std::vector<float> inexact{1, 0x1p-30F};
  std::fenv_t before{};
  std::fegetenv(&before);
  std::fesetround(FE_UPWARD);
#if defined(__x86_64__)
  constexpr unsigned flush_to_zero = 0x8040;
  __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | flush_to_zero);
#endif
  const float tiny = float_sums(engine, subnormals, 1, {})[0];
  const float rounded = float_sums(engine, inexact, 1, {})[0];
#if defined(__x86_64__)
  EXPECT_EQ(__builtin_ia32_stmxcsr() & flush_to_zero, flush_to_zero);
#endif
  EXPECT_EQ(std::fegetround(), FE_UPWARD);
  std::fesetenv(&before);
  EXPECT_EQ(tiny, 0x1p-133F);
  EXPECT_EQ(rounded, 1);
}

/// This processor, passed off as one with a lesser instruction set.
class LesserProcessor final : public Device {
 public:
  explicit LesserProcessor(const std::string& target) : info_(describe_cpu_target(target)) {}

  [[nodiscard]] const DeviceInfo& info() const override { return info_; }
  std::unique_ptr<Kernel> load(const Binary& binary) override { return real_->load(binary); }
  void* allocate_on(Stream stream, std::size_t bytes) override {
    return real_->allocate_on(stream, bytes);
  }
  void free_on(Stream stream, void* memory) noexcept override { real_->free_on(stream, memory); }
  DeviceServices& services() override { return real_->services(); }

 private:
  DeviceInfo info_;
  std::unique_ptr<Device> real_ = open_cpu_device(0);
};

/// Between them, these kernels use all that differs from one instruction set to another.
void check_loads_of_target(const std::string& target) {
  const Engine engine = detail::Access::engine_on(std::make_unique<LesserProcessor>(target),
                                                  make_cpu_compiler(target));
  Random random(1);
  const std::vector<std::pair<std::string_view, Problem>> kernels{
      {"rows", {.type = Type::f16, .operations = {{Op::sum}}}},
      {"columns", {.type = Type::i8, .operations = {{Op::argmax}}}},
      {"columns", {.type = Type::f64, .operations = {{Op::max}}}},
      {"columns", {.type = Type::i64, .operations = {{Op::mean}, {Op::var}}}},
      {"columns", {.type = Type::u64, .operations = {{Op::logsum}, {Op::norm2}}}},
      {"sieve", {.type = Type::f32, .operations = {{Op::argmax}}}},
      {"short-rows", {.type = Type::bf16, .operations = {{Op::sum}}}},
      {"shallow-columns", {.type = Type::f32, .operations = {{Op::norm2}}}},
      {"general", {.type = Type::f8e4m3, .operations = {{Op::sum}}}},
      {"segment-rows",
       {.operations = {{Op::sum}}, .segments = Segments{.offsets = Positions{.length = 1}}}},
      {"mapped-rows", {.type = Type::bf16, .transform = Transform{Function::softmax}}},
      {"mapped-general",
       {.type = Type::f16, .transform = Transform{Function::quantize, Type::f8e4m3}}}};
  for (const auto& [solver, computation] : kernels) {
    int runs = 0;
    for (int shape = 0; shape < 300 && runs < 30; ++shape) {
      const Trial trial = random_trial(random, with_random_shape(random, computation, 3000));
      for (const Candidate& candidate : candidates_of(trial.problem, describe_cpu_target(target))) {
        if (candidate.solver->name() != solver) continue;
        const auto results =
            PlacedTrial(engine, trial).run(prepare(engine, trial.problem, candidate));
        ASSERT_EQ(faults_of(trial, results), "")
            << target << " " << solver << " " << text_of(trial);
        ++runs;
      }
    }
    EXPECT_GT(runs, 3) << solver;
  }
}

TEST(CpuKernels, AreRightWithEachLesserInstructionSet) {
  std::vector<std::string> targets = open_cpu_device(0)->fallback_targets();
  if (targets.empty()) GTEST_SKIP() << "this processor has the least target";
  // The templates have the same code for it as for the least.
  if (!is_full_run()) std::erase(targets, "x86-64-v2");
  for (const std::string& target : targets) check_loads_of_target(target);
}

/// The least instruction set has no fused multiplication.
TEST(CpuKernels, GiveTheSameReproducibleBitsWithTheLeastInstructionSet) {
  const std::string target = runnable_cpu_targets().back();
  const Engine least = detail::Access::engine_on(std::make_unique<LesserProcessor>(target),
                                                 make_cpu_compiler(target));
  const Engine best({.backend = Backend::cpu});
  Random random(1);
  std::vector<float> input(std::size_t{500} * 40);
  for (float& x : input) x = static_cast<float>(20 * random.fraction() - 10);
  const auto results = [&](const Engine& engine, const Operation& operation) {
    std::vector<double> values(500);
    engine.reduce(
        {.lengths = {500, 40}, .axes = {1}, .operations = {operation}, .reproducible = true},
        input.data(), {.values = values.data()});
    return values;
  };
  for (const Operation& operation :
       {Operation{Op::logsumexp, Type::f64}, Operation{Op::var, Type::f64, Type::f64}}) {
    EXPECT_TRUE(results(least, operation) == results(best, operation));
  }
}

TEST(CpuKernels, AreRightWithClang) {
  const WithVariable clang("DYNREDUCE_CXX", "clang++");
  if (throws(Error::Kind::unavailable, "", [] { HostCompiler(); })) {
    GTEST_SKIP() << "clang++ is not installed";
  }
  std::vector<std::string> targets = runnable_cpu_targets();
  targets.resize(std::min<std::size_t>(targets.size(), is_full_run() ? 2 : 1));
  for (const std::string& target : targets) check_loads_of_target(target);
}

}  // namespace
}  // namespace dynreduce::test
