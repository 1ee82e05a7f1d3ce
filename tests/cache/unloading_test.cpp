// Which kernels a store keeps loaded.
#include <array>
#include <fstream>

#include "api/access.hpp"
#include "tests/cache/fixture.hpp"

namespace dynreduce::test {
namespace {

constexpr int idle_limit = KernelStore::max_idle_cpu_kernels;

class Unloading : public CacheTest {
 protected:
  Unloading() { set_variable("DYNREDUCE_CACHE", "off"); }
};

TEST_F(Unloading, TakesTheCpuKernelThatWasRequestedLongestAgoAndThatNobodyHolds) {
  FakeEngine engine;
  const auto held = engine.store.kernel(numbered_signature(1));
  const std::weak_ptr popular = engine.store.kernel(numbered_signature(2));
  const std::weak_ptr forgotten = engine.store.kernel(numbered_signature(3));
  for (int number = 4; number < 10 + idle_limit; ++number) {
    engine.maker_of(number);
    engine.maker_of(2);
  }
  EXPECT_EQ(engine.store.kernel(numbered_signature(1)), held);
  EXPECT_FALSE(popular.expired());
  EXPECT_TRUE(forgotten.expired());
  EXPECT_EQ(engine.maker_of(3), "cc 1");
}

TEST_F(Unloading, SparesEveryGpuKernelSinceAGraphMayNameIt) {
  FakeEngine engine;
  engine.device.description.backend = Backend::cuda;
  const std::weak_ptr first = engine.store.kernel(numbered_signature(1));
  for (int number = 2; number < 10 + idle_limit; ++number) engine.maker_of(number);
  EXPECT_FALSE(first.expired());
}

/// Answers every source with one real kernel, so that hundreds cost one compile.
class RepeatingCompiler final : public Compiler {
 public:
  [[nodiscard]] std::string version() const override { return "repeating"; }
  [[nodiscard]] std::vector<std::string> options() const override { return {}; }
  [[nodiscard]] Binary compile(const std::string& source) const override {
    if (binary_.empty()) binary_ = real_->compile(source);
    return binary_;
  }

 private:
  std::unique_ptr<Compiler> real_ =
      make_compiler(Backend::cpu, open_device(Backend::cpu, 0)->info().target);
  mutable Binary binary_;
};

int mappings_of_kernels() {
  std::ifstream maps("/proc/self/maps");
  int count = 0;
  for (std::string line; std::getline(maps, line);) {
    if (line.find("dynreduce-kernel") != std::string::npos) ++count;
  }
  return count;
}

TEST_F(Unloading, KeepsMappingsFlatOverManyExpressionsWhileAnOldPlanStillRuns) {
  const Engine engine = detail::Access::engine_on(open_device(Backend::cpu, 0),
                                                  std::make_unique<RepeatingCompiler>());
  int expressions = 0;
  const auto next_plan = [&] {
    Problem problem{.lengths = {3}, .operations = {{Op::sum}}};
    problem.operations[0].expression = "x * " + std::to_string(++expressions);
    return engine.prepare(problem);
  };
  const Plan oldest = next_plan();
  while (expressions < idle_limit + 10) static_cast<void>(next_plan());
  const int full = mappings_of_kernels();
  EXPECT_GT(full, idle_limit);
  while (expressions < idle_limit + 60) static_cast<void>(next_plan());
  EXPECT_EQ(mappings_of_kernels(), full);

  const std::array<float, 3> x{1, 2, 4};
  float sum = 0;
  const std::array outputs{Output{.values = &sum}};
  oldest.run(x.data(), outputs, {});
  EXPECT_EQ(sum, 7);
}

}  // namespace
}  // namespace dynreduce::test
