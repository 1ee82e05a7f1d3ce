#include <cmath>
#include <map>

#include "api/api_test.hpp"
#include "api/c_status.hpp"
#include "api/c_structs.hpp"
#include "core/operation_table.hpp"
#include "core/type_table.hpp"
#include "core/warn.hpp"

namespace dynreduce::test {
namespace {

using CApi = CRowSums;

TEST_F(CApi, APlanOutlivesItsEngineAndItsProblem) {
  dynreduce_backend backend = 0;
  EXPECT_EQ(dynreduce_engine_backend(engine, &backend), DYNREDUCE_SUCCESS);
  EXPECT_EQ(backend, DYNREDUCE_BACKEND_CPU);
  const std::vector<float> ones(800'000, 1);
  lengths = {1, 800'000};
  dynreduce_plan* plan = nullptr;
  ASSERT_EQ(dynreduce_plan_create(engine, &problem, &plan), DYNREDUCE_SUCCESS);
  dynreduce_engine_destroy(std::exchange(engine, nullptr));
  lengths = {};

  std::size_t bytes = 0;
  ASSERT_EQ(dynreduce_plan_workspace_bytes(plan, &bytes), DYNREDUCE_SUCCESS);
  std::vector<std::byte> workspace(bytes);
  const auto run = [&](std::size_t workspace_bytes) {
    return refusal_of(dynreduce_plan_run(plan, ones.data(), DYNREDUCE_UNCHECKED, &output, 1,
                                         workspace.data(), workspace_bytes, nullptr));
  };
  EXPECT_EQ(run(0), "the workspace has 0 bytes; it needs " + std::to_string(bytes));
  EXPECT_EQ(run(bytes), "accepted");
  EXPECT_EQ(results, (Pair{800'000, -1}));
  dynreduce_plan_destroy(plan);
}

TEST_F(CApi, Scales) {
  const double alpha = 2;
  const double beta = 3;
  output.alpha = &alpha;
  EXPECT_EQ(reduce(), DYNREDUCE_SUCCESS);
  EXPECT_EQ(results, (Pair{18, 36}));
  output.alpha = nullptr;
  output.beta = &beta;
  EXPECT_EQ(reduce(), DYNREDUCE_SUCCESS);
  EXPECT_EQ(results, (Pair{63, 126}));
}

TEST_F(CApi, SeveralOperationsWithEverySetting) {
  // Each row is read backwards: 3 5 NaN, and 8 2 8.
  matrix[0] = NAN;
  const std::array<std::int64_t, 2> strides{3, -1};
  const std::int64_t backwards = -1;
  const std::int64_t spaced = 2;
  const std::array<dynreduce_operation, 2> operations{
      {{sizeof operation, DYNREDUCE_OP_VAR, DYNREDUCE_TYPE_F64, DYNREDUCE_TYPE_F64, 0, 0, 0, 1},
       {sizeof operation, DYNREDUCE_OP_MAX, 0, 0, 1, DYNREDUCE_TYPE_I32}}};
  problem.strides = strides.data();
  problem.operations = operations.data();
  problem.operation_count = 2;
  problem.nan = DYNREDUCE_NAN_OMIT;
  problem.ties = DYNREDUCE_TIES_LAST;
  problem.output_strides = &backwards;
  problem.index_strides = &spaced;
  std::array<double, 2> variances{};
  std::array<std::int32_t, 3> indices{-1, -1, -1};
  const std::array<dynreduce_output, 2> outputs{
      {{sizeof output, &variances[1], sizeof variances},
       {sizeof output, &results[1], sizeof results, indices.data(), sizeof indices}}};
  ASSERT_EQ(refusal_of(dynreduce_reduce(engine, &problem, &matrix[2], sizeof matrix, outputs.data(),
                                        2, nullptr)),
            "accepted");
  EXPECT_NEAR(variances[0], 12, 1e-12);
  EXPECT_NEAR(variances[1], 2, 1e-12);
  EXPECT_EQ(results, (Pair{8, 5}));
  EXPECT_EQ(indices, (std::array<std::int32_t, 3>{1, -1, 2}));
}

TEST_F(CApi, ReproducibleMode) {
  // Added in order as f32, the first row gives 0 and the second 1.
  matrix = {0x1p26, 1, -0x1p26, 0x1p26, -0x1p26, 1};
  problem.reproducible = 1;
  EXPECT_EQ(reduce(), DYNREDUCE_SUCCESS);
  EXPECT_EQ(results, (Pair{1, 1}));
  operation.op = DYNREDUCE_OP_PROD;
  EXPECT_TRUE(refusal_of(reduce()).starts_with("prod has no reproducible mode"));
}

TEST_F(CApi, SettingsThatLeaveNoTraceInAResult) {
  EXPECT_FALSE(c::problem_from(&problem).static_geometry);
  problem.static_geometry = 1;
  operation.accumulator = DYNREDUCE_TYPE_F64;
  EXPECT_TRUE(c::problem_from(&problem).static_geometry);
  EXPECT_EQ(c::problem_from(&problem).operations[0].accumulator, Type::f64);
  EXPECT_FALSE(c::options_from(nullptr).backend);
}

TEST_F(CApi, DescribesTheOutput) {
  const auto kept = [&] {
    std::vector<std::int64_t> found(2);
    std::int32_t rank = 0;
    EXPECT_EQ(dynreduce_output_lengths(&problem, found.data(), &rank), DYNREDUCE_SUCCESS);
    found.resize(rank);
    return found;
  };
  EXPECT_EQ(kept(), std::vector<std::int64_t>{2});
  problem.axes = nullptr;
  problem.axis_count = 0;
  EXPECT_EQ(kept(), (std::vector<std::int64_t>{2, 3}));
  problem.axis_count = DYNREDUCE_ALL_AXES;
  EXPECT_TRUE(kept().empty());

  dynreduce_type type = 0;
  std::size_t bytes = 0;
  problem.type = DYNREDUCE_TYPE_U8;
  EXPECT_EQ(dynreduce_output_type(&problem, 0, &type), DYNREDUCE_SUCCESS);
  EXPECT_EQ(type, DYNREDUCE_TYPE_U64);
  EXPECT_EQ(dynreduce_size_of(type, &bytes), DYNREDUCE_SUCCESS);
  EXPECT_EQ(bytes, 8);
  EXPECT_EQ(refusal_of(dynreduce_output_type(&problem, -1, &type)),
            "there is no operation -1; they count from 0");
}

TEST_F(CApi, RefusesCountsAndCodesBeforeReadingAnArray) {
  const auto with = [&](std::int32_t& member, std::int32_t value) {
    const std::int32_t before = std::exchange(member, value);
    std::string message = refusal_of(reduce());
    member = before;
    return message;
  };
  EXPECT_EQ(with(problem.rank, -1), "`rank` is -1; it must be from 0 to 32");
  EXPECT_EQ(with(problem.rank, 33), "`rank` is 33; it must be from 0 to 32");
  EXPECT_EQ(with(problem.axis_count, -2), "`axis_count` is -2; it must be from -1 to 32");
  EXPECT_EQ(with(problem.operation_count, 9), "`operation_count` is 9; it must be from 1 to 8");
  EXPECT_EQ(with(problem.type, 0), "`type` is 0; it must be from 1 to 17");
  EXPECT_EQ(with(operation.output_type, 18), "`output_type` is 18; it must be from 1 to 17");
  EXPECT_EQ(with(operation.reserved, 1), "`reserved` is 1; it must be 0");
  EXPECT_EQ(refusal_of(dynreduce_reduce(engine, &problem, matrix.data(), 24, &output, 10, nullptr)),
            "`output_count` is 10; it must be from 1 to 9");
  output.values_bytes = 0;
  EXPECT_EQ(refusal_of(reduce()), "the output has 0 bytes; it needs 8");
  EXPECT_EQ(results, untouched);
}

TEST_F(CApi, RefusesNullPointers) {
  const auto expect_named = [](dynreduce_status status, const std::string& name) {
    EXPECT_EQ(refusal_of(status), "`" + name + "` is null; the call needs it");
  };
  dynreduce_plan* plan = nullptr;
  std::size_t bytes = 0;
  std::int32_t number = 0;
  expect_named(dynreduce_engine_create(nullptr, nullptr), "engine");
  expect_named(dynreduce_engine_backend(nullptr, &number), "engine");
  expect_named(dynreduce_engine_backend(engine, nullptr), "backend");
  expect_named(dynreduce_plan_create(nullptr, &problem, &plan), "engine");
  expect_named(dynreduce_plan_create(engine, &problem, nullptr), "plan");
  expect_named(dynreduce_plan_workspace_bytes(nullptr, &bytes), "plan");
  expect_named(dynreduce_plan_run(nullptr, matrix.data(), 24, &output, 1, nullptr, 0, nullptr),
               "plan");
  expect_named(dynreduce_reduce(nullptr, &problem, matrix.data(), 24, &output, 1, nullptr),
               "engine");
  expect_named(dynreduce_output_lengths(&problem, nullptr, &number), "lengths");
  expect_named(dynreduce_output_lengths(&problem, lengths.data(), nullptr), "rank");
  expect_named(dynreduce_output_type(&problem, 0, nullptr), "type");
  expect_named(dynreduce_size_of(DYNREDUCE_TYPE_F32, nullptr), "bytes");
  expect_named(reduce(nullptr, &output), "problem");
  expect_named(reduce(&problem, nullptr), "outputs");
  problem.operations = nullptr;
  expect_named(reduce(), "operations");
  problem.axes = nullptr;
  expect_named(reduce(), "axes");
  problem.lengths = nullptr;
  expect_named(reduce(), "lengths");
  dynreduce_engine_destroy(nullptr);
  dynreduce_plan_destroy(nullptr);
}

TEST_F(CApi, AFailedCreationGivesNoHandle) {
  dynreduce_engine_options options{sizeof options, DYNREDUCE_BACKEND_CPU, 1};
  dynreduce_engine* other = engine;
  EXPECT_EQ(dynreduce_engine_create(&options, &other), DYNREDUCE_UNAVAILABLE);
  EXPECT_EQ(other, nullptr);
  EXPECT_EQ(reduce(), DYNREDUCE_SUCCESS);
  EXPECT_STREQ(dynreduce_last_error(), "cpu device 1 does not exist; the only one is 0");
  options.backend = 4;
  EXPECT_EQ(refusal_of(dynreduce_engine_create(&options, &other)),
            "`backend` is 4; it must be from 0 to 3");

  auto* plan = reinterpret_cast<dynreduce_plan*>(engine);
  axis = 2;
  EXPECT_EQ(dynreduce_plan_create(engine, &problem, &plan), DYNREDUCE_INVALID_ARGUMENT);
  EXPECT_EQ(plan, nullptr);
}

TEST(CStatus, EveryExceptionHasOne) {
  using enum Error::Kind;
  for (const auto& [kind, status] : std::map<Error::Kind, dynreduce_status>{{invalid_argument, 1},
                                                                            {unavailable, 2},
                                                                            {out_of_memory, 3},
                                                                            {compile_failed, 4},
                                                                            {device_failed, 5}}) {
    const Error error(kind, "why");
    EXPECT_EQ(c::status_of([&] { throw Error(error); }), status);
    EXPECT_STREQ(dynreduce_last_error(), "why");
  }
  EXPECT_EQ(c::status_of([] { throw std::logic_error(std::string(10'000, 'x')); }),
            DYNREDUCE_INTERNAL_ERROR);
  EXPECT_EQ(dynreduce_last_error(), std::string(8191, 'x'));
  EXPECT_EQ(c::status_of([] { throw 7; }), DYNREDUCE_INTERNAL_ERROR);
  EXPECT_STREQ(dynreduce_last_error(), "an exception of unknown type was thrown");
}

TEST(CLog, WarningsReachTheCallbackUntilItIsRemoved) {
  std::string log;
  const auto append = [](const char* message, void* text) {
    static_cast<std::string*>(text)->append(message);
  };
  EXPECT_EQ(dynreduce_set_log_callback(append, &log), DYNREDUCE_SUCCESS);
  warn(std::string_view("heard, not this", 5));
  EXPECT_EQ(dynreduce_set_log_callback(nullptr, nullptr), DYNREDUCE_SUCCESS);
  warn("this test's warning goes to standard error");
  EXPECT_EQ(log, "heard");
}

TEST(CCodes, MeanWhatTheyMeanInCpp) {
  const std::array types{DYNREDUCE_TYPE_F16,        DYNREDUCE_TYPE_BF16,      DYNREDUCE_TYPE_F32,
                         DYNREDUCE_TYPE_F64,        DYNREDUCE_TYPE_F8E4M3,    DYNREDUCE_TYPE_F8E5M2,
                         DYNREDUCE_TYPE_I8,         DYNREDUCE_TYPE_I16,       DYNREDUCE_TYPE_I32,
                         DYNREDUCE_TYPE_I64,        DYNREDUCE_TYPE_U8,        DYNREDUCE_TYPE_U16,
                         DYNREDUCE_TYPE_U32,        DYNREDUCE_TYPE_U64,       DYNREDUCE_TYPE_BOOL,
                         DYNREDUCE_TYPE_F8E4M3FNUZ, DYNREDUCE_TYPE_F8E5M2FNUZ};
  const std::array ops{
      DYNREDUCE_OP_SUM,           DYNREDUCE_OP_PROD,      DYNREDUCE_OP_MIN,
      DYNREDUCE_OP_MAX,           DYNREDUCE_OP_ABSMAX,    DYNREDUCE_OP_MEAN,
      DYNREDUCE_OP_NORM1,         DYNREDUCE_OP_NORM2,     DYNREDUCE_OP_PROD_NONZERO,
      DYNREDUCE_OP_ARGMIN,        DYNREDUCE_OP_ARGMAX,    DYNREDUCE_OP_SUMSQ,
      DYNREDUCE_OP_LOGSUM,        DYNREDUCE_OP_LOGSUMEXP, DYNREDUCE_OP_VAR,
      DYNREDUCE_OP_STD,           DYNREDUCE_OP_ALL,       DYNREDUCE_OP_ANY,
      DYNREDUCE_OP_COUNT_NONZERO, DYNREDUCE_OP_COUNT,     DYNREDUCE_OP_RMS};
  ASSERT_EQ(types.size(), all_types.size());
  ASSERT_EQ(ops.size(), all_ops.size());
  for (std::size_t i = 0; i < types.size(); ++i)
    EXPECT_EQ(c::type_from(types[i], ""), all_types[i]);
  for (std::size_t i = 0; i < ops.size(); ++i) EXPECT_EQ(static_cast<Op>(ops[i]), all_ops[i]);
  EXPECT_EQ(c::code_of(Backend::hip), DYNREDUCE_BACKEND_HIP);
  EXPECT_EQ(c::code_of(Backend::cuda), DYNREDUCE_BACKEND_CUDA);
}

}  // namespace
}  // namespace dynreduce::test
