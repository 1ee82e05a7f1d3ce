// A GPU adds and finishes segments by shortcuts, and must notice where those leave the range.
#include <functional>
#include <limits>

#include "host/reference/elements.hpp"
#include "properties/ragged_cases.hpp"

namespace dynreduce::test {
namespace {

class RaggedRange : public RaggedTest {
 protected:
  /// Of 400 segments, of which the first 300 are short and none has fewer than 5 rows. In about
  /// every `rarity`-th, one of the `spoils` takes the place of some rows in one column.
  static Trial trial_of(Random& random, const Problem& computation, i64 width,
                        const std::function<double()>& usual,
                        const std::vector<std::vector<double>>& spoils, i64 rarity) {
    constexpr i64 segments = 400;
    std::vector<i64> offsets{0};
    for (i64 i = 0; i < segments; ++i)
      offsets.push_back(offsets.back() + (i < 300 ? 5 + i % 8 : i % 10 == 0 ? 700 : 5 + i % 30));
    Trial trial = blank_trial(random, with_rows(computation, offsets.back(), width, segments));
    const auto set = [&](i64 element, double value) {
      reference::store_real(computation.type, value, trial.input.data(),
                            trial.input.offsets[element]);
    };
    for (i64 i = 0; i < offsets.back() * width; ++i) set(i, usual());
    for (i64 i = 0; i <= segments; ++i) set_entry(offsets_in(trial), i, offsets[i]);
    for (i64 i = 0; i < segments; ++i) {
      if (!random.one_in(rarity)) continue;
      const std::vector<double> values = random.among(spoils);
      i64 row = random.between(offsets[i], offsets[i + 1] - std::ssize(values));
      const i64 column = random.between(0, width - 1);
      for (const double value : values) set(row++ * width + column, value);
    }
    return trial;
  }
};
DYNREDUCE_RUN_ON(RaggedRange, 1, 1, 1);

constexpr double infinity = std::numeric_limits<double>::infinity();

/// A thread that meets such a sum goes back, and must not scale an earlier output twice.
TEST_P(RaggedRange, SumsThatOverflowOnlyOnTheWay) {
  if (!takes_item(2)) return;
  const Problem computation = over_segments({.operations = {{Op::sum}}});
  const std::vector<std::vector<double>> spoils{
      {3e38, 3e38, -2e38, -2e38}, {-3e38, -3e38, 3e38, 3e38, 1e38}, {3e38, 3e38, 0, 0, -infinity}};
  Random random(0);
  const auto usual = [&] { return random.fraction(); };
  for (const i64 width : {1, 20}) {
    const Trial trial = trial_of(random, computation, width, usual, spoils, 3);
    check(trial, planned(trial.problem), 1);
  }
  int checks = 0;
  for (const Focus& focus : rig().survey(computation)) {
    const bool is_staged = focus.solver->name() == "staged-segments";
    const i64 width = !is_staged ? 20 : focus.variant.irregular ? 3 : 1;
    if (focus.variant.wide) continue;
    for (const double beta : {0, 2}) {
      Trial trial = trial_of(random, computation, width, usual, spoils, beta == 0 ? 3 : 9);
      HostOutput& output = trial.outputs[0];
      output.beta = beta;
      for (const i64 offset : output.values.offsets)
        reference::store_real(Type::f32, 100, output.values.data(), offset);
      // It draws a device and a launch, and refuses those that would take too long.
      std::optional<Forced> forced;
      for (int draws = 0; !forced && draws < 50; ++draws)
        forced = rig().force(random, trial.problem, focus);
      if (!forced) break;
      check(trial, *forced, 1);
      ++checks;
    }
  }
  EXPECT_GE(checks, rig().info().is_gpu() ? 10 : 4) << "fewer kernels are offered for these shapes";
}

TEST_P(RaggedRange, MeansMayBeSubnormalOrInfinite) {
  Random random(0);
  int item = 0;
  for (const auto& [type, size] :
       {std::pair(Type::bf16, 0x1p-127), {Type::f16, 0x1p-15}, {Type::f32, 0x1p-127}}) {
    if (!takes_item(item++)) continue;
    const Trial trial = trial_of(
        random, over_segments({.type = type, .operations = {{Op::mean}}}), 1,
        [&, most = size] { return most * random.fraction(); },
        {{-size}, {infinity}, {-infinity}, {infinity, -infinity}}, 3);
    check(trial, planned(trial.problem), 1);
  }
}

}  // namespace
}  // namespace dynreduce::test
