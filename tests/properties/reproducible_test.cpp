// In reproducible mode the bits depend on the values alone. Every arrangement on every device is
// compared with the same recorded bits, and so with every other and with earlier releases.
#include <algorithm>
#include <array>
#include <cstring>
#include <limits>
#include <utility>

#include "cpu/cpu_test.hpp"
#include "host/reference/elements.hpp"
#include "properties/property_test.hpp"
#include "support/problems.hpp"

namespace dynreduce::test {
namespace {

enum class Content { mixed, cancelling, subnormal, infinite, opposite_infinities, nans, zeros };

struct Row {
  Content content;
  i64 length;
};

constexpr i64 tiny_row = 4;
constexpr i64 short_row = 12;
constexpr i64 long_row = 2520;
constexpr std::array<Row, 11> rows{{{Content::mixed, short_row},
                                    {Content::cancelling, short_row},
                                    {Content::subnormal, short_row},
                                    {Content::infinite, short_row},
                                    {Content::nans, short_row},
                                    {Content::zeros, short_row},
                                    {Content::mixed, long_row},
                                    {Content::cancelling, long_row},
                                    {Content::subnormal, long_row},
                                    {Content::opposite_infinities, long_row},
                                    {Content::mixed, tiny_row}}};

using Digests = std::array<std::uint32_t, rows.size()>;

/// The operations that are computed together.
enum class Group { sum, others, statistics };

struct Record {
  Type type;
  int least_exponent;
  int most_exponent;
  /// Of each group's results for each row.
  Digests sums;
  Digests others;
  Digests statistics;

  [[nodiscard]] const Digests& of(Group group) const {
    return group == Group::sum ? sums : group == Group::others ? others : statistics;
  }
};

// Users rely on these bits. A change to them breaks a promise, and is never the fix for this test.
// clang-format off
constexpr std::array<Record, 4> records{{
    {Type::f16, -24, 14,
     {0xb765e2dc, 0x8257614d, 0xce8a2b1b, 0x4c6a33b8, 0xcc55e280, 0x9be17165,
      0x79d146c9, 0x37410363, 0x4e105ef8, 0xcc55e280, 0x8863385b},
     {0xd3d10cb8, 0x0e59f1d6, 0x1b3f8965, 0x61afda10, 0x24483e52, 0xcb0becfd,
      0x331bf212, 0x748625c5, 0x430e347f, 0x8346000a, 0xc55107f0},
     {0x9ca4bbf8, 0x4446327b, 0x75f8b78b, 0x90e73bf5, 0x494fa470, 0x10be013a,
      0xa21b41ae, 0xf8f47a34, 0xa615acda, 0x928e82b8, 0xf3cd6e1c}},
    {Type::bf16, -133, 110,
     {0x640b27ed, 0xedcb2d8d, 0x9e8849c2, 0x4c6a33b8, 0xcc55e280, 0x9be17165,
      0x3705558c, 0x25205d01, 0xa3c6203b, 0xcc55e280, 0x53d94b96},
     {0x31941115, 0x95a32e17, 0x276fd54b, 0x287f0f98, 0x63a2780d, 0xcb0becfd,
      0xfc735793, 0x461e5756, 0xdacd2d84, 0x874030e5, 0x49ac0fa5},
     {0xb6e065e7, 0x4446327b, 0x2513cd4f, 0x6c95c169, 0x494fa470, 0x10be013a,
      0x938d8b58, 0xf8f47a34, 0x846029ec, 0x928e82b8, 0xadbcf205}},
    {Type::f32, -149, 110,
     {0xb4e44da1, 0x1e526949, 0xc70272d3, 0x4c6a33b8, 0xcc55e280, 0x9be17165,
      0x89beb32e, 0xa330a17f, 0x459b2410, 0xcc55e280, 0x78177f52},
     {0x3d8f032a, 0x0077f936, 0x40fba995, 0x772ddc55, 0x1449288d, 0xc43e4215,
      0x3bde3b26, 0x6a74114e, 0x44b7f964, 0x8899d335, 0xc72ff5c5},
     {0x7f4ef41f, 0x08118f12, 0x5103c300, 0x16db41fb, 0x494fa470, 0x10be013a,
      0x9631eabe, 0x9b95bceb, 0x7b5b7487, 0x928e82b8, 0xf3cd6e1c}},
    {Type::f64, -1074, 1000,
     {0x49478946, 0xee339f65, 0x84334092, 0x4c6a33b8, 0xcc55e280, 0x9be17165,
      0xd3bc1238, 0xc7555f57, 0xb68b6c45, 0xcc55e280, 0xa7e06dab},
     {0xfc25110a, 0xbf8f81c0, 0x31c62b5b, 0xea5a828c, 0x40492795, 0x21f58605,
      0xac053731, 0xb072afc9, 0xe04e7382, 0x5ccfb27d, 0x094498a1},
     {0x5a8631a8, 0x9217da9b, 0x39682afa, 0x6f5792d1, 0x494fa470, 0xb953d9c2,
      0x307e3ebb, 0x690ab34c, 0xeb709166, 0x928e82b8, 0x4d5de8cb}},
}};
// clang-format on

std::vector<double> values_of(const Record& record, std::size_t row) {
  constexpr double inf = std::numeric_limits<double>::infinity();
  constexpr double nan = std::numeric_limits<double>::quiet_NaN();
  const auto [content, length] = rows.at(row);
  const int least =
      content == Content::mixed ? std::max(record.least_exponent, -50) : record.least_exponent;
  const int most = content == Content::subnormal ? least + 9
                   : content == Content::mixed   ? std::min(record.most_exponent, 50)
                                                 : record.most_exponent;
  Random random(row);
  std::vector<double> values(length);
  for (double& value : values) {
    const double size = content == Content::zeros ? 0 : 1 + random.fraction();
    value = std::ldexp(size, static_cast<int>(random.between(least, most)));
    value *= random.sign();
  }
  if (content == Content::cancelling) {
    // What is left are three values far below the largest.
    for (i64 i = 4; i < length; i += 2) values[i] = -values[i + 1];
    for (i64 i = 0; i < 4; ++i)
      values[i] = std::ldexp(random.fraction(), most - 12 - 15 * static_cast<int>(i));
  }
  if (content == Content::nans) values[1] = -(values[2] = nan);
  if (content == Content::infinite || content == Content::opposite_infinities) values[3] = -inf;
  if (content == Content::opposite_infinities) values[4] = inf;
  return values;
}

/// In most of those rows, the largest element would leave the others no share in a statistic.
std::vector<double> values_of(const Record& record, std::size_t row, Group group) {
  std::vector<double> values = values_of(record, row);
  const auto [content, length] = rows.at(row);
  if (group != Group::statistics || (content != Content::mixed && content != Content::cancelling))
    return values;
  Random random(row);
  const int digits = record.type == Type::f64 ? 53 : record.type == Type::f32 ? 24 : 8;
  for (double& value : values) {
    // The first lie on both sides of a step of the bins, and differ in their last digits only.
    value = content == Content::cancelling
                ? 8192 + std::ldexp(static_cast<double>(random.between(-5, 5)), 14 - digits)
                : 10 - 90 * random.fraction();
  }
  if (length == tiny_row) values = {0, -70.5, -71.25, -110};
  return values;
}

/// Outputs in f64 keep bits that a narrower type would round away.
Problem reproducible_computation(Type type, Group group) {
  Problem problem{.type = type, .operations = {{Op::sum, Type::f64}}, .reproducible = true};
  if (group == Group::sum) return problem;
  if (group == Group::statistics) {
    problem.operations = {
        {Op::var, Type::f64}, {Op::logsumexp, Type::f64}, {Op::logsum, Type::f64}};
    return problem;
  }
  problem.operations = {
      {Op::mean}, {Op::norm1, Type::f64}, {Op::norm2, Type::f64}, {Op::sumsq, Type::f64}, {Op::min},
      {Op::max}};
  return problem;
}

/// Rows of that length, cut into up to three axes, in a batch of any size, in any layout.
Problem arranged(Random& random, Problem problem, i64 length, i64 most_elements) {
  std::vector<i64> reduced(random.between(1, 3), 1);
  i64 rest = length;
  for (const i64 prime : {2, 3, 5, 7}) {
    for (; rest % prime == 0; rest /= prime)
      reduced[random.between(0, std::ssize(reduced) - 1)] *= prime;
  }
  const auto kept_axes = static_cast<std::size_t>(random.between(0, 2));
  problem.lengths = random_lengths(random, kept_axes, random.up_to(most_elements / length));
  std::vector<int> axes;
  for (const i64 part : reduced) {
    axes.push_back(static_cast<int>(problem.lengths.size()));
    problem.lengths.push_back(part);
  }
  problem.axes = axes;
  problem.strides = random_strides(random, problem.lengths, false);
  return problem;
}

std::uint32_t digest_of(const std::vector<HostOutput>& results, std::size_t output) {
  std::uint32_t digest = 2166136261;
  for (const HostOutput& result : results) {
    for (const std::byte byte : result.values.element(output)) {
      digest = (digest ^ std::to_integer<std::uint32_t>(byte)) * 16777619;
    }
  }
  return digest;
}

class Reproducible : public PropertyTest {
 protected:
  void check_arrangements(const Record& record, Group group, const Focus& focus, int series) {
    const Problem computation = reproducible_computation(record.type, group);
    for (const std::uint64_t seed : seeds(series, scaled(16))) {
      Random random(seed);
      if (!rig().info().is_gpu()) {
        const WithVariable threads("DYNREDUCE_THREADS", std::to_string(1 + seed % 5));
        rig() = Rig(GetParam().target);
      }
      std::optional<Forced> forced;
      i64 length = 0;
      for (int attempt = 0; attempt < 5000 && !forced; ++attempt) {
        length = random.among({tiny_row, short_row, long_row});
        forced =
            rig().force(random, arranged(random, computation, length, rig().most_elements), focus);
      }
      ASSERT_TRUE(forced) << "no arrangement reaches " << text_of(focus);
      Trial trial = blank_trial(random, forced->problem);
      const std::vector<std::size_t> batch =
          fill_shuffled(random, record, group, length, trial.input);
      const std::vector<HostOutput> results = check(trial, *forced, seed);
      for (std::size_t output = 0; output < batch.size() && !results.empty(); ++output) {
        ASSERT_EQ(digest_of(results, output), record.of(group).at(batch[output]))
            << "row " << batch[output] << " of " << text_of(trial)
            << "\nchoice: " << forced->choice_text << "\nDYNREDUCE_TEST_SEED=" << seed;
      }
    }
  }

 private:
  /// Returns which row each output has.
  static std::vector<std::size_t> fill_shuffled(Random& random, const Record& record, Group group,
                                                i64 length, HostTensor& input) {
    std::vector<std::size_t> batch;
    for (auto offset = input.offsets.begin(); offset != input.offsets.end();) {
      const std::size_t row = random.between(0, rows.size() - 1);
      if (rows.at(row).length != length) continue;
      batch.push_back(row);
      std::vector<double> values = values_of(record, row, group);
      random.shuffle(values);
      for (const double value : values) {
        reference::store_real(input.type, value, input.data(), *offset++);
      }
    }
    return batch;
  }
};
DYNREDUCE_RUN_ON(Reproducible, 1, 1, 8, with_general_path);

/// Where compiles are dear, the solvers take turns with the types.
TEST_P(Reproducible, SumsHaveTheRecordedBitsWithEverySolver) {
  int series = 0;
  for (std::size_t type = 0; type < records.size(); ++type) {
    const std::vector<Focus> kernels = rig().one_kernel_of_each_solver(
        reproducible_computation(records.at(type).type, Group::sum), type);
    for (std::size_t i = 0; i < kernels.size(); ++i) {
      const bool its_turn = (i + type + simulation_number()) % records.size() == 0;
      if (is_mine(++series) && (is_thorough() || its_turn)) {
        check_arrangements(records.at(type), Group::sum, kernels[i], series);
      }
    }
  }
}

TEST_P(Reproducible, OtherOperationsHaveTheRecordedBits) {
  for (int type = 0; type < std::ssize(records); ++type) {
    const int its_target = rig().is_simulated() ? simulation_number() : 3;
    if (!is_mine(type) || (!is_thorough() && type != its_target)) continue;
    const Record& record = records.at(type);
    Random random(type + its_target);
    const Focus focus = random.among(rig().one_kernel_of_each_solver(
        reproducible_computation(record.type, Group::others), type));
    check_arrangements(record, Group::others, focus, type);
  }
}

/// Where compiles are dear, the solvers take turns with the types and the simulated GPUs.
TEST_P(Reproducible, StatisticsHaveTheRecordedBitsWithEverySolver) {
  int series = 0;
  for (std::size_t type = 0; type < records.size(); ++type) {
    const std::vector<Focus> kernels = rig().one_kernel_of_each_solver(
        reproducible_computation(records.at(type).type, Group::statistics), type);
    for (std::size_t i = 0; i < kernels.size(); ++i) {
      const bool its_turn = (i + simulation_number()) % records.size() == type &&
                            (!rig().is_simulated() || std::cmp_equal(i % 3, simulation_number()));
      if (is_mine(++series) && (is_thorough() || its_turn)) {
        check_arrangements(records.at(type), Group::statistics, kernels[i], series);
      }
    }
  }
}

/// With every input type, NaN policy, index and scale, for which no bits are recorded.
TEST_P(Reproducible, RandomProblemsHaveTheSameBitsWithAnotherChoice) {
  const int step = is_thorough() ? 1 : 20;
  for (int number = 2 * simulation_number(); number < scaled(computations_per_cycle);
       number += step) {
    Problem computation =
        numbered_computation(number, is_thorough() || rig().is_simulated() ? max_operations : 3);
    computation.reproducible = true;
    std::erase_if(computation.operations, [](const Operation& operation) {
      return operation.op == Op::prod || operation.op == Op::prod_nonzero;
    });
    if (!is_mine(number)) continue;
    Focus focus = Random(number).among(rig().survey(computation));
    focus.later_launches = rig().is_real_gpu();
    for (const std::uint64_t seed : seeds(number, affordable(20))) {
      Random random(seed);
      const Forced forced = rig().draw(random, computation, focus);
      const Forced other = rig().force(random, forced.problem, focus).value_or(forced);
      const Trial trial = random_trial(random, forced.problem);
      ASSERT_TRUE(have_same_bits(check(trial, forced, seed), check(trial, other, seed)))
          << text_of(trial) << "\nDYNREDUCE_TEST_SEED=" << seed;
    }
  }
}

}  // namespace
}  // namespace dynreduce::test
