// What `dynreduce-cache build` covers.
#include <algorithm>

#include "dynreduce/error.hpp"
#include "host/cache_tool/build.hpp"
#include "plan/planner.hpp"
#include "support/full_run.hpp"
#include "support/problems.hpp"
#include "tests/cache/fixture.hpp"

namespace dynreduce::test {
namespace {

std::vector<std::string> covered_texts(const Coverage& coverage) {
  std::vector<std::string> texts;
  for (const Problem& problem : problems_in(coverage))
    texts.push_back(text_of(computation_of(problem)));
  std::ranges::sort(texts);
  texts.erase(std::ranges::unique(texts).begin(), texts.end());
  return texts;
}

TEST(BuildCoverage, SettingsAddToTheDefaultsWhereTheyApply) {
  using Texts = std::vector<std::string>;
  const auto with = [](const Texts& ops, const Texts& types, const auto& edit) {
    Coverage coverage;
    coverage.ops = ops;
    coverage.types = types;
    edit(coverage);
    return covered_texts(coverage);
  };
  EXPECT_EQ(with({"max"}, {"f32", "i8"}, [](auto& c) { c.omit_nan = true; }),
            (Texts{"f32:max>f32", "f32:max>f32:omit", "i8:max>i8"}));
  EXPECT_EQ(with({"max", "prod"}, {"f32"}, [](auto& c) { c.reproducible = true; }),
            (Texts{"f32:max>f32", "f32:max>f32:reproducible", "f32:prod/f32>f32"}));
  EXPECT_EQ(with({"min+any", "argmax"}, {"u8"},
                 [](auto& c) {
                   c.indices = true;
                   c.index_types = {"i32"};
                 }),
            (Texts{"u8:argmax>i32", "u8:argmax>i64", "u8:min>u8+i32,any>bool",
                   "u8:min>u8+i64,any>bool", "u8:min>u8,any>bool"}));
  EXPECT_EQ(with({"sum", "sum"}, {"f16"},
                 [](auto& c) {
                   c.output_types = {"f32"};
                   c.accumulators = {"f64"};
                 }),
            (Texts{"f16:sum/f32>f16", "f16:sum/f32>f32", "f16:sum/f64>f16", "f16:sum/f64>f32"}));
  EXPECT_EQ(with({"mean", "max"}, {"f16"},
                 [](auto& c) {
                   c.weight_types = {"f32"};
                   c.masked = true;
                 }),
            (Texts{"f16+weights=f32+where=bool:mean/f32>f32", "f16+weights=f32:mean/f32>f32",
                   "f16+where=bool:max>f16", "f16+where=bool:mean/f32>f16", "f16:max>f16",
                   "f16:mean/f32>f16"}));
}

class BuiltDatabase : public CacheTest, public testing::WithParamInterface<const char*> {
 protected:
  /// Views among them, and sizes from one element to 2^38.
  void for_kernels_of_1000_shapes(const std::function<Problem(int)>& computation,
                                  const std::function<void(const Signature&)>& check) const {
    Random random(6);
    for (int number = 0; number < 1000; ++number) {
      const i64 most_elements = i64{1} << random.between(8, 38);
      const Problem problem = with_random_shape(random, computation(number), most_elements);
      SCOPED_TRACE(text_of(problem));
      for (const Launch& launch : plan(checked(problem), device).launches) check(launch.signature);
    }
  }

  const DeviceInfo device = describe_target(GetParam());
};

TEST_P(BuiltDatabase, ListOfSignaturesCoversEveryPlan) {
  int wide = 0;
  const auto any_computation = [](int number) {
    Problem problem = numbered_computation(number);
    if (number % 4 == 3) {
      problem.operations = {{Op::sum}};
      problem.operands = {{Role::weights, Type::f32}, {Role::where, Type::boolean}};
      problem.operands.resize(1 + number / 4 % 2);
    }
    // A narrower index could not count the elements of the largest shapes.
    for (Operation& operation : problem.operations) {
      operation.index_type = Type::i64;
      if (operation.op == Op::argmin || operation.op == Op::argmax) operation.output_type.reset();
    }
    return problem;
  };
  for_kernels_of_1000_shapes(any_computation, [&](const Signature& signature) {
    EXPECT_EQ(std::ranges::count(all_signatures(signature.computation, device), signature), 1)
        << text_of(signature);
    wide += signature.variant.wide ? 1 : 0;
  });
  EXPECT_GT(wide, 20);
}

class BuiltGpuDatabase : public BuiltDatabase {
 protected:
  /// Beside the database that all tests share, if there is one, so that a later run keeps its
  /// kernels.
  [[nodiscard]] std::string output_path() const {
    const std::string shared = saved_variable("DYNREDUCE_CACHE").value_or("");
    return (shared.starts_with('/') ? shared : user) + "." + device.target;
  }
};

TEST_P(BuiltGpuDatabase, ServesEveryPlanWithNoCompiler) {
  if (device.backend == Backend::hip && !is_full_run()) {
    GTEST_SKIP() << "DYNREDUCE_TEST_FULL is not set";
  }
  const std::unique_ptr<Compiler> compiler = make_compiler(device.backend, device.target);
  try {
    static_cast<void>(compiler->version());
  } catch (const Error& error) {
    GTEST_SKIP() << error.what();
  }
  cache::build_entries(device.backend, kernels_in({.ops = {"sum"}, .types = {"f32"}}, device),
                       cache::NamedFile(output_path()));
  set_variable("DYNREDUCE_SYSTEM_CACHE", output_path());
  set_variable("DYNREDUCE_CACHE", "off");

  FakeEngine engine("");
  engine.compiler.flags = compiler->options();
  for_kernels_of_1000_shapes([](int) { return Problem{.operations = {{Op::sum}}}; },
                             [&](const Signature& signature) {
                               EXPECT_TRUE(engine.maker_of(signature).starts_with("\177ELF"));
                             });
  EXPECT_GT(engine.store.statistics().loaded_from_database, 5);
  EXPECT_TRUE(warnings.empty());
}

std::string target_as_test_name(const testing::TestParamInfo<const char*>& target) {
  std::string name = target.param;
  std::ranges::replace(name, '-', '_');
  return name;
}

INSTANTIATE_TEST_SUITE_P(Targets, BuiltDatabase, testing::Values("gfx90a", "sm_90", "x86-64-v3"),
                         target_as_test_name);
INSTANTIATE_TEST_SUITE_P(Targets, BuiltGpuDatabase, testing::Values("gfx90a", "sm_90"),
                         target_as_test_name);

}  // namespace
}  // namespace dynreduce::test
