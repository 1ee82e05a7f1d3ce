// Shards against the reference, which sees the whole tensor.
#include <algorithm>
#include <cmath>
#include <cstring>

#include "dynreduce/error.hpp"
#include "host/reference/elements.hpp"
#include "properties/property_test.hpp"
#include "properties/sharded_computations.hpp"
#include "properties/sharding.hpp"
#include "shards/steps.hpp"
#include "support/placed_trial.hpp"
#include "support/problems.hpp"

namespace dynreduce::test {
namespace {

constexpr i64 most_sharded_elements = 2000;

Engine host_engine() { return Engine({.backend = Backend::cpu}); }

class Shards : public PropertyTest {
 protected:
  Sharder sharder() {
    return is_thorough() ? Sharder(rig().engine(), {}) : Sharder::frugal(rig().engine());
  }

  /// Whether this target takes the computation with that number. The simulations take one each.
  bool takes(std::size_t number) {
    if (!rig().is_simulated() || is_full_run()) return is_mine(number);
    return static_cast<int>(number) == simulation_number();
  }

  /// Of a random tiling. With `other`, that device takes some of the steps.
  static StatesBytes states_of(Random& random, const Trial& trial, Sharder& own,
                               Sharder* other = nullptr) {
    const auto either = [&]() -> Sharder& { return other && random.one_in(3) ? *other : own; };
    std::vector<StatesBytes> parts;
    for (const Piece& piece : random_tiling(random, trial.problem)) {
      parts.push_back(either().reduce(random, trial, piece));
    }
    return either().merge_anyhow(random, trial.problem, parts);
  }

  void check_tilings(const Problem& computation, Sharder& own, Sharder* other, int series,
                     int rounds, i64 elements = most_sharded_elements) {
    for (const std::uint64_t seed : seeds(series, scaled(rounds))) {
      Random random(seed);
      const Trial trial = random_trial(random, with_random_shape(random, computation, elements));
      const auto results = own.finish(trial, states_of(random, trial, own, other));
      ASSERT_EQ(faults_of(trial, results), "")
          << text_of(trial) << "\nDYNREDUCE_TEST_SEED=" << seed;
    }
  }

  /// Whole tensors as single shards, in shapes that the kernel takes.
  void check_kernel(const Problem& computation, const Focus& kernel, int series) {
    Sharder own(rig().engine(), kernel);
    for (const std::uint64_t seed : seeds(series, scaled(400))) {
      // States are not the size of results, so the kernel declines some shapes that it would take.
      if (own.focused >= std::min(scaled(8), 16)) break;
      Random random(seed);
      const Trial trial = random_trial(random, rig().draw(random, computation, kernel).problem);
      const auto& lengths = trial.problem.lengths;
      const Piece all = piece_of(trial.problem, std::vector<i64>(lengths.size()), lengths);
      ASSERT_EQ(faults_of(trial, own.finish(trial, own.reduce(random, trial, all))), "")
          << text_of(kernel) << ": " << text_of(trial) << "\nDYNREDUCE_TEST_SEED=" << seed;
    }
    EXPECT_GT(own.focused, 0) << text_of(kernel);
  }

  /// A vector, from the values that `value_at` gives.
  static Trial vector_trial(Problem problem, i64 length,
                            const std::function<double(i64)>& value_at) {
    problem.lengths = {length};
    Random random(0);
    Trial trial = blank_trial(random, problem);
    for (i64 i = 0; i < length; ++i) {
      reference::store_real(problem.type, value_at(i), trial.input.data(), i);
    }
    return trial;
  }

  Sharder on_host = Sharder::frugal(host_engine());
};

TEST_P(Shards, GiveTheResultsOfTheWhole) {
  std::vector<Problem> computations = sharded_computations();
  for (int number = 0; is_full_run() && number < computations_per_cycle; ++number) {
    computations.push_back(numbered_computation(number));
  }
  Sharder own = sharder();
  for (std::size_t number = 0; number < computations.size(); ++number) {
    if (!takes(number)) continue;
    check_tilings(computations[number], own, &on_host, 900 + static_cast<int>(number),
                  rig().is_simulated() ? 25 : 100);
  }
}

TEST_P(Shards, GoThroughEverySolver) {
  // The first has a shortcut. The second's states are structs, whose sizes follow the index's.
  int series = 1100;
  int wide = 0;
  for (const Problem& computation :
       {Problem{.operations = {{Op::norm2}}},
        Problem{.type = Type::f16, .operations = {{Op::argmax}, {Op::count_nonzero}}}}) {
    for (const Focus& kernel : is_thorough()
                                   ? rig().survey(computation)
                                   : rig().one_kernel_of_each_solver(computation, series)) {
      ++series;
      wide += kernel.variant.wide && computation.type == Type::f16 ? 1 : 0;
      if (!is_mine(series) || (rig().is_simulated() && series % 3 != simulation_number())) continue;
      check_kernel(computation, kernel, series);
    }
  }
  EXPECT_GT(wide, 0);
}

TEST_P(Shards, HaveTheBitsOfTheWholeInReproducibleMode) {
  const std::vector<Problem> computations = reproducible_computations();
  Sharder own = sharder();
  for (std::size_t number = 0; number < computations.size(); ++number) {
    if (!takes(number)) continue;
    const Problem& computation = computations[number];
    for (const std::uint64_t seed :
         seeds(990 + static_cast<int>(number), scaled(rig().is_simulated() ? 12 : 60))) {
      Random random(seed);
      const Trial trial =
          random_trial(random, with_random_shape(random, computation, most_sharded_elements));
      SCOPED_TRACE(text_of(trial) + "\nDYNREDUCE_TEST_SEED=" + std::to_string(seed));
      const StatesBytes states = states_of(random, trial, own);
      ASSERT_TRUE(states == states_of(random, trial, on_host));
      ASSERT_TRUE(have_same_bits(own.finish(trial, states), on_host.reduce_whole(random, trial)));
    }
  }
}

/// The trial's elements in another type, which holds them exactly.
Trial retyped(const Trial& trial, Type type) {
  Problem problem = trial.problem;
  problem.type = type;
  Random random(0);
  Trial copy = blank_trial(random, problem);
  reference::convert(trial.problem.type, trial.input.data(), type, copy.input.data(),
                     trial.input.offsets.size());
  return copy;
}

using ShardsOnOneTarget = Shards;

TEST_P(ShardsOnOneTarget, MergeAcrossInputTypes) {
  const std::vector<std::pair<Problem, Type>> pairs{
      {{.type = Type::f32, .operations = sums_and_moments()}, Type::f16},
      {{.type = Type::i16, .operations = {{Op::argmax}, {Op::absmax}, {Op::min}, {Op::std}}},
       Type::i8},
      {{.type = Type::f64,
        .operations = reproducible_operations(Type::f64),
        .nan = Nan::omit,
        .reproducible = true},
       Type::f32}};
  Sharder own = sharder();
  for (const auto& [computation, other_type] : pairs) {
    Random random(1);
    const Trial trial = vector_trial(computation, 60, [&](i64) {
      return random.sign() * static_cast<double>(random.between(1, 3));
    });
    const Trial other = retyped(trial, other_type);
    const StatesBytes states =
        own.merge(random, other.problem,
                  {own.reduce(random, trial, piece_of(trial.problem, {0}, {25})),
                   own.reduce(random, other, piece_of(other.problem, {25}, {35}))});
    EXPECT_EQ(faults_of(trial, own.finish(trial, states)), "") << text_of(trial);
  }
}

/// The two types have schemes of 2 and of 3 bins.
TEST_P(ShardsOnOneTarget, OfF32AndF64TogetherAreReproducible) {
  Sharder own = sharder();
  for (const std::uint64_t seed : seeds(998, scaled(30))) {
    Random random(seed);
    const auto spread = [&](i64) {
      return std::ldexp(random.fraction() - 0.5, static_cast<int>(random.between(-100, 100)));
    };
    const Trial wide = vector_trial(reproducible_computations()[1], 12, spread);
    const Trial narrow = vector_trial(reproducible_computations()[2], 12, spread);
    const auto together = [&](Sharder& device) {
      std::vector<StatesBytes> parts;
      for (const Trial* trial : {&wide, &narrow}) {
        for (const Piece& piece : random_tiling(random, trial->problem)) {
          parts.push_back(device.reduce(random, *trial, piece));
        }
      }
      return device.merge_anyhow(random, wide.problem, parts);
    };
    ASSERT_TRUE(together(own) == together(on_host)) << "DYNREDUCE_TEST_SEED=" << seed;
  }
}

TEST_P(ShardsOnOneTarget, MergeAnyNumberAtOnce) {
  const Problem computation{.operations = reproducible_operations(), .reproducible = true};
  Random random(2);
  const i64 length = 3 * detail::Parts::max_listed;
  const Trial trial = vector_trial(computation, length, [&](i64) {
    return std::ldexp(random.fraction(), static_cast<int>(random.between(-60, 60)));
  });
  std::vector<StatesBytes> parts;
  parts.reserve(length);
  for (i64 i = 0; i < length; ++i) {
    parts.push_back(on_host.reduce(random, trial, piece_of(trial.problem, {i}, {1})));
  }
  const StatesBytes whole = on_host.reduce(random, trial, piece_of(trial.problem, {0}, {length}));
  Sharder own = sharder();
  for (int round = 0; round < 16; ++round)
    EXPECT_TRUE(own.merge(random, trial.problem, parts) == whole);

  parts[300][12] = std::byte{7};
  try {
    static_cast<void>(own.merge(random, trial.problem, parts));
    ADD_FAILURE() << "foreign states were merged";
  } catch (const Error& error) {
    EXPECT_STREQ(error.what(), "the states of part 300 have 7 operations; the plan has 3");
  }
}

/// The simulation fails any access outside the buffers.
TEST_P(Shards, SurviveArbitraryRecords) {
  const std::vector<Problem> computations = sharded_computations();
  Sharder own = sharder();
  for (std::size_t number = 0; number < computations.size(); ++number) {
    if (!takes(number)) continue;
    Random random(number);
    Problem problem = computations[number];
    problem.lengths = {300, 2};
    problem.axes = {1};
    const Trial trial = blank_trial(random, problem);
    std::vector<StatesBytes> parts(
        3, own.reduce(random, trial, piece_of(problem, {0, 0}, problem.lengths)));
    const std::size_t header_bytes = 24 + 16 * problem.operations.size() + 8;
    for (StatesBytes& part : parts) {
      for (std::size_t i = header_bytes; i < part.size(); ++i)
        part[i] = static_cast<std::byte>(random.bits());
    }
    const auto results = own.finish(trial, own.merge(random, problem, parts));
    EXPECT_EQ(faults_of(trial, results).find("in no element"), std::string::npos);
  }
}

TEST_P(ShardsOnOneTarget, TakeUsersTexts) {
  Trial trial =
      vector_trial(users_computation(), 6, [](i64 i) { return 2.0 * static_cast<double>(i); });
  trial.outputs[0].parameters = {99, -20};
  trial.outputs[2].parameters = {7.5};
  Sharder own = sharder();
  for (const std::uint64_t seed : seeds(999, 8)) {
    Random random(seed);
    const StatesBytes states = states_of(random, trial, own, &on_host);
    const auto results = own.finish(trial, states);
    EXPECT_EQ(reference::load_real(Type::f32, results[0].values.data()), -20);
    EXPECT_EQ(reference::load_real(Type::f32, results[1].values.data()), 30);
    EXPECT_EQ(reference::load_real(Type::i64, results[2].values.data()), 4);
    // The gaps in and after each State are zero, so exact results have equal bytes.
    EXPECT_TRUE(states == states_of(random, trial, on_host));
    EXPECT_EQ(std::count(states.end() - 35, states.end() - 24, std::byte{0}), 11);
  }
}

/// One process streams a tensor through one buffer of states, an element at a time.
TEST(StreamedShards, KeepTheAccuracyRule) {
  const i64 length = scaled(100'000);
  const Engine engine = host_engine();
  for (const Type type : {Type::f32, Type::f64}) {
    const Problem whole{.type = type,
                        .lengths = {length},
                        .operations = sums_and_moments(),
                        .nan = type == Type::f64 ? Nan::omit : Nan::propagate};
    Random random(0);
    Trial trial = blank_trial(random, whole);
    // After the first, each is just too small to change a plain running sum of doubles.
    for (i64 i = 0; i < length; ++i) {
      const double small = type == Type::f64 ? 0x1.fp-54 : 0x1.fp-25;
      reference::store_real(type, i == 0 ? 1 : small * (1 - 1e-7 * static_cast<double>(length - i)),
                            trial.input.data(), i);
    }
    Sharder sharder = Sharder::frugal(engine);
    const ShardPlan plan = sharder.prepare(random, piece_of(whole, {0}, {1}));
    StatesBytes total(plan.states_bytes());
    StatesBytes next(plan.states_bytes());
    plan.merge({}, total.data());
    for (i64 i = 0; i < length; ++i) {
      plan.reduce(trial.input.element(i).data(), next.data());
      plan.merge(std::array<ConstBuffer, 2>{total.data(), next.data()}, total.data());
    }
    EXPECT_EQ(faults_of(trial, sharder.finish(trial, total)), "") << name_of(type);
  }
}

DYNREDUCE_RUN_ON(Shards, 2, 1, 8, with_general_path);
INSTANTIATE_TEST_SUITE_P(, ShardsOnOneTarget,
                         testing::Values(Share{"cpu"}, Share{"cuda"}, Share{"hip"}),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace dynreduce::test
