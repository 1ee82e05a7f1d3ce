#include <cmath>
#include <vector>

#include "api/access.hpp"
#include "api/api_test.hpp"
#include "jit/source.hpp"
#include "plan/planner.hpp"
#include "support/user_texts.hpp"

namespace dynreduce::test {
namespace {

Problem over_four(Operation operation, Type type = Type::f32) {
  return {.type = type, .lengths = {4}, .operations = {std::move(operation)}};
}

std::string user_refusal(const Problem& problem) {
  return refusal_of([&] { static_cast<void>(output_type(problem)); });
}

std::string compile_log_of(const Problem& problem) {
  try {
    static_cast<void>(cpu_engine().prepare(problem));
  } catch (const Error& error) {
    if (error.kind() == Error::Kind::compile_failed) return error.what();
  }
  return "no failed compile";
}

#define EXPECT_MENTIONS(text, part) EXPECT_PRED_FORMAT2(testing::IsSubstring, part, text)

using CUserOperation = CRowSums;

TEST_F(CUserOperation, OnePlanServesEveryValueOfAParameter) {
  const char* const name = "t";
  operation.expression = "x > t";
  operation.parameters = &name;
  operation.parameter_count = 1;
  dynreduce_plan* plan = nullptr;
  ASSERT_EQ(refusal_of(dynreduce_plan_create(engine, &problem, &plan)), "accepted");
  const auto run = [&] {
    return refusal_of(
        dynreduce_plan_run(plan, matrix.data(), sizeof matrix, &output, 1, nullptr, 0, nullptr));
  };
  EXPECT_EQ(run(), "0 values were given for the 1 parameters of operation 0; give one for each");
  output.parameter_count = 1;
  EXPECT_EQ(run(), "`parameters` is null; the call needs it");
  EXPECT_EQ(results, untouched);

  double threshold = 4;
  output.parameters = &threshold;
  EXPECT_EQ(run(), "accepted");
  EXPECT_EQ(results, (Pair{1, 2}));
  threshold = -1;
  EXPECT_EQ(run(), "accepted");
  EXPECT_EQ(results, (Pair{3, 3}));
  dynreduce_plan_destroy(plan);
}

TEST_F(CUserOperation, EveryMemberIsRead) {
  operation.definition = own_norm1;
  operation.value_type = DYNREDUCE_TYPE_I16;
  dynreduce_type type = 0;
  EXPECT_EQ(dynreduce_output_type(&problem, 0, &type), DYNREDUCE_SUCCESS);
  EXPECT_EQ(type, DYNREDUCE_TYPE_I16);
  operation.state_bytes = 65;
  EXPECT_EQ(refusal_of(reduce()), "state_bytes is 65; a State may have at most 64 bytes");
  operation.parameter_count = 1;
  EXPECT_EQ(refusal_of(reduce()), "`parameters` is null; the call needs it");
  const char* const no_name = nullptr;
  operation.parameters = &no_name;
  EXPECT_EQ(refusal_of(reduce()), "parameter 0 has a null name; each needs one");
  operation.parameter_count = 7;
  EXPECT_EQ(refusal_of(reduce()), "`parameter_count` is 7; it must be from 0 to 6");
}

TEST(UserOperation, IntegersAreRealsUnlessAnIntegerIsAskedFor) {
  Problem problem = over_four({.expression = "x / 2"}, Type::i32);
  problem.lengths = {3};
  // Were it given the zero of an absent element, this one would trap.
  problem.operations.push_back({.expression = "(i64{1} << 62) / x + 1", .value_type = Type::i64});
  const std::array<std::int32_t, 3> x{1, 2, 4};
  double halves = 0;
  std::int64_t quotients = 0;
  cpu_engine().reduce(problem, x.data(), std::array{Output{&halves}, Output{&quotients}});
  EXPECT_EQ(halves, 3.5);
  EXPECT_EQ(quotients, 7 * (std::int64_t{1} << 60) + 3);
}

TEST(UserOperation, OmitsTheNansOfTheInputAndOfTheExpression) {
  Problem problem = over_four({.op = Op::mean, .expression = "isnan(x) ? 100 : sqrt(x)"});
  problem.nan = Nan::omit;
  const std::array<float, 4> x{-1, 4, NAN, 16};
  float mean = 0;
  cpu_engine().reduce(problem, x.data(), {&mean});
  EXPECT_EQ(mean, 3);
}

TEST(UserOperation, APlainRunningSumKeepsTheAccuracyRule) {
  const float tenth = 0.1F;
  float sum = 0;
  cpu_engine().reduce(
      {.lengths = {30'000'000}, .strides = {0}, .operations = {{.definition = own_norm1}}}, &tenth,
      {&sum});
  EXPECT_NEAR(sum, 3e6, 3e6 * 1e-5);
}

TEST(UserOperation, AStateMayBeAnyPlainData) {
  // Each counts the elements in `n`, an expression of its state `s`.
  const auto counter = [](const char* state, const char* n, std::size_t bytes) {
    return Operation{.definition = fmt::format(R"(
struct Counter {{
  {0};
  static auto& n(State& s) {{ return {1}; }}
  static State identity() {{ return {{}}; }}
  static State add(State s, float) {{ ++n(s); return s; }}
  static State merge(State a, State b) {{ n(a) += n(b); return a; }}
  static long finish(State s) {{ return n(s); }}
}};
using Reduction = Counter;)",
                                               state, n),
                     .state_bytes = bytes};
  };
  const Problem problem{
      .lengths = {100},
      .operations = {
          counter("using State = signed char", "s", 0),
          counter("struct State { int bins[3]; }", "s.bins[2]", 12),
          counter("struct State { char c; struct { double d = 0; short h; } in; }", "s.in.h", 24),
          counter("struct State { char a, b, c, d, e, f, g; }", "s.g", 7)}};
  const std::vector<float> x(100);
  std::array<float, 4> counts{};
  std::vector<Output> outputs;
  for (float& count : counts) outputs.push_back({&count});
  cpu_engine().reduce(problem, x.data(), outputs);
  EXPECT_EQ(counts, (std::array<float, 4>{100, 100, 100, 100}));
}

TEST(UserOperation, TypesFollowTheValueType) {
  EXPECT_EQ(output_type(over_four({.expression = "x"}, Type::f16)), Type::f32);
  EXPECT_EQ(output_type(over_four({.expression = "x"}, Type::u8)), Type::f64);
  EXPECT_EQ(output_type(over_four({.accumulator = Type::f64, .expression = "x"})), Type::f64);
  EXPECT_EQ(output_type(over_four({.expression = "x", .value_type = Type::boolean})), Type::i64);
  EXPECT_EQ(output_type(over_four({.definition = own_norm1, .value_type = Type::u8})), Type::u8);
}

TEST(UserOperation, ACompileErrorNamesTheUsersLine) {
  EXPECT_MENTIONS(compile_log_of(over_four({.expression = "x +\n  oops"})), "expression:2:3");
  Problem second = over_four({Op::max});
  second.operations.push_back({.definition = "struct Reduction {\n\n  Oops a;\n};"});
  EXPECT_MENTIONS(compile_log_of(second), "definition of operation 1:3:3");
}

TEST(UserOperation, TheCompilerExplainsWhatOnlyItCanCheck) {
  EXPECT_MENTIONS(
      compile_log_of(over_four({.definition = own_flipped_min, .parameters = {"none", "c"}})),
      "the State is larger than the operation's state_bytes");
  EXPECT_MENTIONS(compile_log_of(over_four({.definition = "struct Other {};"})),
                  "must define struct Reduction");
  Problem problem = over_four({.op = Op::max, .expression = "tanh(x)"});
  problem.reproducible = true;
  EXPECT_MENTIONS(compile_log_of(problem), "so reproducible mode lacks it");
}

TEST(UserOperation, OnlyIdentifiersNameParameters) {
  const std::vector<std::string> bad_names{
      "",  "1t",  "_t",     "a b",  "t=0",   "t\n", "é", std::string(65, 't'),
      "x", "int", "xor_eq", "a__b", "DR_GPU"};
  for (const std::string& name : bad_names) {
    EXPECT_MENTIONS(user_refusal(over_four({.expression = "x", .parameters = {name}})),
                    "'" + name + "' cannot name a parameter");
  }
  EXPECT_EQ(user_refusal(over_four({.expression = "x", .parameters = {"in", "X", "t_0"}})),
            "accepted");
}

TEST(UserOperation, BadSettingsAreRefused) {
  const std::vector<std::pair<Operation, const char*>> cases{
      {{.expression = "x", .parameters = {"t", "t"}}, "the parameter 't' is repeated"},
      {{.expression = "x", .parameters = {"a", "b", "c", "d", "e", "f", "g"}},
       "7 parameters; at most 6"},
      {{.parameters = {"t"}}, "only an expression or a definition takes them"},
      {{.value_type = Type::f32}, "only an expression or a definition takes them"},
      {{.expression = "x", .state_bytes = 8}, "state_bytes is 8 with no definition"},
      {{.expression = "x", .definition = own_norm1}, "both an expression and a definition"},
      {{.op = Op::max, .definition = own_norm1}, "takes the place of the operation max"},
      {{.indices = true, .definition = own_norm1}, "a definition returns no indices"},
      {{.expression = "x", .value_type = Type::f8e4m3}, "f8e4m3 is an input type only"},
      {{.expression = std::string("x\0y", 3)}, "byte 1 of the expression is zero"},
      {{.definition = std::string(65537, ' ')}, "the definition has 65537 bytes; at most 65536"}};
  for (const auto& [operation, message] : cases)
    EXPECT_MENTIONS(user_refusal(over_four(operation)), message);

  Problem problem = over_four({.definition = own_norm1});
  problem.reproducible = true;
  EXPECT_MENTIONS(user_refusal(problem), "a definition has no reproducible mode");
  problem = over_four({.expression = "x > 0", .value_type = Type::boolean});
  problem.nan = Nan::omit;
  EXPECT_MENTIONS(user_refusal(problem), "whose value_type is bool; choose a float type");
}

TEST(UserOperation, TheSignatureCoversTheTextWithoutShowingIt) {
  const auto signature_of = [](const Operation& operation) {
    return plan(checked(over_four(operation)), describe_target("sm_90")).launches.at(0).signature;
  };
  const Signature first =
      signature_of({.expression = "x - a // 'odd\"\n", .parameters = {"a", "b"}});
  EXPECT_EQ(text_of(first).find_first_of("'\"\n"), std::string::npos);
  for (const Operation& other :
       {Operation{.expression = "x + a // 'odd\"\n", .parameters = {"a", "b"}},
        Operation{.expression = "x - a // 'odd\"\n", .parameters = {"b", "a"}}}) {
    EXPECT_NE(signature_of(other), first);
    EXPECT_NE(text_of(signature_of(other)), text_of(first));
    EXPECT_NE(source_of(signature_of(other)), source_of(first));
  }
}

TEST(UserOperation, ACopyOfNorm1IsPlannedLikeTheBuiltInOne) {
  for (const char* target : {"sm_90", "gfx90a", "x86-64-v3"}) {
    // Over wider ranges the built-in one does more, to stay within its accumulator.
    for (const Type type : {Type::f16, Type::f8e4m3}) {
      for (const int axis : {0, 1}) {
        const auto schedule_for = [&](const Operation& operation) {
          const Problem problem{
              .type = type, .lengths = {1 << 21, 128}, .axes = {axis}, .operations = {operation}};
          return plan(checked(problem), describe_target(target));
        };
        const Schedule built_in = schedule_for({Op::norm1, Type::f16});
        const Schedule copy = schedule_for({.output_type = Type::f16, .definition = own_norm1});
        EXPECT_EQ(copy.estimated_us, built_in.estimated_us) << target << " " << name_of(type);
        EXPECT_EQ(copy.launches.at(0).signature.variant, built_in.launches.at(0).signature.variant);
        EXPECT_EQ(copy.launches.at(0).geometry, built_in.launches.at(0).geometry);
      }
    }
  }
}

TEST(UserOperation, TheLargestStatesFitEveryDevice) {
  Problem problem{.lengths = {300, 5000, 7}};
  problem.operations.assign(max_operations,
                            {.definition = own_norm1, .state_bytes = max_state_bytes});
  for (const char* target : {"gfx90a", "gfx1030", "sm_75", "sm_90"}) {
    const DeviceInfo device = describe_target(target);
    for (const Axes& axes : {Axes{0}, Axes{1}, Axes{2}, Axes{0, 2}, Axes::all()}) {
      problem.axes = axes;
      for (const Launch& launch : plan(checked(problem), device).launches) {
        EXPECT_LE(launch.shape.shared_bytes, device.shared_bytes_per_block)
            << text_of(launch.signature);
      }
    }
  }
}

}  // namespace
}  // namespace dynreduce::test
