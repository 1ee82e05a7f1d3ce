// A user's operation must give what a built-in one gives for an input that the host has changed.
#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "core/type_table.hpp"
#include "host/reference/elements.hpp"
#include "plan/planner.hpp"
#include "properties/property_test.hpp"
#include "support/placed_trial.hpp"
#include "support/user_texts.hpp"

namespace dynreduce::test {
namespace {

/// The value of `c` differs for each operation. Neither change keeps a zero, so padding shows.
constexpr const char* float_change = "x == 0 ? c : -x";
constexpr const char* integer_change = "x ^ Value(c)";

double c_of(std::size_t operation) { return -3.0 - static_cast<double>(operation); }

Operation after_change(Type type, Op op, bool indices = false) {
  return {.op = op,
          .indices = indices,
          .expression = is_float(type) ? float_change : integer_change,
          .parameters = {"unused", "c"},
          .value_type = type};
}

std::vector<Problem> user_computations() {
  const Operation norm1{.definition = own_norm1};
  const Operation least{
      .definition = own_flipped_min, .parameters = {"none", "c"}, .state_bytes = 16};
  const Operation integer_norm1{.definition = own_norm1, .value_type = Type::i64};
  const Operation largest{.definition = own_flipped_min,
                          .parameters = {"none", "c", "d", "e", "f", "g"},
                          .state_bytes = max_state_bytes};
  return {
      {.type = Type::f32, .operations = {norm1}},
      {.type = Type::f16, .operations = {after_change(Type::f16, Op::max, true)}},
      {.type = Type::f32,
       .operations = {least, {Op::sum}, after_change(Type::f32, Op::mean), norm1},
       .nan = Nan::omit},
      {.type = Type::i8,
       .operations = {after_change(Type::i8, Op::var), integer_norm1,
                      after_change(Type::i8, Op::argmin)}},
      {.type = Type::f64, .operations = {after_change(Type::f64, Op::norm2), least}},
      {.type = Type::bf16, .operations = {after_change(Type::bf16, Op::sum)}, .reproducible = true},
      {.type = Type::f32, .operations = std::vector(max_operations, largest)},
  };
}

/// One operation of the trial, as a built-in one.
Trial built_in_equivalent(const Trial& trial, std::size_t number) {
  Trial plain = trial;
  Operation operation = trial.problem.operations[number];
  operation.output_type = output_type(trial.problem, number);
  const bool changes = !operation.parameters.empty();
  if (!operation.definition.empty()) operation.op = changes ? Op::min : Op::norm1;
  plain.problem.operations = {{operation.op,
                               operation.output_type,
                               {},
                               operation.indices,
                               operation.index_type,
                               operation.correction}};
  plain.outputs = {trial.outputs[number]};
  if (!changes) return plain;
  const Type type = trial.problem.type;
  for (const i64 offset : trial.input.offsets) {
    const double x = reference::load_real(type, trial.input.data(), offset);
    const double c = c_of(number);
    const double changed = !is_float(type) ? static_cast<int>(x) ^ static_cast<int>(c)
                           : x == 0        ? c
                                           : -x;
    reference::store_real(type, changed, plain.input.data(), offset);
  }
  return plain;
}

class UserOperations : public PropertyTest {
 protected:
  void check_kernel(const Problem& computation, const Focus& focus, int series) {
    for (const std::uint64_t seed : seeds(series, scaled(12))) {
      Random random(seed);
      const Forced forced = rig().draw(random, computation, focus);
      Trial trial = random_trial(random, forced.problem);
      // What min gives over nothing, and where all elements are omitted.
      const double of_none = trial.input.offsets.empty() ? INFINITY : NAN;
      for (std::size_t i = 0; i < trial.outputs.size(); ++i) {
        trial.outputs[i].parameters = {of_none, c_of(i)};
        // A plain running sum overflows, and so no scale may bring its result back into range.
        if (computation.operations[i].definition == own_norm1) {
          trial.outputs[i].alpha += 5;
          trial.outputs[i].beta = 0;
        }
        trial.outputs[i].parameters.resize(computation.operations[i].parameters.size());
      }
      const auto results = PlacedTrial(rig().engine(), trial).run(rig().load(forced));
      for (std::size_t i = 0; i < results.size(); ++i) {
        ASSERT_EQ(faults_of(built_in_equivalent(trial, i), {results[i]}), "")
            << "operation " << i << " of " << text_of(trial) << "\nchoice: " << forced.choice_text
            << "\nDYNREDUCE_TEST_SEED=" << seed;
      }
    }
  }

  /// The expression's value for each x, with one value of its parameter.
  std::vector<double> mapped(Type type, const std::vector<double>& xs,
                             const std::string& expression, double call,
                             bool reproducible = false) {
    const Problem problem{
        .type = type,
        .lengths = {std::ssize(xs)},
        .axes = Axes::none(),
        .operations = {{.op = Op::max, .expression = expression, .parameters = {"call"}}},
        .reproducible = reproducible};
    Random random(0);
    Trial trial = blank_trial(random, problem);
    trial.outputs[0].parameters = {call};
    for (i64 i = 0; i < std::ssize(xs); ++i)
      reference::store_real(type, xs[i], trial.input.data(), i);
    const auto results = PlacedTrial(rig().engine(), trial).run(rig().engine().prepare(problem));
    std::vector<double> values(xs.size());
    for (i64 i = 0; i < std::ssize(xs); ++i)
      values[i] = reference::load_real(type, results[0].values.data(), i);
    return values;
  }

  template <class Real>
  void check_maths(Type type);
  template <class Real>
  void check_reproducible_maths(Type type, std::uint64_t recorded);
};
DYNREDUCE_RUN_ON(UserOperations, 1, 1, 7);

/// Where compiles are dear, the solvers take turns with the computations.
TEST_P(UserOperations, AgreeWithBuiltInOnesInEverySolver) {
  const bool thorough = is_thorough();
  const std::vector<Problem> computations = user_computations();
  for (std::size_t number = 0; number < computations.size(); ++number) {
    if (!is_mine(number)) continue;
    std::vector<Focus> kernels = rig().survey(computations[number]);
    Random(number).shuffle(kernels);
    const auto solvers = solvers_for(rig().info());
    for (std::size_t i = 0; i < solvers.size(); ++i) {
      // Some solvers decline large states.
      const auto focus = std::ranges::find(kernels, solvers[i], &Focus::solver);
      const bool its_turn = (i + 2 * simulation_number()) % computations.size() == number;
      if (focus == kernels.end() || !(thorough || its_turn)) continue;
      focus->later_launches = thorough || i == 0;
      check_kernel(computations[number], *focus, static_cast<int>(10 * number + i));
    }
  }
}

/// Each of these divides by zero if it meets padding, the filler in a view's gaps, or a state that
/// no elements have made. On the CPU and in the simulation, that ends the process.
std::vector<Problem> trapping_computations() {
  const Operation mean{.definition = R"(
struct Reduction {
  struct State { i64 sum, count, one; };
  static State identity() { return {0, 0, 1}; }
  static State add(State s, Value x) { return {s.sum + 100 / (i32(x) & 127), s.count + 1, s.one}; }
  static State merge(State a, State b) { return {a.sum + b.sum, a.count + b.count, a.one / b.one}; }
  static i64 finish(State s) { return s.sum / s.count; }
};)",
                       .value_type = Type::i64,
                       .state_bytes = 24};
  return {{.type = Type::i8,
           .operations = {{.expression = "25000 / (x * (x + 1) * (123 - x))",
                           .value_type = Type::i64}}},
          {.type = Type::f32, .operations = {mean, {.expression = "100 / (i32(x) & 127)"}}}};
}

TEST_P(UserOperations, SeeOnlyTheCallersElements) {
  int series = 0;
  for (const Problem& computation : trapping_computations()) {
    for (const Focus& focus : rig().one_kernel_of_each_solver(computation, simulation_number())) {
      ++series;
      if (!is_mine(series) || (rig().is_simulated() && series % 3 != simulation_number())) continue;
      for (const std::uint64_t seed : seeds(series, scaled(30))) {
        Random random(seed);
        const Forced forced = rig().draw(random, computation, focus);
        const i64 count = checked(forced.problem).count;
        if (count == 0) continue;
        Trial trial = blank_trial(random, forced.problem);
        for (const i64 offset : trial.input.offsets)
          reference::store_real(computation.type, 1, trial.input.data(), offset);
        const HostTensor values =
            PlacedTrial(rig().engine(), trial).run(rig().load(forced))[0].values;
        for (const i64 offset : values.offsets) {
          ASSERT_EQ(reference::load_real(Type::i64, values.data(), offset),
                    computation.type == Type::i8 ? 102 * count : 100)
              << text_of(trial) << "\nchoice: " << forced.choice_text
              << "\nDYNREDUCE_TEST_SEED=" << seed;
        }
      }
    }
  }
}

/// In the order of maths_calls.
std::array<long double, maths_calls.size()> true_values(long double x) {
  const auto truth = [](bool holds) { return holds ? 1.0L : 0.0L; };
  return {std::abs(x),
          std::min(x, 1.0L),
          std::max(x, 1.0L),
          std::sqrt(x),
          std::floor(x),
          std::ceil(x),
          std::trunc(x),
          std::rint(x),
          truth(std::isnan(x)),
          truth(std::isinf(x)),
          truth(std::isfinite(x)),
          std::copysign(2.0L, x),
          std::exp(x),
          std::exp2(x),
          std::expm1(x),
          std::log(x),
          std::log2(x),
          std::log10(x),
          std::log1p(x),
          std::pow(x, 1.5L),
          std::sin(x),
          std::cos(x),
          std::tanh(x),
          std::erf(x)};
}

template <class Real>
std::vector<double> maths_arguments(int count) {
  using Limits = std::numeric_limits<Real>;
  std::vector<double> xs{0,
                         -0.0,
                         1,
                         -1,
                         2.5,
                         Limits::infinity(),
                         -Limits::infinity(),
                         Limits::quiet_NaN(),
                         Limits::denorm_min(),
                         Limits::min(),
                         Limits::max(),
                         Limits::lowest()};
  Random random(1);
  for (int i = 0; i < count; ++i) {
    const auto exponent =
        static_cast<int>(random.between(Limits::min_exponent - 20, Limits::max_exponent));
    xs.push_back(static_cast<Real>(std::ldexp(random.fraction(), exponent)));
    xs.push_back(static_cast<Real>(220 * random.fraction() - 110));
    xs.push_back(static_cast<Real>(2 * random.fraction()));
  }
  return xs;
}

template <class Real>
bool is_within(double last_places, double value, long double truth) {
  using Limits = std::numeric_limits<Real>;
  const long double last_place =
      std::max<long double>(std::abs(truth) * Limits::epsilon(), Limits::denorm_min());
  return (std::isfinite(truth) && std::abs(value - truth) <= last_places * last_place) ||
         value == static_cast<Real>(truth) || (std::isnan(truth) && std::isnan(value));
}

template <class Real>
void UserOperations::check_maths(Type type) {
  const std::vector<double> xs = maths_arguments<Real>(scaled(rig().is_simulated() ? 30 : 1000));
  std::vector<decltype(true_values(0))> truths;
  for (const double x : xs) truths.push_back(true_values(x));
  for (std::size_t call = 0; call < maths_calls.size(); ++call) {
    const std::vector<double> values =
        mapped(type, xs, any_maths_call(), static_cast<double>(call));
    for (std::size_t i = 0; i < xs.size(); ++i) {
      const long double truth = truths[i].at(call);
      ASSERT_TRUE(is_within<Real>(call < exact_calls ? 0.5 : 4, values[i], truth))
          << fmt::format("{} of {} gave {}, not {}", maths_calls.at(call), xs[i], values[i], truth);
    }
  }
}

/// The simulation has the host's functions, so one of its GPUs is enough.
TEST_P(UserOperations, MathsFunctionsAreAccurate) {
  if (is_mine(0) && simulation_number() == 0) check_maths<float>(Type::f32);
  if (is_mine(1) && (rig().is_real_gpu() || simulation_number() == 1))
    check_maths<double>(Type::f64);
}

template <class Real>
void UserOperations::check_reproducible_maths(Type type, std::uint64_t recorded) {
  const std::vector<double> xs = maths_arguments<Real>(100);
  std::uint64_t digest = 0;
  for (const bool is_log : {false, true}) {
    const std::vector<double> values =
        mapped(type, xs, "call == 0 ? exp(x) : log(x)", is_log ? 1 : 0, true);
    for (std::size_t i = 0; i < xs.size(); ++i) {
      const long double x = xs[i];
      ASSERT_TRUE(is_within<Real>(2, values[i], is_log ? std::log(x) : std::exp(x))) << xs[i];
      digest = std::rotl(digest, 7) ^ std::bit_cast<std::uint64_t>(values[i]);
    }
  }
  EXPECT_EQ(digest, recorded);
}

/// Users rely on these bits. A change to them is never the fix for this test.
TEST_P(UserOperations, ExpAndLogHaveTheRecordedBitsInReproducibleMode) {
  if (!is_mine(0) || simulation_number() != 0) return;
  check_reproducible_maths<float>(Type::f32, 0x86601ee8ad9e7679);
  check_reproducible_maths<double>(Type::f64, 0xfe55411224400a30);
}

}  // namespace
}  // namespace dynreduce::test
